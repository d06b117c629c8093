/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This matches sends to receives. No message identifies its send, but equal messages from one
 * sender arrive in order. So a receive belongs to the oldest send that fits, unless another
 * sender's fits too. Each match is drawn as an arrow. A rival is a send from another sender that
 * fits the same receive.
 */

#include <stdlib.h>

#include "util/timeline/timeline.h"

#define MAX_COMPARED 1024
/* Clock skew may make a message seem to arrive on another host this long before it was sent. */
#define MAX_SKEW_NS NS_PER_S
/* A send may be traced this long after its receive. */
#define MAX_LAG_NS (10 * NS_PER_S)

/* This is a send that is not yet both drawn and matched, or a receive that awaits its send. */
struct message {
	struct waiter waiter;
	struct waiting *queue; /* This is NULL unless the message is in a queue. */
	struct envelope send, receive;
	struct anchor tail, head;
	bool matched;
	bool drawn;
	bool doubtful; /* An earlier receive may have belonged to this send. */
};

static struct message *message_of(struct waiter *waiter)
{
	return waiter ? CONTAINER_OF(waiter, struct message, waiter) : NULL;
}

static uint64_t key_of(const struct envelope *envelope)
{
	return hash_u64(envelope->receiver->number * 2 + envelope->tagged) ^ envelope->tag;
}

static bool may_be_same(const struct address *a, const struct address *b)
{
	if (!a || !b || a->reach == ADDRESS_UNKNOWN || b->reach == ADDRESS_UNKNOWN)
		return true;
	if (a->reach == ADDRESS_WILDCARD || b->reach == ADDRESS_WILDCARD)
		return a->port == b->port;
	return a->hash == b->hash;
}

static bool is_in_time(const struct envelope *send, const struct envelope *receive)
{
	uint64_t skew = send->sender->host == receive->receiver->host ? 0 : MAX_SKEW_NS;

	return send->time <= receive->time + skew;
}

/* A provider may carry as few as four bytes of remote CQ data. */
static bool agree(const struct envelope *send, const struct envelope *receive)
{
	if (send->receiver != receive->receiver || !is_in_time(send, receive))
		return false;
	if ((receive->has_len && send->len != receive->len) ||
	    (receive->has_data && send->has_data && (uint32_t)(send->data ^ receive->data)))
		return false;
	if (receive->sender ? receive->sender != send->sender : receive->from && !send->from)
		return false;
	return may_be_same(send->from, receive->from) && may_be_same(send->to, receive->to);
}

/* Frees a finished send. A matched send stays in recent_pairs while a rival send could appear. */
static void settle(struct timeline *timeline, struct message *send)
{
	if (send->queue || !send->drawn)
		return;
	if (send->matched && send->doubtful) {
		timeline->totals.ambiguous++;
	} else if (send->matched) {
		timeline->totals.skew_ns = max_u64(timeline->totals.skew_ns,
						   elapsed(send->receive.time, send->send.time));
		if (send->tail.process && send->head.process)
			output_arrow(timeline, send->tail, send->head);
	}
	free(send);
}

static void leave_queue(struct message *message)
{
	waiting_remove(message->queue, &message->waiter);
	message->queue = NULL;
}

static void drop(struct waiter *waiter, void *arg)
{
	struct message *message = message_of(waiter);
	struct timeline *timeline = arg;

	leave_queue(message);
	if (message->send.sender) {
		settle(timeline, message);
	} else {
		timeline->totals.unmatched++;
		free(message);
	}
}

static void join_queue(struct timeline *timeline, struct waiting *queue, struct message *message,
		       const struct envelope *envelope)
{
	struct waiter *crowded_out = waiting_add(queue, &message->waiter, key_of(envelope));

	message->queue = queue;
	if (!crowded_out)
		return;
	timeline->totals.forgotten += queue == &timeline->sends;
	drop(crowded_out, timeline);
}

static void expire(struct timeline *timeline, struct waiting *queue)
{
	struct waiter *oldest = TAILQ_FIRST(&queue->all), *next;

	while (oldest && elapsed(message_of(oldest)->receive.time, timeline->now) > MAX_LAG_NS) {
		next = TAILQ_NEXT(oldest, by_age);
		drop(oldest, timeline);
		oldest = next;
	}
}

static bool may_have_rivals(const struct envelope *receive)
{
	return !receive->from && receive->receiver->possible_senders > 1;
}

static bool is_rival(const struct message *other, const struct message *send)
{
	return (other->send.sender != send->send.sender || other->send.from != send->send.from) &&
	       agree(&other->send, &send->receive);
}

