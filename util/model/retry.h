/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RETRY_H
#define UTIL_MODEL_RETRY_H

/*
 * Format 2 alone counted and tracked a transfer before its call, and took it back on a refusal. So such
 * a record that ends amid refusals holds, as a rule, a try that the provider never accepted.
 */

#include "util/model/pending_table.h"

/* The counts and the table of a live record are copied one after the other, and may disagree. */
struct retry {
	bool is_counted;
	bool is_tracked; /* it is the newest entry of the table, which gave the length and tag */
	struct category category;
	uint64_t len;
	uint64_t tag;
};

/* The try after a refusal whose call is not known to have returned. newest may be NULL. */
struct retry retry_under_way(const struct record *record, const struct table_entry *newest);

#endif
