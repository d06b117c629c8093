/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/outbox.h"

#include <pthread.h>
#include <stdlib.h>

#include "prov/steer/av.h"
#include "prov/steer/cq.h"
#include "prov/steer/real_path.h"
#include "prov/steer/saved.h"
#include "prov/steer/timer.h"
#include "src/base/heap.h"
#include "src/base/map.h"
#include "src/system/system.h"

/* outbox.h explains outboxes, and which thread posts their deferred transmits. */

/* Past this many queued bytes, an endpoint returns -FI_EAGAIN, as a full queue does. */
#define MAX_BYTES (16 << 20)
/*
 * If the application's own calls have been posting the due transmits, steer's thread waits this
 * long past a due time, to let them do so again.
 */
#define GRACE_NS (60 * NS_PER_US)
#define SHORTEST_RETRY_NS (50 * NS_PER_US)
#define LONGEST_RETRY_NS (10 * NS_PER_MS)
/*
 * drain() keeps to the due times for DRAIN_SCHEDULE_NS, and then posts everything. It gives up
 * after DRAIN_TIMEOUT_NS in which nothing could be posted.
 */
#define DRAIN_SCHEDULE_NS (10 * NS_PER_S)
#define DRAIN_TIMEOUT_NS (5 * NS_PER_S)

struct message {
	struct fiscope_op op;
	TAILQ_ENTRY(message) link;
	uint64_t due;
	size_t size;
	bool is_owed; /* The application believes that this has been sent. */
	bool is_mirror_copy;
	bool was_reachable;
	max_align_t buffer[];
};

struct outbox {
	struct fiscope_obj *ep;
	TAILQ_HEAD(messages, message) messages; /* The messages are sorted by due time. */
	struct map latest; /* This maps each peer to its last message. */
	size_t bytes;
	size_t owed;
	uint64_t posted_at;
	/* This is GRACE_NS if the application posted the last message, or else 0. */
	uint64_t grace;
	bool blocked;
	unsigned int drainers; /* This many threads are using the outbox with the lock dropped. */
	LIST_ENTRY(outbox) link;
};

struct domain {
	pthread_mutex_t lock; /* The lock guards the domain's outboxes too. */
	struct subscription calls;
	bool thread_safe;
	/*
	 * This many calls are between outbox_enter() and outbox_leave(). The count rises only under
	 * the lock.
	 */
	uint32_t callers;
	uint64_t next_due;
	struct real_path real_path;
	LIST_HEAD(, outbox) outboxes;
	LIST_ENTRY(domain) link;
};

/* This lock is taken before any domain's. */
static pthread_mutex_t domains_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, domain) domains;
static size_t outbox_count, messages_in_all;

static struct domain *domain_of(struct fiscope_obj *obj)
{
	obj = domain_above(obj);
	return obj ? STATE_IN(obj->slots) : NULL;
}

int domain_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	struct domain *domain = STATE_IN(obj->slots) = calloc(1, sizeof(*domain));

	if (!domain)
		return -FI_ENOMEM;
	pthread_mutex_init(&domain->lock, NULL);
	domain->next_due = NEVER;
	domain->thread_safe = op->info && op->info->domain_attr &&
			      op->info->domain_attr->threading == FI_THREAD_SAFE;
	pthread_mutex_lock(&domains_lock);
	LIST_INSERT_HEAD(&domains, domain, link);
	pthread_mutex_unlock(&domains_lock);
	return 0;
}

void domain_closed(struct fiscope_obj *obj)
{
	struct domain *domain = STATE_IN(obj->slots);

	pthread_mutex_lock(&domains_lock);
	LIST_REMOVE(domain, link);
	pthread_mutex_unlock(&domains_lock);
	pthread_mutex_destroy(&domain->lock);
	free(domain);
}

static uint64_t peer_key(const struct fiscope_op *op)
{
	return op->obj->ep_type == FI_EP_MSG ? 0 : op->addr;
}

static void finish(struct outbox *outbox, struct message *message, int error)
{
	if (error)
		cq_fail(&message->op, error, message->is_mirror_copy);
	if (error && message->is_owed && !message->is_mirror_copy)
		fiscope_warn("link-send-lost", "a send that a link had accepted was not posted: %s",
			     fi_strerror(error));
	if (map_get(&outbox->latest, peer_key(&message->op)) == message)
		map_put(&outbox->latest, peer_key(&message->op), NULL);
	TAILQ_REMOVE(&outbox->messages, message, link);
	outbox->owed -= message->is_owed;
	STORE_RELEASE(outbox->bytes, outbox->bytes - message->size);
	ATOMIC_ADD(messages_in_all, -1);
	heap_free(message);
}

