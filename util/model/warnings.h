/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_WARNINGS_H
#define UTIL_MODEL_WARNINGS_H

/*
 * This part has the providers' warnings, grouped across processes by the source line that gave
 * them.
 */

#include "src/record/setup.h"
#include "util/model/job.h"

/* This says how often one process gave a warning. Times are since 1970. */
struct warned {
	size_t process;
	uint64_t count;
	uint64_t first;
	uint64_t last;
	const struct stack *stack; /* of the MPI call during which the first came; NULL if none */
	char *text; /* the first one's text; NULL if it is the same as the warning's */
};

struct warning {
	char *provider;
	char *function;
	unsigned int line;
	char *text; /* of the process that was merged first */
	uint64_t count;
	struct warned *shares; /* the earliest first */
	size_t share_count;
};

struct warnings {
	struct map by_line;
	struct warning **list; /* the earliest first */
	size_t count;
	uint64_t lost;
	size_t listening; /* processes that recorded their warnings */
	size_t unreachable; /* processes whose libfabric could not be listened to */
};

static inline const char *warned_text(const struct warning *warning, const struct warned *share)
{
	return share->text ? share->text : warning->text;
}

#endif
