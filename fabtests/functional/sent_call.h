/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_FUNCTIONAL_SENT_CALL_H
#define FABTESTS_FUNCTIONAL_SENT_CALL_H

/* These functions make a call's arguments, and check that the mock got just those. */

#include "fabtests/functional/scenario.h"

void sent_call_begin(enum fiscope_op_code code, const void *self, ssize_t answer);
/* No two arguments of a call are equal, and only those that a hook may follow are valid. */
uint64_t sent_call_make_argument(const char *name, bool is_pointer, uint64_t seed);
void sent_call_add(uint64_t argument);
void sent_call_check(ssize_t ret);

#endif
