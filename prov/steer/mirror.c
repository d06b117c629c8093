/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The copies of a mirrored send. Waiting in the call for room could wait for ever on a peer that
 * the same thread serves, so copies that find none are put by. An endpoint has at most one such
 * send, since its next mirrored one is refused meanwhile.
 */

#include <stdlib.h>
#include <string.h>

#include "prov/steer/held.h"

struct unsent {
	/* Points only to what follows, and to buffers that outlast the call. */
	struct fiscope_op op;
	union {
		struct fi_msg msg;
		struct fi_msg_tagged tagged_msg;
	};
	struct iovec *iov;
	void **descs;
	char *payload;
	struct copies copies;
	LIST_ENTRY(unsent) link;
};

/* Taken before the locks of counters and of all that is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, unsent) unsent_list;
static size_t unsent_count;

void mirror_copy_lost(int error)
{
	static uint64_t lost;

	fiscope_warn("mirror-copy-lost", "a copy of a mirrored send was not delivered: %s",
		     fi_strerror(error));
	fiscope_emit(&(struct fiscope_event){ .kind = FISCOPE_EVENT_COUNTER,
					      .name = "steer.copies_lost",
					      .value = ATOMIC_ADD(lost, 1) });
}

static void give_up(const struct fiscope_op *op, struct held *context, int error)
{
	struct counter *counter = endpoint_counter(op);

	mirror_copy_lost(error);
	if (counter)
		counter_unhide(counter, SUCCESSES, 0, 1);
	if (!context)
		return;
	held_lock();
	queue_part_ended(context);
	held_unlock();
}

/* Leaves those that must be tried again. */
static void try_copies(const struct fiscope_op *op, struct copies *copies)
{
	struct fiscope_op copy = *op;
	size_t left = 0;

	for (size_t i = 0; i < copies->count; i++) {
		struct held *context = copies->contexts[i];
		ssize_t ret = -FI_EADDRNOTAVAIL;

		copy.addr = copies->addrs[i];
		copy.context = context ? context : op->context;
		if (endpoint_reaches(op->obj, copy.addr))
			ret = fiscope_forward(&copy);
		if (ret == -FI_EAGAIN) {
			copies->addrs[left] = copy.addr;
			copies->contexts[left++] = context;
		} else if (ret) {
			give_up(op, context, (int)-ret);
		}
	}
	copies->count = left;
}

static void give_up_all(const struct fiscope_op *op, const struct copies *copies, int error)
{
	for (size_t i = 0; i < copies->count; i++)
		give_up(op, copies->contexts[i], error);
}

static void free_unsent(struct unsent *unsent)
{
	free(unsent->iov);
	free(unsent->descs);
	free(unsent->payload);
	free(unsent);
}

static bool keep_vectors(struct unsent *unsent)
{
	struct fiscope_op *op = &unsent->op;

	unsent->iov = calloc(op->count + 1, sizeof(*unsent->iov));
	unsent->descs = calloc(op->count + 1, sizeof(*unsent->descs));
	if (!unsent->iov || !unsent->descs)
		return false;
	op->iov = memcpy(unsent->iov, op->iov, op->count * sizeof(*op->iov));
	if (op->descs)
		op->descs = memcpy(unsent->descs, op->descs, op->count * sizeof(*op->descs));
	return true;
}

/* An injected buffer is the application's again as soon as the call returns. */
static bool keep_payload(struct unsent *unsent)
{
	struct fiscope_op *op = &unsent->op;
	char *at = unsent->payload = malloc(op->len + 1);

	if (!at)
		return false;
	for (size_t i = 0; unsent->iov && i < op->count; at += unsent->iov[i++].iov_len)
		if (unsent->iov[i].iov_len)
			unsent->iov[i].iov_base =
				memcpy(at, unsent->iov[i].iov_base, unsent->iov[i].iov_len);
	if (!unsent->iov && op->len)
		op->buf = memcpy(at, op->buf, op->len);
	op->desc = NULL;
	return true;
}

static void keep_message(struct unsent *unsent)
{
	struct fiscope_op *op = &unsent->op;

	if (fiscope_op_traits(op->code) & FISCOPE_TAGGED) {
		unsent->tagged_msg = *op->tagged_msg;
		unsent->tagged_msg.msg_iov = op->iov;
		unsent->tagged_msg.desc = op->descs;
	} else {
		unsent->msg = *op->msg;
		unsent->msg.msg_iov = op->iov;
		unsent->msg.desc = op->descs;
	}
	op->msg = &unsent->msg;
}

static struct unsent *put_by(const struct fiscope_op *op, const struct copies *copies)
{
	bool injects =
		fiscope_op_traits(op->code) & FISCOPE_INJECT || fiscope_op_flags(op) & FI_INJECT;
	struct unsent *unsent = calloc(1, sizeof(*unsent));

	if (!unsent)
		return NULL;
	unsent->op = *op;
	unsent->op.flags &= ~FI_MORE;
	unsent->copies = *copies;
	if ((op->iov && !keep_vectors(unsent)) || (injects && !keep_payload(unsent))) {
		free_unsent(unsent);
		return NULL;
	}
	if (op->msg)
		keep_message(unsent);
	return unsent;
}

void mirror_send(const struct fiscope_op *op, const struct copies *copies)
{
	struct copies left = *copies;
	struct unsent *unsent;

	try_copies(op, &left);
	if (!left.count)
		return;
	unsent = put_by(op, &left);
	if (!unsent) {
		give_up_all(op, &left, FI_ENOMEM);
		return;
	}
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&unsent_list, unsent, link);
	OWNER_ADD(unsent_count, 1);
	pthread_mutex_unlock(&lock);
}

static bool concerns(const struct unsent *unsent, const struct fiscope_obj *obj)
{
	const struct counter *counter = endpoint_counter(&unsent->op);
	const struct fiscope_obj *ep = unsent->op.obj;

	return ep == obj || ep->tx.cq == obj || ep->rx.cq == obj ||
	       (counter && counter->backlog.obj == obj);
}

static bool flush(const struct fiscope_obj *obj, bool last_chance)
{
	bool any_left = false;

	pthread_mutex_lock(&lock);
	for (struct unsent *unsent = LIST_FIRST(&unsent_list), *next; unsent; unsent = next) {
		next = LIST_NEXT(unsent, link);
		if (!concerns(unsent, obj))
			continue;
		try_copies(&unsent->op, &unsent->copies);
		if (unsent->copies.count && !last_chance) {
			any_left = true;
			continue;
		}
		give_up_all(&unsent->op, &unsent->copies, FI_ECANCELED);
		LIST_REMOVE(unsent, link);
		OWNER_ADD(unsent_count, -1);
		free_unsent(unsent);
	}
	pthread_mutex_unlock(&lock);
	return any_left;
}

bool mirror_is_idle(void)
{
	return !LOAD(unsent_count);
}

bool mirror_flush(const struct fiscope_obj *obj)
{
	return !mirror_is_idle() && flush(obj, false);
}

void mirror_abandon(const struct fiscope_obj *ep)
{
	if (!mirror_is_idle())
		flush(ep, true);
}

/* The copies are the parent's to send. */
void mirror_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	LIST_INIT(&unsent_list);
	unsent_count = 0;
}