static void post_until(struct outbox *outbox, uint64_t time)
{
	struct message *message;
	ssize_t ret = 0;

	while ((message = TAILQ_FIRST(&outbox->messages)) && message->due <= time) {
		uint64_t start = fiscope_now();

		ret = message->was_reachable && !av_reaches(message->op.obj, message->op.addr) ?
			      -FI_EADDRNOTAVAIL :
			      fiscope_forward(&message->op);
		if (ret == -FI_EAGAIN)
			break;
		outbox->posted_at = fiscope_now();
		if (!ret)
			real_path_posted(&domain_of(outbox->ep)->real_path, &message->op, start,
					 outbox->posted_at);
		finish(outbox, message, (int)-ret);
	}
	STORE(outbox->blocked, ret == -FI_EAGAIN);
}

/* A provider needs to be polled to connect, to free queue space and to finish a send. */
static bool needs_progress(const struct outbox *outbox)
{
	return outbox->blocked ||
	       (LOAD(endpoint_of(outbox->ep)->early_sends) && TAILQ_EMPTY(&outbox->messages));
}

static void make_progress(const struct outbox *outbox)
{
	struct fiscope_obj *counter = endpoint_of(outbox->ep)->counters[COUNTS_SENDS];

	if (outbox->ep->tx.cq)
		fi_cq_read((struct fid_cq *)outbox->ep->tx.cq->fid, NULL, 0);
	else if (counter)
		fi_cntr_read((struct fid_cntr *)counter->fid);
}

/* own is 1 within a call that has passed outbox_enter(), and 0 outside. */
static bool is_free_to_use(const struct domain *domain, uint32_t own)
{
	return domain->thread_safe || LOAD_ACQUIRE(domain->callers) <= own;
}

/*
 * During a call on an endpoint or its CQ, the application must keep its other threads off that
 * endpoint, so posting to it is safe.
 */
static bool may_post(const struct domain *domain, const struct outbox *outbox,
		     const struct fiscope_obj *called)
{
	return is_free_to_use(domain, !!called) || (called && outbox->ep == called) ||
	       (called && outbox->ep->tx.cq == called);
}

/*
 * The caller holds the domain's lock. called is the object of the application's current call, or
 * NULL on steer's thread.
 */
static void post_due(struct domain *domain, const struct fiscope_obj *called, uint64_t time)
{
	uint64_t next = NEVER;
	struct outbox *outbox;

	LIST_FOREACH (outbox, &domain->outboxes, link) {
		uint64_t posted_at = outbox->posted_at;

		if (may_post(domain, outbox, called))
			post_until(outbox, time);
		if (outbox->posted_at != posted_at)
			outbox->grace = called ? GRACE_NS : 0;
		if (!TAILQ_EMPTY(&outbox->messages))
			next = min_u64(next, TAILQ_FIRST(&outbox->messages)->due);
	}
	STORE(domain->next_due, next);
}

static uint64_t retry_time(uint64_t since, uint64_t now)
{
	return now + min_u64(max_u64(elapsed(since, now), SHORTEST_RETRY_NS), LONGEST_RETRY_NS);
}

static uint64_t serve_domain(struct domain *domain, uint64_t now)
{
	uint64_t next = NEVER;
	struct outbox *outbox;

	pthread_mutex_lock(&domain->lock);
	post_due(domain, NULL, now);
	LIST_FOREACH (outbox, &domain->outboxes, link) {
		const struct message *first = TAILQ_FIRST(&outbox->messages);

		if (needs_progress(outbox) && is_free_to_use(domain, 0))
			make_progress(outbox);
		if (first && first->due > now)
			next = min_u64(next, first->due + outbox->grace);
		else if (first || needs_progress(outbox))
			next = min_u64(
				next, retry_time(max_u64(first ? first->due : 0, outbox->posted_at),
						 now));
	}
	pthread_mutex_unlock(&domain->lock);
	return next;
}

