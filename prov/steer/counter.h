/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_COUNTER_H
#define PROV_STEER_COUNTER_H

/*
 * Counters. The provider counts a delayed transfer early and a mirrored one several times, so the
 * application is shown less than the provider's count, though never less than it has seen.
 */

#include "prov/steer/backlog.h"

enum count_kind { SUCCESSES, ERRORS, COUNT_KINDS };

int counter_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void counter_closed(struct fiscope_obj *obj);

/* Before a transfer is posted: hides counts until their backlog is due, and a surplus for good. */
void counter_hide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus);
/* Takes that back, for a transfer that was refused. */
void counter_unhide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus);
/* To the provider's count. */
void counter_add(struct fiscope_obj *obj, enum count_kind kind, uint64_t amount);

bool counter_hides_anything(const struct fiscope_obj *obj);
/* What the application should see now, and what it saw last. */
uint64_t counter_read(struct fiscope_obj *obj, enum count_kind kind);
uint64_t counter_last_read(struct fiscope_obj *obj, enum count_kind kind);
/* Whether no counter has a surplus to take off. */
bool counters_are_settled(void);

#endif
