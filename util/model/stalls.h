/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_STALLS_H
#define UTIL_MODEL_STALLS_H

/* A stall is a long run of posts that returned -FI_EAGAIN. */

#include "util/model/job.h"

struct stall {
	size_t process;
	struct peer peer;
	struct record_stall runs;
};

struct stalls {
	struct stall *list;
	size_t count;
};

#endif
