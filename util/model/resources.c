/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/resources.h"

#include <stdlib.h>

static bool registers(struct category category)
{
	return fiscope_op_traits(category.code) & FISCOPE_REGISTERS;
}

static void read_registering(struct usage *usage, const struct record_header *header)
{
	uint64_t ns[2] = { 0 }, calls[2] = { 0 };
	bool inner;

	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE)
		if (registers(block->category))
			ns[block->category.flags & CATEGORY_INNER] += block->octave.weighted_sum;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (registers(counts->category))
			calls[counts->category.flags & CATEGORY_INNER] += counts->tally.count;
	inner = ns[true] > ns[false];
	usage->registrations = calls[inner];
	usage->registering_ns = ns[inner];
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct usage *usage = PUSH(job->resources->usages, job->resources->count);

	usage->objects = record->header->layers[false];
	RECORD_EACH (record_buffers, block, record->header, BLOCK_BUFFERS)
		for (size_t i = 0; i < ARRAY_SIZE(block->buffers); i++)
			if (block->buffers[i].count > 1)
				*PUSH(usage->repeated, usage->repeated_count) = block->buffers[i];
	read_registering(usage, record->header);
}

static void free_resources(struct job *job)
{
	for (size_t i = 0; i < job->resources->count; i++)
		free(job->resources->usages[i].repeated);
	free(job->resources->usages);
}

const struct part resources_part = {
	.size = sizeof(struct resources),
	.merge = merge,
	.free = free_resources,
};
