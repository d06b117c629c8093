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
	/* The first warning came during this MPI call, unless it is NULL. */
	const struct stack *stack;
	char *text; /* This is the process's first text, or NULL if it equals warning.text. */
};

struct warning {
	char *provider;
	char *function;
	unsigned int line;
	char *text; /* The text is that of the process that was merged first. */
	uint64_t count;
	struct warned *shares; /* Each process that gave it has one, the earliest first. */
	size_t share_count;
};

struct warnings {
	struct map by_line;
	struct warning **list; /* The earliest warning comes first. */
	size_t count;
	uint64_t lost;
	size_t listening; /* This many processes recorded their warnings. */
	size_t unreachable; /* In this many processes libfabric's log could not be intercepted. */
};

static inline const char *warned_text(const struct warning *warning, const struct warned *share)
{
	return share->text ? share->text : warning->text;
}

#endif
