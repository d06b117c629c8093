/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_MEMORIES_H
#define UTIL_MODEL_MEMORIES_H

/* This part has the application's registrations of host memory, and of each GPU's memory. */

#include "util/model/job.h"

struct memory_use {
	int rank;
	struct record_memory totals;
};

struct memories {
	struct memory_use *uses; /* The uses are sorted by interface, device and rank. */
	size_t count;
	bool has_device_memory;
};

#endif
