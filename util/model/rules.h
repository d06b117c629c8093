/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RULES_H
#define UTIL_MODEL_RULES_H

/* This part has the flow rules by name, added up over all processes. */

#include "util/model/job.h"

struct reported_rule {
	char *name;
	char *text; /* This is the latest text that was installed, or NULL. */
	char *refusal; /* This is the latest refusal, or NULL. */
	char backend[12];
	uint64_t install_ns; /* This is the slowest install. */
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
	uint64_t refusals;
	bool altered; /* The rule matched traffic while it had an action that alters traffic. */
	size_t holders; /* The rule was in force to the end in this many processes. */
	size_t last_holder; /* This is the index plus 1 of the last of those processes. */
};

struct rules {
	struct map by_name;
	struct reported_rule **list;
	size_t count;
	uint64_t omitted; /* This many events did not fit in the records. */
	struct histogram latency; /* This covers installs and changes. */
};

static inline bool has_altered(const struct reported_rule *rule)
{
	return rule->altered;
}

/* Returns "installed", "removed" or "refused". */
const char *rule_status(const struct reported_rule *rule);

#endif
