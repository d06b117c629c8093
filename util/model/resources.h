/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RESOURCES_H
#define UTIL_MODEL_RESOURCES_H

/* This part has the objects that a process opened, and the memory that it registered. */

#include "src/record/symptoms.h"
#include "util/model/part.h"

/* This is a rise in the number of open objects of one class, or of posted receives. */
struct growth {
	const struct stack *stack; /* The stack is NULL if unknown. */
	struct record_growth rise; /* Its times are since 1970. */
};

struct resources {
	struct record_layer objects; /* The application itself opened these objects. */
	struct record_buffer *repeated; /* These buffers were registered more than once. */
	size_t repeated_count;
	/*
	 * These two cover the application's registrations or a layered provider's, whichever took
	 * longer, since rxm registers memory for the application.
	 */
	uint64_t registrations;
	uint64_t registering_ns;
	struct growth *growths;
	size_t growth_count;
};

static inline uint64_t still_open(const struct record_layer *layer, unsigned int fclass)
{
	return elapsed(layer->closed[fclass], layer->opened[fclass]);
}

#endif
