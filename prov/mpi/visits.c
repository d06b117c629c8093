/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* visits.h defines a visit and a site. */
#include "prov/mpi/visits.h"

#include "prov/perf/writer.h"

/* A site gets the nth record_mpi_visits block only if it took n / SHARE_DIVISOR of the run. */
#define SHARE_DIVISOR 2048
#define MAX_BLOCKS 128

static unsigned int block_count;

static uint32_t level_of(uint64_t number)
{
	uint32_t level = 0;

	while (number >> level >= VISIT_SAMPLES)
		level++;
	return level;
}

static uint64_t next_sampled(uint64_t number)
{
	uint32_t level = level_of(number);
	uint64_t group = number >> level;

	if (sampled_index(group, level) > number)
		return sampled_index(group, level);
	number = (group + 1) << level;
	level = level_of(number);
	return sampled_index(number >> level, level);
}

/* Returns NULL for a site that has no block: most take too little time, or are passed only once. */
static struct record_mpi_visits *block_of(const struct record_mpi_site *site, uint64_t number,
					  uint64_t now)
{
	uint64_t key = block_key(BLOCK_MPI_VISITS, site->id, 0);
	uint64_t ns = site->interval_outside_ns + site->interval_inside_ns;
	uint64_t run = elapsed(layer.record->init_ended, now);
	struct record_mpi_visits *block = writer_find(key);

	if (block || !site->id || !number || ns < NS_PER_MS || block_count == MAX_BLOCKS ||
	    ns < run / SHARE_DIVISOR * (block_count + 1) || !writer_is_under(75))
		return block;
	block_count++;
	return writer_intern(
		key, NEW_BLOCK(BLOCK_MPI_VISITS, (struct record_mpi_visits){ .site = site->id }));
}

static void halve(struct record_mpi_visits *block)
{
	uint32_t level = block->level + 1;

	for (size_t i = 0; i < VISIT_SAMPLES; i++)
		block->visits[i] = i < VISIT_SAMPLES / 2 ? block->visits[kept_half(i, level)] :
							   (struct record_mpi_visit){ 0 };
	block->level = level;
}

void visits_add(struct record_mpi_site *site, uint64_t outside_ns, uint64_t inside_ns, uint64_t now)
{
	uint64_t number = site->count - site->empty - 1;
	struct record_mpi_visits *block = block_of(site, number, now);
	uint32_t level = level_of(number);

	while (block && block->level < level)
		halve(block);
	if (block && number == site->next_sampled_visit)
		block->visits[number >> level] =
			(struct record_mpi_visit){ exact_float(outside_ns),
						   exact_float(inside_ns) };
	site->next_sampled_visit = next_sampled(number);
}
