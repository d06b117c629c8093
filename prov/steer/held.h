/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_HELD_H
#define PROV_STEER_HELD_H

/*
 * Holds the completions that rules create, merge or delay. If steer wants a transfer's completion,
 * it gives the provider a struct held as the context, so the completion is identified whatever
 * contexts the application uses. held_lock() guards every struct held and every backlog
 * (backlog.h), and traffic that no rule alters never takes it. Locks are taken in this order: a
 * domain's (outbox.c), a counter's, held_lock(), the timer's.
 */

#include "prov/steer/endpoint.h"

/* The heap orders completions by due time. */
struct held_heap {
	struct held *first;
	/* This is NEVER if the heap is empty. It may be read without the lock. */
	uint64_t next_due;
	/*
	 * This many completions for this heap are still with the provider. It may be read without
	 * the lock.
	 */
	uint32_t awaited;
};

enum held_state { HELD_FREE, HELD_TAKEN, HELD_POSTED, HELD_WAITING };

struct held {
	struct fi_context2 providers_own;
	enum held_state state;
	bool early; /* The application has already had this send's completion. */
	void *payload; /* If early is set, this is a copy of the data, from heap_alloc(). */
	/* This many of the transfer and its mirror copies have yet to complete. */
	uint32_t parts;
	struct held *original; /* A mirror copy points at its original. */
	struct held *left; /* This also links the free list. */
	struct held *right;
	struct held_heap *heap;
	struct endpoint *endpoint; /* This is NULL once the endpoint has closed. */
	struct fiscope_obj *counter; /* A mirror copy increments this counter. */
	uint64_t delay;
	/* This is 0 for an entry of the application's that steer read while looking for its own. */
	uint64_t due;
	uint64_t order;
	struct fi_cq_err_entry entry; /* err is 0 for a success. err_data is from heap_alloc(). */
	fi_addr_t source;
};

void held_lock(void);
void held_unlock(void);
void held_forked(void);
bool held_is_ours(const void *context);
bool held_is_idle(void);

/* The functions below need held_lock(). */

/*
 * Returns NULL without memory, or if endpoint is given and FI_STEER_HELD completions already belong
 * to endpoints.
 */
struct held *held_take(struct held_heap *heap, struct endpoint *endpoint);
void held_free(struct held *held);
/* Moves the completion to or from HELD_POSTED. */
void held_set_posted(struct held *held, bool posted);
void held_disown(struct held *held);
/* Iterates over every struct held in use, starting from NULL. The caller may free each one. */
struct held *held_next(const struct held *held);

void held_push(struct held *held, uint64_t due);
/* Returns the first completion if it is due, or else NULL. */
struct held *held_first_due(const struct held_heap *heap, uint64_t now);
struct held *held_pop(struct held_heap *heap);

static inline uint64_t held_next_due(const struct held_heap *heap)
{
	return __atomic_load_n(&heap->next_due, __ATOMIC_SEQ_CST);
}

#endif
