/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_TROUBLES_H
#define UTIL_MODEL_TROUBLES_H

/* Each process's failures with their circumstances, and what it keeps more and more of. */

#include "src/record/symptoms.h"
#include "util/model/stacks.h"

/* The times in these blocks are since 1970. */
struct incident {
	size_t process;
	struct peer peer;
	const struct stack *stack; /* NULL if unknown */
	struct record_failure failure;
};

struct growth {
	size_t process;
	const struct stack *stack; /* NULL if unknown */
	struct record_growth rise;
};

struct troubles {
	struct incident *incidents; /* earliest first */
	size_t incident_count;
	struct growth *growths;
	size_t growth_count;
};

#endif
