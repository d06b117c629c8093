/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_BACKLOG_H
#define PROV_STEER_BACKLOG_H

/*
 * A backlog holds the completions that steer has yet to deliver through one CQ or counter. It wakes
 * an application thread that is blocked on the object when a completion falls due.
 */

#include <sys/queue.h>

#include "prov/steer/held.h"

enum wakeability { WAKEABILITY_UNKNOWN, WAKEABLE, NOT_WAKEABLE };

struct backlog {
	struct held_heap heap;
	struct fiscope_obj *obj;
	struct subscription reads;
	uint32_t sleepers; /* This many threads are in a blocking call on the object. */
	bool watched; /* The application may sleep on the object's wait object. */
	bool closing;
	bool ever_woken;
	uint64_t woken_at;
	enum wakeability wakeability;
	const struct fid *wait_set;
	const struct fid *poll_set;
	LIST_ENTRY(backlog) link;
};

/* This also makes the backlog steer's state for obj, where backlog_of() finds it. */
void backlog_open(struct backlog *backlog, struct fiscope_obj *obj, struct fid_wait *wait_set);
void backlog_close(struct backlog *backlog);
/*
 * Returns NULL unless the object is a CQ or a counter. The three functions after this one accept a
 * NULL backlog.
 */
struct backlog *backlog_of(const struct fiscope_obj *obj);
void backlog_set_closing(struct backlog *backlog, bool closing);
void backlog_set_poll_set(struct backlog *backlog, const struct fid *poll_set);
void backlog_watch(struct backlog *backlog);

/* Adds the completion to the backlog that it was allocated for. The caller holds held_lock(). */
void backlog_add(struct held *held, uint64_t due);
/*
 * Makes a closed endpoint's held completions due now. Those still awaited from the provider are
 * freed if provider_is_drained, since they can no longer arrive.
 */
void backlogs_release(const struct endpoint *endpoint, bool provider_is_drained);

/* Returns whether a thread can sleep on this CQ, counter or wait set and miss no completion. */
bool backlogs_allow_sleep(const struct fid *fid);
/* Adds the poll set's CQs and counters that have a completion due to the result of fi_poll(). */
void backlogs_poll(struct fiscope_op *poll);

static inline bool backlog_is_empty(const struct backlog *backlog)
{
	return held_next_due(&backlog->heap) == NEVER;
}

#endif
