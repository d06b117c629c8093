/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_CHECKSUMS_H
#define UTIL_ANALYSIS_CHECKSUMS_H

/*
 * A large job has too many pairs of ranks to keep a struct account (balance.h) for each. Checksums
 * find the few pairs whose messages do not balance, in far less memory. Each receiver has a row of
 * cells, and a cell adds up what some senders sent, less what was received from them. Each sender's
 * messages have their own weight, so that a cell is 0 only if all of its pairs balance.
 */

#include "util/analysis/balance.h"

struct checksums *checksums_create(size_t rank_count);
void checksums_free(struct checksums *checksums);
void checksums_add(struct checksums *checksums, const struct account *account);

/* Call this after the last checksums_add(), and before the checksums_want_*() functions. */
void checksums_finish(struct checksums *checksums);
/* These may return true for a pair or a rank that balances, but never false for one that does not. */
bool checksums_want_account(const struct checksums *checksums, const struct account *account);
bool checksums_want_rank(const struct checksums *checksums, int rank);

#endif
