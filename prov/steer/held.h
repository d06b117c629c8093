/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_HELD_H
#define PROV_STEER_HELD_H

/*
 * Completions that rules make up, merge or hold back. A transfer whose completion is wanted goes
 * to the provider with a struct held for its context, so that it is known for certain whatever
 * contexts the application uses. One lock guards them all; traffic that no rule alters never
 * takes it.
 */

#include <sys/queue.h>

#include "prov/steer/steer.h"

#define NEVER UINT64_MAX
#define ERROR_DETAILS_MAX 256

enum wakeability { WAKEABILITY_UNKNOWN, WAKEABLE, NOT_WAKEABLE };

/* What a CQ or a counter has yet to show the application. */
struct backlog {
	struct fiscope_obj *obj;
	struct held *heap;
	uint64_t next_due; /* NEVER if the heap is empty */
	uint32_t sleepers; /* threads in a blocking call on it */
	bool watched; /* the application may sleep on its wait object */
	bool closing;
	bool ever_woken;
	uint64_t woken_at;
	enum wakeability wakeability;
	const struct fid *wait_set;
	const struct fid *poll_set;
	LIST_ENTRY(backlog) link;
};

struct queue {
	struct backlog backlog;
	size_t entry_size; /* 0 if steer cannot come between this CQ and the application */
	uint32_t api_version;
	uint32_t awaited; /* contexts of ours that the provider has */
	uint32_t reads_without_provider;
	bool yields; /* its provider's wait spins, and in libfabric 1.17 has no timeout */
	bool signalled; /* by the application */
	char details[ERROR_DETAILS_MAX]; /* of the error that was read last */
};

enum tally_kind { SUCCESSES, ERRORS, TALLY_KINDS };

struct counter {
	struct backlog backlog;
	pthread_mutex_t lock; /* taken before the lock of all that is held */
	uint64_t hidden[TALLY_KINDS]; /* counted by the provider, or about to be, but not yet due */
	uint64_t shown[TALLY_KINDS];
	uint64_t surplus; /* copies that the provider counts, still to be taken off */
};

enum held_state { HELD_FREE, HELD_TAKEN, HELD_POSTED, HELD_WAITING };

struct held {
	struct fi_context2 providers_own;
	enum held_state state;
	uint32_t parts; /* of an original: itself and its copies, less those that have completed */
	struct held *original; /* of a copy */
	struct held *left; /* also the next free one */
	struct held *right;
	struct backlog *backlog;
	const struct endpoint *endpoint;
	struct counter *counter; /* that a copy moves */
	uint64_t delay;
	uint64_t due;
	uint64_t order;
	struct fi_cq_err_entry entry; /* err is 0 for a success; err_data is from malloc() */
	fi_addr_t source;
};

/* held.c: all but the first four want the lock */
void held_lock(void);
void held_unlock(void);
bool held_is_ours(const void *context);
bool held_is_idle(void);
/* NULL if too many are in use. Some are kept back for errors, which belong to no endpoint. */
struct held *held_take(struct backlog *backlog, const struct endpoint *endpoint);
void held_free(struct held *held);
void held_push(struct held *held, uint64_t due);
/* The first, if it is due. */
struct held *held_first_due(struct backlog *backlog, uint64_t now);
void held_pop(struct backlog *backlog);
/* The posted original with this context of the application's, or NULL. */
struct held *held_find(const struct endpoint *endpoint, const void *context);
/* Sleeps, without the lock, until then or until another entry comes first in a watched backlog. */
void held_sleep_until(uint64_t due);
void held_disturb_sleeper(void);

/* These take the lock themselves. */
/* Reserves the memory, before a rule that needs it is installed. Returns 0 or -FI_ENOMEM. */
int held_prepare(void);
/* Nothing of a closed endpoint's is held back any longer. */
void held_release(const struct endpoint *endpoint);
void held_discard(const struct backlog *backlog);
void held_forked(void);

static inline bool backlog_is_empty(const struct backlog *backlog)
{
	return __atomic_load_n(&backlog->next_due, __ATOMIC_SEQ_CST) == NEVER;
}

/* wake.c */
void backlog_open(struct backlog *backlog, struct fiscope_obj *obj, struct fid_wait *wait_set);
void backlog_close(struct backlog *backlog);
/* NULL unless it is a CQ or a counter. */
struct backlog *backlog_of(const struct fiscope_obj *obj);
void backlog_set_closing(struct backlog *backlog, bool closing);
void backlog_watch(struct backlog *backlog);
/* Under the lock, when an entry has come first. */
void backlog_advanced(struct backlog *backlog);
/* When a blocking call that began at start gives up; NEVER for a negative timeout. */
uint64_t deadline_of(const struct fiscope_op *op);
enum fiscope_verdict wake_trywait(struct fiscope_op *op);
enum fiscope_verdict wake_wait(struct fiscope_op *op);
enum fiscope_verdict wake_poll(struct fiscope_op *op);
void wake_poll_changed(const struct fiscope_op *op);
void wake_stop(void);
void wake_forked(void);

/* cq.c */
int queue_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void queue_closed(struct fiscope_obj *obj);
/* Where the transfer completes, or NULL if that is nowhere that steer can reach. */
struct queue *queue_for(const struct fiscope_op *op);
/* Under the lock: one part of an original has ended. */
void queue_part_ended(struct held *part);
enum fiscope_verdict queue_read(struct fiscope_op *op);
void queue_read_done(struct fiscope_op *op);
enum fiscope_verdict queue_cancel(struct fiscope_op *op);

/* counter.c */
int counter_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void counter_closed(struct fiscope_obj *obj);
/* Before a transfer is posted: keeps so many of its counts from the application. */
void counter_hide(struct counter *counter, enum tally_kind kind, uint64_t held, uint64_t surplus);
/* Takes that back, for a transfer that was refused. */
void counter_unhide(struct counter *counter, enum tally_kind kind, uint64_t held, uint64_t surplus);
void counter_add(struct counter *counter, enum tally_kind kind, uint64_t amount);
enum fiscope_verdict counter_read(struct fiscope_op *op);
void counter_read_done(struct fiscope_op *op);
bool counters_are_settled(void);

/* mirror.c */
struct copies {
	size_t count;
	fi_addr_t addrs[MOST_COPIES];
	struct held *contexts[MOST_COPIES]; /* NULL where no completion is written */
};

/* Copies that the provider has no room for now go when the application next polls or posts. */
void mirror_send(const struct fiscope_op *op, const struct copies *copies);
/* Tries those that have to do with an endpoint, CQ or counter. Returns whether any is left. */
bool mirror_flush(const struct fiscope_obj *obj);
void mirror_abandon(const struct fiscope_obj *ep);
void mirror_copy_lost(int error);
bool mirror_is_idle(void);
void mirror_forked(void);

#endif
