/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/counter.h"

#include <pthread.h>
#include <stdlib.h>

struct counter {
	struct backlog backlog;
	pthread_mutex_t lock;
	/* The provider has made this many increments, or will, but a rule still delays them. */
	uint64_t hidden[COUNT_KINDS];
	uint64_t shown[COUNT_KINDS];
	uint64_t surplus; /* The provider counts this many mirror copies, still to be subtracted. */
};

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

void counter_add(struct fiscope_obj *obj, enum count_kind kind, uint64_t amount)
{
	struct fid_cntr *cntr = (struct fid_cntr *)obj->fid;

	if (kind == ERRORS)
		fi_cntr_adderr(cntr, amount);
	else
		fi_cntr_add(cntr, amount);
}

bool counter_hides_anything(const struct fiscope_obj *obj)
{
	const struct counter *counter = counter_of(obj);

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
	while ((held = held_first_due(&counter->backlog.heap, now))) {
		OWNER_ADD(counter->hidden[held->entry.err ? ERRORS : SUCCESSES], -1);
		held_free(held_pop(&counter->backlog.heap));
	}
	held_unlock();
}

/*
 * Returns the count that the application should see, after subtracting as many mirror copies as it
 * can from the provider's counter. The caller holds counter->lock.
 */
static uint64_t update_shown(struct counter *counter, enum count_kind kind)
{
	struct fid_cntr *cntr = (struct fid_cntr *)counter->backlog.obj->fid;
	uint64_t count = kind == ERRORS ? fi_cntr_readerr(cntr) : fi_cntr_read(cntr), gained;

	if (!backlog_is_empty(&counter->backlog))
		reveal_due(counter);
	/*
	 * shown is set to the provider's count if the application has reset the counter, or if
	 * nothing is hidden.
	 */
	if (count < counter->shown[kind] || !counter_hides_anything(counter->backlog.obj))
		STORE(counter->shown[kind], count);
	gained = elapsed(counter->hidden[kind], count - counter->shown[kind]);
	if (kind == SUCCESSES && gained && counter->surplus) {
		uint64_t taken = min_u64(gained, counter->surplus);

		counter_add(counter->backlog.obj, SUCCESSES, -taken);
		add_surplus(counter, -taken);
		gained -= taken;
	}
	OWNER_ADD(counter->shown[kind], gained);
	return counter->shown[kind];
}

uint64_t counter_read(struct fiscope_obj *obj, enum count_kind kind)
{
	struct counter *counter = counter_of(obj);
	uint64_t count;

	pthread_mutex_lock(&counter->lock);
	count = update_shown(counter, kind);
	pthread_mutex_unlock(&counter->lock);
	return count;
}

uint64_t counter_last_read(struct fiscope_obj *obj, enum count_kind kind)
{
	return LOAD(counter_of(obj)->shown[kind]);
}

void counter_hide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus)
{
	struct counter *counter = counter_of(obj);

	pthread_mutex_lock(&counter->lock);
	update_shown(counter, SUCCESSES);
	update_shown(counter, ERRORS);
	OWNER_ADD(counter->hidden[kind], held);
	add_surplus(counter, surplus);
	pthread_mutex_unlock(&counter->lock);
}

void counter_unhide(struct fiscope_obj *obj, enum count_kind kind, uint64_t held, uint64_t surplus)
{
	struct counter *counter = counter_of(obj);
	uint64_t untaken;

	pthread_mutex_lock(&counter->lock);
	OWNER_ADD(counter->hidden[kind], -held);
	untaken = min_u64(surplus, counter->surplus);
	add_surplus(counter, -untaken);
	if (untaken < surplus)
		counter_add(counter->backlog.obj, SUCCESSES, surplus - untaken);
	pthread_mutex_unlock(&counter->lock);
}
