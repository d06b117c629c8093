/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counters. The provider counts a delayed transfer early and a mirrored one several times, so the
 * application is shown less than the provider's count, though never less than it has seen.
 */

#include <stdlib.h>

#include "prov/steer/held.h"
#include "src/system.h"

#define SLEEP_NS (100 * NS_PER_US)

static uint64_t surplus_in_all;

static struct counter *counter_of(const struct fiscope_obj *obj)
{
	return CONTAINER_OF(STATE_IN(obj->slots), struct counter, backlog);
}

int counter_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	const struct fi_cntr_attr *attr = op->cntr_attr;
	struct counter *counter = calloc(1, sizeof(*counter));

	if (!counter)
		return -FI_ENOMEM;
	pthread_mutex_init(&counter->lock, NULL);
	backlog_open(&counter->backlog, obj,
		     attr && attr->wait_obj == FI_WAIT_SET ? attr->wait_set : NULL);
	return 0;
}

void counter_closed(struct fiscope_obj *obj)
{
	struct counter *counter = counter_of(obj);

	backlog_close(&counter->backlog);
	ATOMIC_ADD(surplus_in_all, -counter->surplus);
	pthread_mutex_destroy(&counter->lock);
	free(counter);
}

bool counters_are_settled(void)
{
	return !LOAD(surplus_in_all);
}

void counter_add(struct counter *counter, enum tally_kind kind, uint64_t amount)
{
	struct fid_cntr *cntr = (struct fid_cntr *)counter->backlog.obj->fid;

	if (kind == ERRORS)
		fi_cntr_adderr(cntr, amount);
	else
		fi_cntr_add(cntr, amount);
}

static bool hides_anything(const struct counter *counter)
{
	return LOAD(counter->hidden[SUCCESSES]) || LOAD(counter->hidden[ERRORS]) ||
	       LOAD(counter->surplus);
}

static void add_surplus(struct counter *counter, uint64_t amount)
{
	OWNER_ADD(counter->surplus, amount);
	ATOMIC_ADD(surplus_in_all, amount);
}

static void reveal_due(struct counter *counter)
{
	uint64_t now = fiscope_now();
	struct held *held;

	held_lock();
	while ((held = held_first_due(&counter->backlog, now))) {
		OWNER_ADD(counter->hidden[held->entry.err ? ERRORS : SUCCESSES], -1);
		held_pop(&counter->backlog);
		held_free(held);
	}
	held_unlock();
}

/* Under the counter's lock. The surplus comes off the provider's count once that is high enough. */
static uint64_t look(struct counter *counter, enum tally_kind kind)
{
	struct fid_cntr *cntr = (struct fid_cntr *)counter->backlog.obj->fid;
	uint64_t count = kind == ERRORS ? fi_cntr_readerr(cntr) : fi_cntr_read(cntr), gained;

	if (!backlog_is_empty(&counter->backlog))
		reveal_due(counter);
	/* The application has set the counter back, or it has been left alone for a while. */
	if (count < counter->shown[kind] || !hides_anything(counter))
		counter->shown[kind] = count;
	gained = elapsed(counter->hidden[kind], count - counter->shown[kind]);
	if (kind == SUCCESSES && gained && counter->surplus) {
		uint64_t taken = min_u64(gained, counter->surplus);

		counter_add(counter, SUCCESSES, -taken);
		add_surplus(counter, -taken);
		gained -= taken;
	}
	return counter->shown[kind] += gained;
}

static uint64_t read_tally(struct counter *counter, enum tally_kind kind)
{
	uint64_t count;

	pthread_mutex_lock(&counter->lock);
	count = look(counter, kind);
	pthread_mutex_unlock(&counter->lock);
	return count;
}

void counter_hide(struct counter *counter, enum tally_kind kind, uint64_t held, uint64_t surplus)
{
	pthread_mutex_lock(&counter->lock);
	look(counter, SUCCESSES);
	look(counter, ERRORS);
	OWNER_ADD(counter->hidden[kind], held);
	add_surplus(counter, surplus);
	pthread_mutex_unlock(&counter->lock);
}

void counter_unhide(struct counter *counter, enum tally_kind kind, uint64_t held, uint64_t surplus)
{
	uint64_t untaken;

	pthread_mutex_lock(&counter->lock);
	OWNER_ADD(counter->hidden[kind], -held);
	untaken = min_u64(surplus, counter->surplus);
	add_surplus(counter, -untaken);
	if (untaken < surplus)
		counter_add(counter, SUCCESSES, surplus - untaken);
	pthread_mutex_unlock(&counter->lock);
}

static int wait_for(struct counter *counter, const struct fiscope_op *op)
{
	uint64_t deadline = deadline_of(op), errors;

	pthread_mutex_lock(&counter->lock);
	errors = counter->shown[ERRORS];
	pthread_mutex_unlock(&counter->lock);
	for (;; sleep_ns(SLEEP_NS)) {
		mirror_flush(op->obj);
		if (read_tally(counter, SUCCESSES) >= op->data)
			return 0;
		if (read_tally(counter, ERRORS) != errors)
			return -FI_EAVAIL;
		if (fiscope_now() >= deadline)
			return -FI_ETIMEDOUT;
	}
}

enum fiscope_verdict counter_read(struct fiscope_op *op)
{
	struct counter *counter = counter_of(op->obj);

	if (likely(!hides_anything(counter)))
		return FISCOPE_PASS;
	mirror_flush(op->obj);
	if (op->code == FISCOPE_OP_CNTR_WAIT)
		op->ret = wait_for(counter, op);
	else
		op->ret = (ssize_t)read_tally(
			counter, op->code == FISCOPE_OP_CNTR_READERR ? ERRORS : SUCCESSES);
	return FISCOPE_CONSUMED;
}

/* Another thread may have posted under a rule while this call was with the provider. */
void counter_read_done(struct fiscope_op *op)
{
	if (op->code != FISCOPE_OP_CNTR_WAIT || !op->ret || op->ret == -FI_EAVAIL)
		counter_read(op);
}
