/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ACTIVE_H
#define PROV_STEER_ACTIVE_H

/*
 * The rules in force, and which transfers they concern. A thread names the set that it is using,
 * so that a transfer meets one set from start to end, and an old one is freed only when no thread
 * names it.
 */

#include "prov/steer/decide.h"

struct active_set;

/* What steer keeps for an application thread. */
struct thread {
	const struct active_set *named;
	struct steps steps;
	struct domain *entered; /* see outbox.h */
	struct thread *next;
	struct lookup_cache cache;
};

/* NULL without memory. */
struct thread *thread_of(struct fiscope_slots *slots);

/* The rules, which last until active_leave(); NULL if there is none on operations. */
const struct lookup *active_enter(struct thread *thread);
void active_leave(struct thread *thread);

/* What the rules need of a transfer: FISCOPE_WANT_CALLS, FISCOPE_WANT_POSTED or nothing. */
unsigned int active_wants(const struct fiscope_obj *ep, enum fiscope_op_code code);
/* Counts a transfer that only FISCOPE_WANT_POSTED was asked for. */
void active_count(const struct fiscope_transfer *transfer);
/* Whether some rule may hold a completion or a transmit back, and whether one has peer.rank. */
bool active_may_hold(void);
bool active_needs_ranks(void);

/* The next three are for one thread at a time. NULL without memory. */
struct active_set *active_prepare(const struct rule_set *set);
/* For one that is not swapped, or NULL. */
void active_free(struct active_set *active);
/* Returns whether the rules that were in force are out of every thread's hands. */
bool active_swap(struct active_set *next);
void active_forked(void);

#endif