static uint64_t serve_domains(uint64_t now)
{
	uint64_t next = NEVER;
	struct domain *domain;

	pthread_mutex_lock(&domains_lock);
	LIST_FOREACH (domain, &domains, link)
		next = min_u64(next, serve_domain(domain, now));
	pthread_mutex_unlock(&domains_lock);
	return next;
}

void outbox_subscribe(struct fiscope_obj *obj)
{
	subscription_start(&domain_of(obj)->calls, NULL);
}

bool outbox_is_subscribed(struct fiscope_obj *obj)
{
	const struct domain *domain = domain_of(obj);

	return domain && subscription_is_on(&domain->calls);
}

static void post_if_due(struct domain *domain, const struct fiscope_obj *called)
{
	uint64_t now = domain->next_due == NEVER ? 0 : fiscope_now();

	if (domain->next_due <= now)
		post_due(domain, called, now);
}

struct domain *outbox_enter(struct fiscope_obj *obj)
{
	struct domain *domain = domain_of(obj);

	if (!domain || !subscription_is_on(&domain->calls))
		return NULL;
	pthread_mutex_lock(&domain->lock);
	ATOMIC_ADD(domain->callers, 1);
	post_if_due(domain, obj);
	pthread_mutex_unlock(&domain->lock);
	return domain;
}

void outbox_leave(struct domain *domain)
{
	if (domain)
		__atomic_sub_fetch(&domain->callers, 1, __ATOMIC_RELEASE);
}

uint64_t outbox_post_due(struct fiscope_obj *obj)
{
	struct domain *domain = domain_of(obj);

	if (!domain || LOAD(domain->next_due) == NEVER)
		return NEVER;
	pthread_mutex_lock(&domain->lock);
	post_if_due(domain, obj);
	pthread_mutex_unlock(&domain->lock);
	return LOAD(domain->next_due);
}

void outbox_polled(const struct fiscope_op *read)
{
	struct domain *domain = domain_of(read->obj);

	if (!domain || LOAD(domain->real_path.cq) != read->obj)
		return;
	pthread_mutex_lock(&domain->lock);
	real_path_polled(&domain->real_path, read);
	pthread_mutex_unlock(&domain->lock);
}

static struct outbox *open_outbox(struct domain *domain, struct fiscope_obj *ep)
{
	struct outbox *outbox = heap_alloc(sizeof(*outbox));

	if (!outbox)
		return NULL;
	for (outbox->ep = ep; outbox->ep->fclass == FISCOPE_CLASS_ALIAS;)
		outbox->ep = outbox->ep->parent;
	TAILQ_INIT(&outbox->messages);
	LIST_INSERT_HEAD(&domain->outboxes, outbox, link);
	ATOMIC_ADD(outbox_count, 1);
	STORE_RELEASE(endpoint_of(ep)->outbox, outbox);
	return outbox;
}

static void insert(struct outbox *outbox, struct message *message)
{
	struct message *before = TAILQ_LAST(&outbox->messages, messages);

	while (before && before->due > message->due)
		before = TAILQ_PREV(before, messages, link);
	if (before)
		TAILQ_INSERT_AFTER(&outbox->messages, before, message, link);
	else
		TAILQ_INSERT_HEAD(&outbox->messages, message, link);
	outbox->owed += message->is_owed;
	OWNER_ADD(outbox->bytes, message->size);
	ATOMIC_ADD(messages_in_all, 1);
}

/* The caller holds the domain's lock. Returns false if the outbox is full. */
static bool add(struct domain *domain, const struct fiscope_op *op, struct post_options options)
{
	struct outbox *outbox = endpoint_of(op->obj)->outbox;
	size_t size = sizeof(struct message) + op_saved_size(op, transfer_injects(op));
	struct message *message;

	if (!outbox && !(outbox = open_outbox(domain, op->obj)))
		return false;
	if ((outbox->bytes >= MAX_BYTES && !options.is_mirror_copy) ||
	    !(message = heap_alloc(size)))
		return false;
	if (map_put(&outbox->latest, peer_key(op), message)) {
		heap_free(message);
		return false;
	}
	*message = (struct message){ .op = *op,
				     .due = options.due,
				     .size = size + (options.completes_early ? op->len : 0),
				     .is_owed = options.completes_early || transfer_injects(op),
				     .is_mirror_copy = options.is_mirror_copy,
				     .was_reachable = av_reaches(op->obj, op->addr) };
	op_save(&message->op, message->buffer, transfer_injects(op));
	insert(outbox, message);
	STORE(domain->next_due, min_u64(domain->next_due, options.due));
	return true;
}

