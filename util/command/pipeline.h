/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_PIPELINE_H
#define UTIL_COMMAND_PIPELINE_H

/* A pipeline passes many items through the same steps, on all the CPUs that the command may use. */

#include "src/base/base.h"

struct pipeline_step {
	/* The item's state starts zeroed. The last step must free whatever the others put in it. */
	void (*run)(size_t index, void *state, void *arg);
	bool takes_turns; /* The items pass this step one at a time, in the order of their indexes. */
};

struct pipeline {
	const struct pipeline_step *steps;
	size_t step_count;
	size_t state_size;
};

/* Returns once every item has passed every step. No thread is left then. */
void pipeline_run(const struct pipeline *pipeline, size_t item_count, void *arg);

#endif
