/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_COUNTER_H
#define PROV_STEER_COUNTER_H

/*
 * Applies rules to counters. The provider counts a delayed transfer early and a mirrored one
 * several times, so the application sees less than the provider's count, but never less than it saw
 * before.
 */

#include "prov/steer/backlog.h"

enum count_kind { SUCCESSES, ERRORS, COUNT_KINDS };

int counter_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void counter_closed(struct fiscope_obj *obj);

/*
 * Call this before a post. held is the number of increments to hide until they are due, and surplus
 * the number, caused by mirror copies, to hide for good.
 */
void counter_hide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus);
/* Undoes counter_hide() for a transfer that the provider did not accept. */
void counter_unhide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus);
/* Adds to the provider's own count. */
void counter_add(struct fiscope_obj *obj, enum count_kind kind, uint64_t amount);

bool counter_hides_anything(const struct fiscope_obj *obj);
/* These return what the application should see now, and what it saw last. */
uint64_t counter_read(struct fiscope_obj *obj, enum count_kind kind);
uint64_t counter_last_read(struct fiscope_obj *obj, enum count_kind kind);
/* Returns whether no counter has a surplus left to subtract. */
bool counters_are_settled(void);

#endif
