/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_FORMAT2_H
#define SRC_RECORD_FORMAT2_H

/*
 * Format 2 alone counted and tracked a transfer before its call, and took it back on a refusal. So
 * such a record that ends amid refusals holds, as a rule, a try that the provider never accepted.
 */

#include "src/record/reader.h"

/* Takes that try out of the counts and the pending table. The record's state must be known. */
void record_drop_format2_retry(struct record *record);

#endif
