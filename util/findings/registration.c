/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These findings report memory that is registered too often, or too slowly. */

#include "util/findings/suspects.h"
#include "util/model/resources.h"

#define NOTABLE_REPEATS 50
/*
 * An MPI registers for each large message and relies on a cache, so its repeats count only if they
 * take one part in this many of the run.
 */
#define MPI_REPEATS_SHARE 20
#define NOTABLE_REGISTERING_NS (100 * NS_PER_MS)
#define NOTABLE_REGISTERING_SHARE 5

static struct record_buffer most_repeated(const struct process *process,
					  const struct resources *usage)
{
	uint64_t least_ns = process->mpi ? max_u64(process->duration / MPI_REPEATS_SHARE,
						   NOTABLE_REGISTERING_NS) :
					   0;
	struct record_buffer most = { 0 };

	for (size_t i = 0; i < usage->repeated_count; i++)
		if (usage->repeated[i].count > most.count &&
		    usage->repeated[i].weighted_ns >= least_ns)
			most = usage->repeated[i];
	return most;
}

void find_repeated_registration(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	struct record_buffer worst = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->process_count; i++) {
		struct record_buffer most =
			most_repeated(&job->processes[i], &job->processes[i].resources);

		if (most.count >= NOTABLE_REPEATS &&
		    suspects_add(&suspects, &job->processes[i], most.count))
			worst = most;
	}
	if (!suspects.count)
		return;
	finding =
		finding_add(findings, "repeated-registration",
			    "%s registered the same %s at 0x%llx at least %s times, which took %s.",
			    phrase_suspects(&suspects).text, format_bytes(worst.len).text,
			    (unsigned long long)worst.address, format_count(worst.count).text,
			    format_ns(worst.weighted_ns).text);
	finding_advise(finding, "Register it once and keep the region, or check the provider's "
				"cache (FI_MR_CACHE_MONITOR).");
	finding_take_suspects(finding, &suspects);
}

void find_registration_time(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	struct finding *finding;
	uint64_t calls = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct resources *usage = &job->processes[i].resources;
		uint64_t notable = max_u64(NOTABLE_REGISTERING_NS,
					   job->processes[i].duration / NOTABLE_REGISTERING_SHARE);

		if (usage->registering_ns >= notable &&
		    suspects_add(&suspects, &job->processes[i], usage->registering_ns))
			calls = usage->registrations;
	}
	if (!suspects.count)
		return;
	finding = finding_add(
		findings, "registration-time", "%s spent %s of its %s registering memory, in %s.",
		phrase_suspects(&suspects).text, format_ns(suspects.worst.measure).text,
		format_ns(suspects.worst.process->duration).text, phrase_count(calls, "call").text);
	finding_advise(finding, "Reuse buffers, or register a few large ones at the start.");
	finding_take_suspects(finding, &suspects);
}
