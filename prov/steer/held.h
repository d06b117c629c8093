/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_HELD_H
#define PROV_STEER_HELD_H

/*
 * Completions that rules make up, merge or hold back. A transfer whose completion steer wants goes
 * to the provider with a struct held for its context, so that it is known for certain whatever
 * contexts the application uses.
 *
 * One lock guards all of them and all backlogs; traffic that no rule alters never takes it. Locks
 * are taken in this order: a domain's (outbox.c), a counter's, this one, the timer's.
 */

#include "prov/steer/endpoint.h"

/* Completions in the order in which they fall due. */
struct held_heap {
	struct held *first;
	uint64_t next_due; /* NEVER if it is empty; may be read without the lock */
	uint32_t awaited; /* those that are with the provider, and will come here; likewise */
};

enum held_state { HELD_FREE, HELD_TAKEN, HELD_POSTED, HELD_WAITING };

struct held {
	struct fi_context2 providers_own;
	enum held_state state;
	bool early; /* of a send whose completion the application has had already */
	void *payload; /* of such a send; from heap_alloc() */
	uint32_t parts; /* of an original: itself and its copies, less those that have completed */
	struct held *original; /* of a mirror's copy */
	struct held *left; /* also the next free one */
	struct held *right;
	struct held_heap *heap;
	struct endpoint *endpoint; /* NULL once that has closed */
	struct fiscope_obj *counter; /* that a copy moves */
	uint64_t delay;
	uint64_t due; /* 0 for the provider's own entries, which were read to get at ours */
	uint64_t order;
	struct fi_cq_err_entry entry; /* err is 0 for a success; err_data is from heap_alloc() */
	fi_addr_t source;
};

void held_lock(void);
void held_unlock(void);
void held_forked(void);
bool held_is_ours(const void *context);
bool held_is_idle(void);

/* The rest want the lock. */

/* NULL without memory, or past FI_STEER_HELD, which counts only those that have an endpoint. */
struct held *held_take(struct held_heap *heap, struct endpoint *endpoint);
void held_free(struct held *held);
/* To or from HELD_POSTED. */
void held_set_posted(struct held *held, bool posted);
void held_disown(struct held *held);
/* Goes through those in use, from NULL. They may be freed meanwhile. */
struct held *held_next(const struct held *held);

void held_push(struct held *held, uint64_t due);
/* The first, if it is due. */
struct held *held_first_due(const struct held_heap *heap, uint64_t now);
struct held *held_pop(struct held_heap *heap);

static inline uint64_t held_next_due(const struct held_heap *heap)
{
	return __atomic_load_n(&heap->next_due, __ATOMIC_SEQ_CST);
}

#endif
