/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_FORMAT2_H
#define SRC_RECORD_FORMAT2_H

/*
 * Only format 2 counted and tracked a transfer before posting it, and undid that on -FI_EAGAIN. A
 * record that ends during such retries therefore usually holds one post that the provider never
 * accepted.
 */

#include "src/record/reader.h"

/* Removes that post from the counts and the pending transfers. record->state must be set. */
void record_drop_format2_retry(struct record *record);

#endif