bool outbox_can_take(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	if (traits & (FISCOPE_RECV | FISCOPE_COLLECTIVE) || fiscope_op_flags(op) & FI_TRIGGER)
		return false;
	/*
	 * With FI_ASYNC_IOV the provider keeps using the iovec, and our copy is freed after the
	 * post.
	 */
	if (op->obj->mode & FI_ASYNC_IOV && (op->iov || op->ioc))
		return false;
	return !transfer_injects(op) || transfer_is_in_host_memory(op);
}

bool outbox_is_empty(const struct endpoint *endpoint)
{
	const struct outbox *outbox = LOAD_ACQUIRE(endpoint->outbox);

	return !outbox || !LOAD_ACQUIRE(outbox->bytes);
}

bool outbox_is_blocked(const struct endpoint *endpoint)
{
	return !outbox_is_empty(endpoint) && LOAD(endpoint->outbox->blocked);
}

/* Returns when to post so as to arrive on time and after the peer's last message, or 0 for now. */
static uint64_t due_time(struct domain *domain, const struct fiscope_op *op, uint64_t arrival)
{
	const struct message *latest = NULL;
	bool may_follow = !outbox_is_empty(endpoint_of(op->obj)) &&
			  !(fiscope_op_traits(op->code) & (FISCOPE_RECV | FISCOPE_COLLECTIVE));
	uint64_t due;

	if (!arrival && !may_follow)
		return 0;
	pthread_mutex_lock(&domain->lock);
	if (may_follow)
		latest = map_get(&endpoint_of(op->obj)->outbox->latest, peer_key(op));
	due = max_u64(real_path_post_time(&domain->real_path, op, arrival),
		      latest ? latest->due : 0);
	pthread_mutex_unlock(&domain->lock);
	return due;
}

ssize_t outbox_post(const struct fiscope_op *op, struct post_options options)
{
	static struct timer timer = { .run = serve_domains };
	struct domain *domain = domain_of(op->obj);
	bool added;

	options.due = due_time(domain, op, options.due);
	if (!options.due) {
		ssize_t ret = fiscope_forward(op);

		if (ret != -FI_EAGAIN || !options.is_mirror_copy)
			return ret;
		options.due = fiscope_now();
	}
	if (!outbox_can_take(op))
		return -FI_EAGAIN;
	if (cq_is_reachable(op->obj->tx.cq))
		subscription_start(&cq_of(op->obj->tx.cq)->backlog.reads, op->obj->tx.cq);
	pthread_mutex_lock(&domain->lock);
	added = add(domain, op, options);
	if (added) {
		post_if_due(domain, op->obj);
		options.due += endpoint_of(op->obj)->outbox->grace;
	}
	pthread_mutex_unlock(&domain->lock);
	if (added && !timer_set(&timer, options.due))
		fiscope_warn(
			"steer-no-thread",
			"cannot start a thread: a link's messages go only when their sender calls libfabric");
	return added ? 0 : -FI_EAGAIN;
}

static bool owes_sends(const struct outbox *outbox)
{
	return outbox->owed || LOAD(endpoint_of(outbox->ep)->early_sends);
}

/* The caller holds the domain's lock. */
static void sleep_unlocked(struct domain *domain)
{
	pthread_mutex_unlock(&domain->lock);
	sleep_ns(SHORTEST_RETRY_NS);
	pthread_mutex_lock(&domain->lock);
}

/* The caller holds the domain's lock, which this drops to sleep. The outbox stays in its list. */
static void drain(struct domain *domain, struct outbox *outbox, const struct fiscope_obj *called)
{
	uint64_t start = fiscope_now(), schedule_end = start + DRAIN_SCHEDULE_NS;

	for (uint64_t now = start; owes_sends(outbox); now = fiscope_now()) {
		const struct message *first = TAILQ_FIRST(&outbox->messages);
		uint64_t due = first ? min_u64(first->due, schedule_end) : 0;

		if (now > max_u64(max_u64(start, due), outbox->posted_at) + DRAIN_TIMEOUT_NS) {
			fiscope_warn(
				"link-send-unfinished",
				"gave up waiting for sends that a link had accepted; they may be lost");
			return;
		}
		if (may_post(domain, outbox, called)) {
			post_until(outbox, now < schedule_end ? now : NEVER);
			make_progress(outbox);
			cq_collect(outbox->ep->tx.cq);
		}
		outbox->drainers++;
		sleep_unlocked(domain);
		outbox->drainers--;
	}
}

