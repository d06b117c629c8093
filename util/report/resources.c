/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory that is registered too often or too slowly, and objects that are never closed. */

#include <stdlib.h>

#include "util/report/phrases.h"

#define NOTABLE_REPEATS 50
/* An MPI registers for each large message and counts on a cache, so there it must also cost. */
#define MPI_REPEATS_SHARE 20
#define NOTABLE_REGISTERING_NS (100 * NS_PER_MS)
#define NOTABLE_REGISTERING_SHARE 5

/* How many processes show something, and the worst of them. */
struct offenders {
	size_t count;
	size_t worst;
	uint64_t measure;
};

struct resources {
	struct offenders repeaters;
	struct record_buffer repeated;
	struct offenders registrars; /* by time */
	uint64_t registrations;
	struct offenders leakers;
	struct record_layer leaked;
};

/* Returns whether this one is now the worst. */
static bool offend(struct offenders *offenders, size_t process, uint64_t measure)
{
	offenders->count++;
	if (measure <= offenders->measure)
		return false;
	offenders->worst = process;
	offenders->measure = measure;
	return true;
}

static void find_repeats(struct job *job, const struct record_header *header, size_t process)
{
	uint64_t least_ns = header->mpi ?
				    max_u64(job->processes[process].duration / MPI_REPEATS_SHARE,
					    NOTABLE_REGISTERING_NS) :
				    0;
	struct record_buffer most = { 0 };

	RECORD_EACH (record_buffers, block, header, BLOCK_BUFFERS)
		for (size_t i = 0; i < ARRAY_SIZE(block->buffers); i++)
			if (block->buffers[i].count > most.count &&
			    block->buffers[i].weighted_ns >= least_ns)
				most = block->buffers[i];
	if (most.count >= NOTABLE_REPEATS &&
	    offend(&job->resources->repeaters, process, most.count))
		job->resources->repeated = most;
}

static bool registers(struct subject subject)
{
	return fiscope_op_traits(subject.code) & FISCOPE_REGISTERS;
}

/* The inner layer counts too, where it is recorded: rxm registers for the application. */
static void find_slow_registering(struct job *job, const struct record_header *header,
				  size_t process)
{
	uint64_t ns[2] = { 0 }, calls[2] = { 0 };
	bool inner;

	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE)
		if (registers(block->subject))
			ns[block->subject.flags & SUBJECT_INNER] += block->octave.weighted_sum;
	RECORD_EACH (record_cell, cell, header, BLOCK_CELL)
		if (registers(cell->subject))
			calls[cell->subject.flags & SUBJECT_INNER] += cell->tally.count;
	inner = ns[true] > ns[false];
	if (ns[inner] >= max_u64(NOTABLE_REGISTERING_NS,
				 job->processes[process].duration / NOTABLE_REGISTERING_SHARE) &&
	    offend(&job->resources->registrars, process, ns[inner]))
		job->resources->registrations = calls[inner];
}

static uint64_t still_open(const struct record_layer *layer, unsigned int fclass)
{
	return elapsed(layer->closed[fclass], layer->opened[fclass]);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct resources *resources = job->resources =
		job->resources ? job->resources : must_calloc(1, sizeof(*resources));
	const struct record_layer *layer = &record->header->layers[false];
	uint64_t open = 0;

	find_repeats(job, record->header, process);
	find_slow_registering(job, record->header, process);
	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++)
		open += still_open(layer, fclass);
	if (open && record->state == PROCESS_EXITED && offend(&resources->leakers, process, open))
		resources->leaked = *layer;
}

static struct phrase phrase_offenders(const struct job *job, const struct offenders *offenders)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "Rank %d%s", job->processes[offenders->worst].rank,
		      phrase_others(offenders->count - 1, "rank").text);
	return phrase;
}

static struct phrase phrase_leaks(const struct record_layer *layer)
{
	struct phrase phrase = { "" };

	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++) {
		if (!still_open(layer, fclass))
			continue;
		phrase_append(&phrase, "%s%s %s", *phrase.text ? ", " : "",
			      words_of_count(still_open(layer, fclass)).text,
			      fiscope_class_name(fclass));
		if (fclass == FISCOPE_CLASS_MR)
			phrase_append(&phrase, " (%s)",
				      words_of_bytes(layer->registered_bytes).text);
	}
	return phrase;
}

static void finish(struct job *job)
{
	const struct resources *resources = job->resources;

	if (resources->repeaters.count)
		job_add_finding(
			job, "repeated-registration",
			"%s registered the same %s at 0x%llx at least %s times, which took %s. "
			"Register it once and keep the region, or check the provider's cache "
			"(FI_MR_CACHE_MONITOR).",
			phrase_offenders(job, &resources->repeaters).text,
			words_of_bytes(resources->repeated.len).text,
			(unsigned long long)resources->repeated.address,
			words_of_count(resources->repeated.count).text,
			words_of_ns(resources->repeated.weighted_ns).text);
	if (resources->registrars.count)
		job_add_finding(
			job, "registration-time",
			"%s spent %s of its %s registering memory, in %s. Reuse buffers, or "
			"register a few large ones at the start.",
			phrase_offenders(job, &resources->registrars).text,
			words_of_ns(resources->registrars.measure).text,
			words_of_ns(job->processes[resources->registrars.worst].duration).text,
			phrase_count(resources->registrations, "call").text);
	if (resources->leakers.count)
		job_add_finding(
			job, "unclosed-objects",
			"%s exited with objects open: %s. Close each with fi_close(); an MPI "
			"program should free its windows and call MPI_Finalize().",
			phrase_offenders(job, &resources->leakers).text,
			phrase_leaks(&resources->leaked).text);
}

static void free_resources(struct job *job)
{
	free(job->resources);
}

const struct section resources_section = {
	.merge = merge,
	.finish = finish,
	.free = free_resources,
};
