/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_BACKLOG_H
#define PROV_STEER_BACKLOG_H

/* What a CQ or a counter has yet to show, and waking an application that sleeps as it falls due. */

#include <sys/queue.h>

#include "prov/steer/held.h"

enum wakeability { WAKEABILITY_UNKNOWN, WAKEABLE, NOT_WAKEABLE };

struct backlog {
	struct held_heap heap;
	struct fiscope_obj *obj;
	struct subscription reads;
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

/* Also puts the backlog in the object's slot. */
void backlog_open(struct backlog *backlog, struct fiscope_obj *obj, struct fid_wait *wait_set);
void backlog_close(struct backlog *backlog);
/* NULL unless it is a CQ or a counter. The next three take NULL too. */
struct backlog *backlog_of(const struct fiscope_obj *obj);
void backlog_set_closing(struct backlog *backlog, bool closing);
void backlog_set_poll_set(struct backlog *backlog, const struct fid *poll_set);
void backlog_watch(struct backlog *backlog);

/* Under the lock of held.h: adds the completion to the backlog that it was taken for. */
void backlog_add(struct held *held, uint64_t due);
/* Lets a closed endpoint's completions go now. Frees those that the provider had, if it is told. */
void backlogs_release(const struct endpoint *endpoint, bool provider_is_drained);

/* Whether sleeping on this CQ, counter or wait set would not miss a completion of ours. */
bool backlogs_allow_sleep(const struct fid *fid);
/* Adds to the result of fi_poll() the members with something due. */
void backlogs_poll(struct fiscope_op *poll);

static inline bool backlog_is_empty(const struct backlog *backlog)
{
	return held_next_due(&backlog->heap) == NEVER;
}

#endif
