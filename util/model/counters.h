/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_COUNTERS_H
#define UTIL_MODEL_COUNTERS_H

/* This uses a process's libfabric counters to find pending transfers that report to no CQ. */

#include "util/model/pending_table.h"

/* Returns whether the process was reading a counter, or waiting for one, when it was last seen. */
bool counters_are_watched(const struct record *record);
/*
 * Marks as pending as many of the latest silent entries (those that report to no CQ) as the watched
 * counters have yet to count, and returns that number. entries must be in the order of posting.
 */
uint64_t counters_mark_owed(const struct record *record, struct table_entry *entries, size_t count);

#endif
