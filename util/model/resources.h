/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RESOURCES_H
#define UTIL_MODEL_RESOURCES_H

/* The objects that each process opened, and the memory that it registered. */

#include "util/model/job.h"

struct usage {
	struct record_layer objects; /* of the application's own layer */
	struct record_buffer *repeated; /* buffers that were registered more than once */
	size_t repeated_count;
	/* Of the layer that spent longer on it: rxm registers for the application. */
	uint64_t registrations;
	uint64_t registering_ns;
};

struct resources {
	struct usage *usages; /* one for each process */
	size_t count;
};

static inline uint64_t still_open(const struct record_layer *layer, unsigned int fclass)
{
	return elapsed(layer->closed[fclass], layer->opened[fclass]);
}

#endif
