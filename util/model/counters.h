/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_COUNTERS_H
#define UTIL_MODEL_COUNTERS_H

/* This uses a process's counter objects to find the transfers that complete on no queue. */

#include "util/model/pending_table.h"

/* Returns whether the process was reading a counter, or waiting for one, when it was last seen. */
bool counters_are_watched(const struct record *record);
/*
 * Returns how many transfers the watched counters have yet to count, and makes as many of the
 * latest silent entries pending. Entries are in the order of posting.
 */
uint64_t counters_mark_owed(const struct record *record, struct table_entry *entries, size_t count);

#endif