static bool is_affected(const struct outbox *outbox, const struct fiscope_op *call)
{
	if (call->code != FISCOPE_OP_AV_REMOVE)
		return outbox == endpoint_of(call->obj)->outbox;
	for (size_t i = 0; outbox->ep->av == call->obj && call->addrs && i < call->count; i++)
		if (map_get(&outbox->latest, call->addrs[i]))
			return true;
	return false;
}

void outbox_drain(const struct fiscope_op *call)
{
	struct domain *domain = domain_of(call->obj);
	struct outbox *outbox;

	if (!domain)
		return;
	pthread_mutex_lock(&domain->lock);
	LIST_FOREACH (outbox, &domain->outboxes, link)
		if (is_affected(outbox, call))
			drain(domain, outbox, call->obj);
	pthread_mutex_unlock(&domain->lock);
}

void outbox_close(struct fiscope_obj *ep)
{
	struct outbox *outbox = endpoint_of(ep)->outbox;
	struct domain *domain = domain_of(ep);

	if (!outbox)
		return;
	pthread_mutex_lock(&domain->lock);
	drain(domain, outbox, outbox->ep);
	while (outbox->drainers)
		sleep_unlocked(domain);
	for (struct message *message = TAILQ_FIRST(&outbox->messages), *next; message;
	     message = next) {
		next = TAILQ_NEXT(message, link);
		if (ep == outbox->ep)
			finish(outbox, message, FI_ECANCELED);
		else if (message->op.obj == ep)
			message->op.obj = outbox->ep;
	}
	if (ep == outbox->ep) {
		LIST_REMOVE(outbox, link);
		ATOMIC_ADD(outbox_count, -1);
		endpoint_of(ep)->outbox = NULL;
		map_free(&outbox->latest);
		heap_free(outbox);
	}
	pthread_mutex_unlock(&domain->lock);
}

bool outboxes_are_empty(void)
{
	return !LOAD(messages_in_all);
}

/* exit() may come from a signal handler that interrupted a call, or the holder of a lock. */
static void drain_all(void *finished)
{
	struct timespec deadline = { .tv_sec = time(NULL) + 2 };
	struct domain *domain;
	struct outbox *outbox;

	if (pthread_mutex_timedlock(&domains_lock, &deadline)) {
		STORE_RELEASE(*(bool *)finished, true);
		return;
	}
	LIST_FOREACH (domain, &domains, link) {
		if (LOAD(domain->callers) || pthread_mutex_trylock(&domain->lock))
			continue;
		LIST_FOREACH (outbox, &domain->outboxes, link)
			drain(domain, outbox, NULL);
		pthread_mutex_unlock(&domain->lock);
	}
	pthread_mutex_unlock(&domains_lock);
	STORE_RELEASE(*(bool *)finished, true);
}

/* This drains on a thread of ours, since the exiting thread's own calls would be intercepted. */
void outboxes_stop(void)
{
	static bool finished;

	if (LOAD(outbox_count) && !fiscope_spawn("fiscope-steer", drain_all, &finished))
		while (!LOAD_ACQUIRE(finished))
			sleep_ns(SHORTEST_RETRY_NS);
}

/* The parent posts these messages. The child does not free them, since a call may be using them. */
void outboxes_forked(void)
{
	struct domain *domain;
	struct outbox *outbox;

	pthread_mutex_init(&domains_lock, NULL);
	messages_in_all = 0;
	LIST_FOREACH (domain, &domains, link) {
		pthread_mutex_init(&domain->lock, NULL);
		domain->next_due = NEVER;
		domain->callers = 0;
		LIST_FOREACH (outbox, &domain->outboxes, link) {
			TAILQ_INIT(&outbox->messages);
			outbox->latest = (struct map){ 0 };
			outbox->bytes = outbox->owed = 0;
			outbox->blocked = false;
			outbox->drainers = 0;
			endpoint_of(outbox->ep)->early_sends = 0;
		}
	}
}