static struct message *next_of(const struct message *message)
{
	return message_of(waiting_next(&message->waiter));
}

/* If a receive could belong to another sender, all the sends that fit it become ambiguous. */
static void look_for_waiting_rivals(struct message *send)
{
	struct message *other = next_of(send);

	for (int i = 0; other && !send->doubtful; i++, other = next_of(other))
		send->doubtful = i == MAX_COMPARED || is_rival(other, send);
	other = send->doubtful ? next_of(send) : NULL;
	for (int i = 0; other && i < MAX_COMPARED; i++, other = next_of(other))
		other->doubtful |= agree(&other->send, &send->receive);
}

/* A send is traced when its call returns, and receives may have been matched in the meantime. */
static void challenge_recent_pairs(struct timeline *timeline, struct message *send)
{
	struct message *pair =
		message_of(waiting_last(&timeline->recent_pairs, key_of(&send->send)));

	for (int i = 0; pair && pair->receive.time >= send->send.time && i < MAX_COMPARED; i++) {
		if (is_rival(send, pair))
			pair->doubtful = send->doubtful = true;
		pair = message_of(waiting_previous(&pair->waiter));
	}
}

static void match(struct timeline *timeline, struct message *send, const struct envelope *receive,
		  struct anchor head)
{
	send->matched = true;
	send->receive = *receive;
	send->head = head;
	if (send->queue && may_have_rivals(receive))
		look_for_waiting_rivals(send);
	if (send->queue)
		leave_queue(send);
	if (may_have_rivals(receive))
		join_queue(timeline, &timeline->recent_pairs, send, receive);
}

/*
 * A send is stale if it precedes a gap in the receiver's trace. Its receive may be missing, and it
 * would then be matched to the next send's.
 */
static bool is_stale(const struct envelope *send)
{
	return send->time < send->receiver->complete_since;
}

static struct message *receive_for(struct timeline *timeline, const struct envelope *send)
{
	struct message *other = message_of(waiting_first(&timeline->receives, key_of(send))), *next;

	for (int compared = 0; other && compared < MAX_COMPARED; other = next) {
		next = next_of(other);
		if (agree(send, &other->receive))
			return other;
		/* Receives that no send will ever match must not hide the others. */
		if (compared == MAX_COMPARED / 2 && !is_in_time(send, &other->receive))
			drop(&other->waiter, timeline);
		else
			compared++;
	}
	return NULL;
}

static struct message *send_for(struct timeline *timeline, const struct envelope *receive)
{
	struct message *other = message_of(waiting_first(&timeline->sends, key_of(receive))), *next;

	for (int compared = 0; other && compared < MAX_COMPARED; other = next) {
		next = next_of(other);
		if (is_stale(&other->send))
			drop(&other->waiter, timeline);
		else if (agree(&other->send, receive))
			return other;
		else
			compared++;
	}
	return NULL;
}

struct message *arrows_send(struct timeline *timeline, const struct envelope *envelope)
{
	struct message *send, *receive;

	if (is_stale(envelope))
		return NULL;
	send = must_calloc(1, sizeof(*send));
	send->send = *envelope;
	challenge_recent_pairs(timeline, send);
	receive = receive_for(timeline, envelope);
	if (!receive) {
		join_queue(timeline, &timeline->sends, send, envelope);
		return send;
	}
	match(timeline, send, &receive->receive, receive->head);
	leave_queue(receive);
	free(receive);
	return send;
}

void arrows_send_drawn(struct timeline *timeline, struct message *send, struct anchor anchor,
		       bool failed)
{
	send->tail = anchor;
	send->drawn = true;
	if (failed && send->queue == &timeline->sends)
		leave_queue(send);
	settle(timeline, send);
}

void arrows_receive(struct timeline *timeline, const struct envelope *envelope,
		    struct anchor anchor)
{
	struct message *send, *receive;

	expire(timeline, &timeline->receives);
	expire(timeline, &timeline->recent_pairs);
	send = send_for(timeline, envelope);
	if (send) {
		match(timeline, send, envelope, anchor);
		settle(timeline, send);
		return;
	}
	receive = must_calloc(1, sizeof(*receive));
	receive->receive = *envelope;
	receive->head = anchor;
	join_queue(timeline, &timeline->receives, receive, envelope);
}

void arrows_finish(struct timeline *timeline)
{
	waiting_free(&timeline->sends, drop, timeline);
	waiting_free(&timeline->receives, drop, timeline);
	waiting_free(&timeline->recent_pairs, drop, timeline);
}
