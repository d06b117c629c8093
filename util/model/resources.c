/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/resources.h"

#include <stdlib.h>

#include "util/model/job.h"

static bool registers(struct category category)
{
	return fiscope_op_traits(category.code) & FISCOPE_REGISTERS;
}

static void read_registering(struct resources *resources, const struct record_header *header)
{
	uint64_t ns[2] = { 0 }, calls[2] = { 0 };
	bool inner;

	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE)
		if (registers(block->category))
			ns[block->category.flags & CATEGORY_INNER] += block->octave.weighted_sum;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (registers(counts->category))
			calls[counts->category.flags & CATEGORY_INNER] += counts->totals.count;
	inner = ns[true] > ns[false];
	resources->registrations = calls[inner];
	resources->registering_ns = ns[inner];
}

static void read_resources(const struct job *job UNUSED, const struct record *record,
			   struct process *process)
{
	struct resources *resources = &process->resources;

	resources->objects = record->header->layers[false];
	RECORD_EACH (record_buffers, block, record->header, BLOCK_BUFFERS)
		for (size_t i = 0; i < ARRAY_SIZE(block->buffers); i++)
			if (block->buffers[i].count > 1)
				*PUSH(resources->repeated, resources->repeated_count) =
					block->buffers[i];
	read_registering(resources, record->header);
	RECORD_EACH (record_growth, block, record->header, BLOCK_GROWTH) {
		struct growth *growth = PUSH(resources->growths, resources->growth_count);

		*growth = (struct growth){ stack_of(process, block->stack), *block };
		growth->rise.start += record->header->wall_offset;
		growth->rise.peak_time += record->header->wall_offset;
	}
}

static void free_resources(struct process *process)
{
	free(process->resources.repeated);
	free(process->resources.growths);
}

const struct part resources_part = { .read = read_resources, .free_process = free_resources };
