/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Wakes an application that sleeps while a completion of ours falls due. */

#include <poll.h>

#include "prov/steer/held.h"

/* A provider clears a signal that comes just before it sleeps, so it is repeated. */
#define REPEAT_NS (10 * NS_PER_MS)

static LIST_HEAD(, backlog) backlogs;
static bool waker_runs, stopped;

void backlog_open(struct backlog *backlog, struct fiscope_obj *obj, struct fid_wait *wait_set)
{
	*backlog = (struct backlog){ .obj = obj,
				     .next_due = NEVER,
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
	held_unlock();
	held_discard(backlog);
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

static bool may_be_slept_on(const struct backlog *backlog)
{
	return backlog->watched || has_sleepers(backlog);
}

/* Returns when there is next something to do, or NEVER. */
static uint64_t wake_those_due(uint64_t now)
{
	struct backlog *backlog;
	uint64_t next = NEVER;

	LIST_FOREACH (backlog, &backlogs, link) {
		if (!may_be_slept_on(backlog) || backlog_is_empty(backlog))
			continue;
		if (backlog->next_due <= now &&
		    (backlog->woken_at < backlog->next_due || backlog->woken_at + REPEAT_NS <= now))
			wake(backlog, now);
		next = min_u64(next, backlog->next_due > now ? backlog->next_due : now + REPEAT_NS);
	}
	return next;
}

/* It ends when idle, so as not to outlive the application's own threads. */
static void run_waker(void *arg UNUSED)
{
	held_lock();
	for (bool was_idle = false; !LOAD(stopped);) {
		uint64_t now = fiscope_now(), next = wake_those_due(now);

		if (next == NEVER && was_idle)
			break;
		was_idle = next == NEVER;
		held_sleep_until(was_idle ? now + 10 * REPEAT_NS : next);
	}
	waker_runs = false;
	held_unlock();
}

static void alert_waker(void)
{
	if (waker_runs)
		held_disturb_sleeper();
	else
		waker_runs = !fiscope_spawn("fiscope-steer", run_waker, NULL);
}

void backlog_advanced(struct backlog *backlog)
{
	uint64_t now = fiscope_now();

	if (!may_be_slept_on(backlog))
		return;
	if (has_sleepers(backlog) || backlog->next_due <= now)
		wake(backlog, now);
	alert_waker();
}

void backlog_watch(struct backlog *backlog)
{
	if (!backlog || LOAD(backlog->watched))
		return;
	held_lock();
	STORE(backlog->watched, true);
	if (!backlog_is_empty(backlog))
		alert_waker();
	held_unlock();
}

uint64_t deadline_of(const struct fiscope_op *op)
{
	return op->timeout < 0 ? NEVER : op->start + (uint64_t)op->timeout * NS_PER_MS;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

/* Some providers' signal reaches a blocking read but not the descriptor. Only a trial tells. */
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
	if (!waker_runs || backlog->next_due <= fiscope_now())
		return true;
	if (in_set || backlog->wakeability == WAKEABLE)
		return false;
	if (backlog->wakeability == WAKEABILITY_UNKNOWN)
		try_waking(backlog);
	return true;
}

static bool set_must_stay_awake(const struct fid *wait_set)
{
	struct backlog *backlog;

	LIST_FOREACH (backlog, &backlogs, link)
		if (backlog->wait_set == wait_set && must_stay_awake(backlog, true))
			return true;
	return false;
}

static bool may_sleep_on(const struct fid *fid)
{
	struct fiscope_obj *obj = fiscope_obj_of(fid);
	struct backlog *backlog = backlog_of(obj);
	bool awake;

	if (obj && mirror_flush(obj))
		return false;
	if (held_is_idle())
		return true;
	held_lock();
	awake = backlog ? must_stay_awake(backlog, false) : set_must_stay_awake(fid);
	held_unlock();
	return !awake;
}

enum fiscope_verdict wake_trywait(struct fiscope_op *op)
{
	for (int i = 0; op->targets && i < op->number; i++)
		backlog_watch(op->targets[i] ? backlog_of(fiscope_obj_of(op->targets[i])) : NULL);
	if (!op->targets || (held_is_idle() && mirror_is_idle()))
		return FISCOPE_PASS;
	op->ret = fiscope_forward(op);
	for (int i = 0; !op->ret && i < op->number; i++)
		if (!may_sleep_on(op->targets[i]))
			op->ret = -FI_EAGAIN;
	return FISCOPE_CONSUMED;
}

enum fiscope_verdict wake_wait(struct fiscope_op *op)
{
	if (may_sleep_on(op->obj->fid) && mirror_is_idle())
		return FISCOPE_PASS;
	op->ret = 0;
	return FISCOPE_CONSUMED;
}

static void add_context(struct fiscope_op *poll, void *context)
{
	for (ssize_t i = 0; i < poll->ret; i++)
		if (poll->ops[i] == context)
			return;
	if (poll->ret < poll->number)
		poll->ops[poll->ret++] = context;
}

enum fiscope_verdict wake_poll(struct fiscope_op *op)
{
	struct backlog *backlog;

	if (held_is_idle())
		return FISCOPE_PASS;
	op->ret = fiscope_forward(op);
	held_lock();
	LIST_FOREACH (backlog, &backlogs, link)
		if (op->ret >= 0 && backlog->poll_set == op->obj->fid &&
		    (backlog->next_due <= fiscope_now() || !mirror_is_idle()))
			add_context(op, backlog->obj->fid->context);
	held_unlock();
	return FISCOPE_CONSUMED;
}

void wake_poll_changed(const struct fiscope_op *op)
{
	struct backlog *backlog = backlog_of(fiscope_obj_of(op->target));

	if (!backlog)
		return;
	held_lock();
	backlog->poll_set = op->code == FISCOPE_OP_POLL_ADD ? op->obj->fid : NULL;
	held_unlock();
}

/* exit() may come from a signal handler that interrupted the lock's holder. */
void wake_stop(void)
{
	STORE(stopped, true);
}

void wake_forked(void)
{
	waker_runs = false;
}
