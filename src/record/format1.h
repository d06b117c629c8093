/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_FORMAT1_H
#define SRC_RECORD_FORMAT1_H

#include "src/record/format.h"

/*
 * Rewrites a record of format 1, whose blocks are known to lie within it, in today's format.
 * Returns a copy to be freed, or NULL if there is no memory.
 */
struct record_header *record_from_format1(const struct record_header *old);

#endif
