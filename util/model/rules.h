/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RULES_H
#define UTIL_MODEL_RULES_H

/* This part has the flow rules by name, added up over all processes. */

#include "util/model/job.h"

struct reported_rule {
	char *name;
	char *text; /* the latest that was installed; NULL if none was */
	char *refusal; /* the latest; NULL if there was none */
	char backend[12];
	uint64_t install_ns; /* the slowest */
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
	uint64_t refusals;
	bool altered; /* It was hit while it had an action that alters traffic. */
	size_t holders; /* processes in which it was in force to the end */
	size_t last_holder; /* the latest of those processes, counting from 1 */
};

struct rules {
	struct map by_name;
	struct reported_rule **list;
	size_t count;
	uint64_t omitted; /* events that the records had no room for */
	struct histogram latency; /* of installs and changes */
};

/* Returns "installed", "removed" or "refused". */
const char *rule_status(const struct reported_rule *rule);

#endif
