/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PEER_ERRORS_H
#define UTIL_MODEL_PEER_ERRORS_H

/* Error completions by process and peer, with the provider's own code, which may be 0. */

#include "util/model/job.h"

struct peer_error {
	size_t process;
	struct peer peer;
	int provider_error;
	uint64_t count;
	uint64_t last; /* since 1970 */
};

struct peer_errors {
	struct peer_error *list;
	size_t count;
};

#endif
