/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/backlog.h"

#include <poll.h>

#include "prov/steer/timer.h"

/* A provider loses a wake-up that comes just before it blocks, so wake-ups repeat this often. */
#define REPEAT_NS (10 * NS_PER_MS)

static LIST_HEAD(, backlog) backlogs;

void backlog_open(struct backlog *backlog, struct fiscope_obj *obj, struct fid_wait *wait_set)
{
	*backlog = (struct backlog){ .heap.next_due = NEVER,
				     .obj = obj,
				     .watched = wait_set,
				     .wait_set = wait_set ? &wait_set->fid : NULL };
	STATE_IN(obj->slots) = backlog;
	held_lock();
	LIST_INSERT_HEAD(&backlogs, backlog, link);
	held_unlock();
}

void backlog_close(struct backlog *backlog)
{
	held_lock();
	LIST_REMOVE(backlog, link);
	for (struct held *held = NULL; (held = held_next(held));)
		if (held->heap == &backlog->heap)
			held_free(held);
	held_unlock();
}

struct backlog *backlog_of(const struct fiscope_obj *obj)
{
	if (!obj || (obj->fclass != FISCOPE_CLASS_CQ && obj->fclass != FISCOPE_CLASS_CNTR))
		return NULL;
	return STATE_IN(obj->slots);
}

void backlog_set_closing(struct backlog *backlog, bool closing)
{
	if (!backlog)
		return;
	held_lock();
	backlog->closing = closing;
	held_unlock();
}

void backlog_set_poll_set(struct backlog *backlog, const struct fid *poll_set)
{
	if (!backlog)
		return;
	held_lock();
	backlog->poll_set = poll_set;
	held_unlock();
}

static void wake(struct backlog *backlog, uint64_t now)
{
	struct fid *fid = backlog->obj->fid;

	if (backlog->closing)
		return;
	backlog->woken_at = now;
	STORE_RELEASE(backlog->ever_woken, true);
	if (backlog->obj->fclass == FISCOPE_CLASS_CQ)
		fi_cq_signal((struct fid_cq *)fid);
	else
		fi_cntr_add((struct fid_cntr *)fid, 0);
}

static bool has_sleepers(const struct backlog *backlog)
{
	return __atomic_load_n(&backlog->sleepers, __ATOMIC_SEQ_CST);
}

static bool needs_waking(const struct backlog *backlog)
{
	return (backlog->watched || has_sleepers(backlog)) && !backlog_is_empty(backlog);
}

static uint64_t wake_those_due(uint64_t now)
{
	struct backlog *backlog;
	uint64_t next = NEVER;

	held_lock();
	LIST_FOREACH (backlog, &backlogs, link) {
		uint64_t due = backlog->heap.next_due;

		if (!needs_waking(backlog))
			continue;
		if (due <= now && (backlog->woken_at < due || backlog->woken_at + REPEAT_NS <= now))
			wake(backlog, now);
		next = min_u64(next, due > now ? due : now + REPEAT_NS);
	}
	held_unlock();
	return next;
}

static bool wake_when_due(const struct backlog *backlog)
{
	static struct timer timer = { .run = wake_those_due };

	return timer_set(&timer, backlog->heap.next_due);
}

void backlog_add(struct held *held, uint64_t due)
{
	struct backlog *backlog = CONTAINER_OF(held->heap, struct backlog, heap);
	uint64_t now;

	held_push(held, due);
	if (backlog->heap.first != held || !needs_waking(backlog))
		return;
	now = fiscope_now();
	if (has_sleepers(backlog) || due <= now)
		wake(backlog, now);
	wake_when_due(backlog);
}

void backlog_watch(struct backlog *backlog)
{
	if (!backlog || LOAD(backlog->watched))
		return;
	held_lock();
	STORE(backlog->watched, true);
	if (needs_waking(backlog))
		wake_when_due(backlog);
	held_unlock();
}

/* Makes a closed endpoint's entries due now. The heap is rebuilt, since it has no decrease-key. */
static void make_due_now(struct held_heap *heap, const struct endpoint *endpoint)
{
	struct held *in_order = NULL, **end = &in_order;
	uint64_t now = fiscope_now();

	for (; heap->first; end = &(*end)->left)
		*end = held_pop(heap);
	*end = NULL;
	for (struct held *held = in_order, *next; held; held = next) {
		bool closed = held->endpoint == endpoint;

		next = held->left;
		if (closed)
			held_disown(held);
		backlog_add(held, closed ? min_u64(held->due, now) : held->due);
	}
}

void backlogs_release(const struct endpoint *endpoint, bool provider_is_drained)
{
	held_lock();
	for (struct held *held = NULL; (held = held_next(held));) {
		if (held->endpoint != endpoint)
			continue;
		if (held->state == HELD_WAITING)
			make_due_now(held->heap, endpoint);
		else if (provider_is_drained)
			held_free(held);
		else
			held_disown(held);
	}
	held_unlock();
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

/*
 * In some providers wake() ends a blocking read but does not make the wait descriptor readable.
 * This tries it, and records the outcome in backlog->wakeability.
 */
static void try_waking(struct backlog *backlog)
{
	enum fi_wait_obj kind = FI_WAIT_FD;
	union {
		int fd;
		struct fi_mutex_cond mutex_cond;
		struct fi_wait_pollfd pollfd;
	} object = { .pollfd = { 0 } };

	fi_control(backlog->obj->fid, FI_GETWAITOBJ, &kind);
	if (kind != FI_WAIT_FD || fi_control(backlog->obj->fid, FI_GETWAIT, &object)) {
		backlog->wakeability = NOT_WAKEABLE;
	} else if (!is_readable(object.fd)) {
		wake(backlog, fiscope_now());
		backlog->wakeability = is_readable(object.fd) ? WAKEABLE : NOT_WAKEABLE;
	}
}

static bool must_stay_awake(struct backlog *backlog, bool in_set)
{
	if (backlog_is_empty(backlog))
		return false;
	if (backlog->heap.next_due <= fiscope_now() || !wake_when_due(backlog))
		return true;
	if (in_set || backlog->wakeability == WAKEABLE)
		return false;
	if (backlog->wakeability == WAKEABILITY_UNKNOWN)
		try_waking(backlog);
	return true;
}

bool backlogs_allow_sleep(const struct fid *fid)
{
	struct backlog *backlog;
	bool awake = false;

	if (held_is_idle())
		return true;
	held_lock();
	LIST_FOREACH (backlog, &backlogs, link)
		if (backlog->wait_set == fid || backlog->obj->fid == fid)
			awake = awake || must_stay_awake(backlog, backlog->wait_set == fid);
	held_unlock();
	return !awake;
}

static void add_context(struct fiscope_op *poll, void *context)
{
	for (ssize_t i = 0; i < poll->ret; i++)
		if (poll->ops[i] == context)
			return;
	if (poll->ret < poll->number)
		poll->ops[poll->ret++] = context;
}

void backlogs_poll(struct fiscope_op *poll)
{
	uint64_t now = fiscope_now();
	struct backlog *backlog;

	held_lock();
	LIST_FOREACH (backlog, &backlogs, link)
		if (backlog->poll_set == poll->obj->fid && backlog->heap.next_due <= now)
			add_context(poll, backlog->obj->fid->context);
	held_unlock();
}
