/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ACTIVE_H
#define PROV_STEER_ACTIVE_H

/*
 * Holds the rules in force, and knows which transfers they apply to. Each thread publishes the set
 * that it is using in a hazard pointer. So a transfer sees one set from start to end, and an old
 * set is freed only when no thread uses it.
 */

#include "prov/steer/decide.h"

struct active_set;

/* This is steer's state for one application thread. */
struct thread {
	const struct active_set *hazard;
	struct steps steps;
	struct domain *entered; /* outbox_enter() returned this for the current call. */
	struct thread *next;
	struct lookup_cache cache;
};

/* Returns NULL without memory. */
struct thread *thread_of(struct fiscope_slots *slots);

/* Returns the rules, valid until active_leave(), or NULL if none acts on libfabric calls. */
const struct lookup *active_enter(struct thread *thread);
void active_leave(struct thread *thread);

/* Returns what the rules need of a transfer: FISCOPE_WANT_CALLS, FISCOPE_WANT_POSTED or 0. */
unsigned int active_wants(const struct fiscope_obj *ep, enum fiscope_op_code code);
/* Counts a transfer for which steer asked only FISCOPE_WANT_POSTED. */
void active_count(const struct fiscope_transfer *transfer);
/*
 * These say whether some rule may delay a completion or a transmit, and whether some rule matches
 * on peer.rank.
 */
bool active_may_hold(void);
bool active_needs_ranks(void);

/*
 * Only one thread at a time may call active_prepare(), active_free() or active_swap().
 * active_prepare() returns NULL without memory.
 */
struct active_set *active_prepare(const struct rule_set *set);
/* Frees a set that was never swapped in. It accepts NULL. */
void active_free(struct active_set *active);
/* Puts next in force. Returns true if no thread still uses the previous rules. */
bool active_swap(struct active_set *next);
void active_forked(void);

#endif
