/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This makes a slice (a bar on the timeline) of each post and its completions, which may come in
 * either order.
 */

#include <stdlib.h>

#include <fiscope/hook.h>

#include "util/timeline/timeline.h"

/*
 * A post is traced as its call returns, so another thread may trace its completion first. A
 * completion waits this long for its post's event.
 */
#define MAX_LEAD_NS NS_PER_S

struct post {
	struct waiter waiter;
	struct slice slice;
	struct message *message; /* Only a send has a message. */
	uint64_t ep;
	uint64_t flags;
};

struct completion {
	struct waiter waiter;
	struct process *process;
	const struct peer *peer;
	unsigned int code, cq_format;
	bool abandoned;
	bool drawn;
	int error;
	uint64_t id, time, len, tag, data, flags;
};

static uint64_t key_of(const struct process *process, uint64_t id)
{
	return hash_u64(process->number) ^ id;
}

static bool has_trait(unsigned int code, unsigned int trait)
{
	return fiscope_op_traits(code) & trait;
}

static bool is_probe(const struct post *post)
{
	return post->slice.code == FISCOPE_OP_TRECVMSG && post->flags & FI_PEEK &&
	       !(post->flags & FI_DISCARD);
}

static bool is_multi_receive(const struct post *post)
{
	return has_trait(post->slice.code, FISCOPE_RECV) && post->flags & FI_MULTI_RECV &&
	       !has_trait(post->slice.code, FISCOPE_TAGGED);
}

static bool is_receipt(const struct completion *completion)
{
	return has_trait(completion->code, FISCOPE_RECV) && !completion->abandoned;
}

static void draw_and_free(struct timeline *timeline, struct post *post, const char *state)
{
	struct anchor anchor;

	post->slice.state = state;
	post->slice.end = timeline->now;
	anchor = output_slice(timeline, &post->slice);
	if (post->message)
		arrows_send_drawn(timeline, post->message, anchor, post->slice.error);
	free(post);
}

/* A queue's format may lack the tag, but a receive that ignores no bits still determines it. */
static bool learn_tag(struct slice *slice, const struct post *post,
		      const struct completion *completion)
{
	if (completion->cq_format == FI_CQ_FORMAT_TAGGED || completion->tag) {
		slice->tag = completion->tag;
		return true;
	}
	return !post->slice.ignore;
}

static bool took_a_message(const struct post *post, const struct completion *completion)
{
	if (completion->error && completion->error != FI_ETRUNC)
		return false;
	return !is_probe(post) && completion->flags != FI_MULTI_RECV &&
	       !(completion->flags & FI_REMOTE_WRITE);
}

static void received(struct timeline *timeline, const struct post *post,
		     const struct completion *completion)
{
	const struct peer *source = completion->peer ? completion->peer : post->slice.peer;
	struct slice slice = post->slice;
	bool tagged = has_trait(slice.code, FISCOPE_TAGGED);
	bool delivered = took_a_message(post, completion);
	bool knows_tag = !tagged || (delivered && learn_tag(&slice, post, completion));
	/* Only FI_CQ_FORMAT_CONTEXT has no flags, and it has no length either. */
	bool has_len = completion->flags && !(post->flags & FI_DISCARD);
	struct anchor anchor;

	slice.peer = source;
	slice.tag_arrived = knows_tag;
	slice.end = completion->time;
	slice.error = completion->error;
	if (delivered && has_len)
		slice.len = completion->len;
	anchor = output_slice(timeline, &slice);
	if (!delivered)
		return;
	if (!knows_tag) {
		timeline->totals.ambiguous++;
		return;
	}
	/*
	 * The arrival is drawn just before the end, or a viewer's rounding may put it outside the
	 * slice.
	 */
	anchor.time = max_u64(anchor.time, completion->time - 2);
	arrows_receive(timeline,
		       &(struct envelope){
			       .sender = source ? source->owner : NULL,
			       .receiver = slice.process,
			       .from = source && source->address.reach != ADDRESS_UNKNOWN ?
					       &source->address :
					       NULL,
			       .to = process_endpoint_name(slice.process, post->ep),
			       .tagged = tagged,
			       .has_len = has_len && !completion->error,
			       .has_data = completion->flags & FI_REMOTE_CQ_DATA &&
					   (completion->cq_format >= FI_CQ_FORMAT_DATA ||
					    completion->data),
			       .tag = tagged ? slice.tag : 0,
			       .len = completion->len,
			       .data = completion->data,
			       .time = completion->time,
		       },
		       anchor);
}

/* A multi-receive buffer gets a slice for each message, and stays until it is released. */
static void complete(struct timeline *timeline, struct post *post,
		     const struct completion *completion)
{
	if (!is_receipt(completion)) {
		post->slice.error = completion->error;
		waiting_remove(&timeline->posts, &post->waiter);
		draw_and_free(timeline, post, completion->abandoned ? "abandoned" : NULL);
		return;
	}
	if (!completion->drawn)
		received(timeline, post, completion);
	post->slice.start = timeline->now;
	if (is_multi_receive(post) && !(completion->flags & FI_MULTI_RECV) &&
	    completion->error != FI_ECANCELED)
		return;
	waiting_remove(&timeline->posts, &post->waiter);
	free(post);
}

static void drop_post(struct waiter *waiter, void *timeline)
{
	draw_and_free(timeline, CONTAINER_OF(waiter, struct post, waiter), "unfinished");
}

/* Draws a completion whose post came before the trace, was lost, or has not returned yet. */
static void draw_alone(struct timeline *timeline, const struct completion *completion)
{
	struct post post = {
		.slice = { .process = completion->process,
			   .peer = completion->peer,
			   .code = completion->code,
			   .id = completion->id,
			   .start = completion->time,
			   .end = completion->time,
			   .len = completion->len,
			   .tag = completion->tag,
			   .error = completion->error,
			   .ignore = UINT64_MAX,
			   .state = "completion only" },
	};

	if (is_receipt(completion))
		received(timeline, &post, completion);
	else
		output_slice(timeline, &post.slice);
}

static void drop_completion(struct waiter *waiter, void *timeline)
{
	struct completion *completion = CONTAINER_OF(waiter, struct completion, waiter);

	if (!completion->drawn)
		draw_alone(timeline, completion);
	free(completion);
}

static void give_up_on_posts(struct timeline *timeline)
{
	struct waiter *oldest;

	while ((oldest = TAILQ_FIRST(&timeline->completions.all))) {
		if (timeline->completions.count < MAX_WAITING &&
		    elapsed(CONTAINER_OF(oldest, struct completion, waiter)->time, timeline->now) <
			    MAX_LEAD_NS)
			return;
		waiting_remove(&timeline->completions, oldest);
		drop_completion(oldest, timeline);
	}
}

static struct message *sent(struct timeline *timeline, const struct post *post, uint64_t data)
{
	const struct slice *slice = &post->slice;
	bool tagged = has_trait(slice->code, FISCOPE_TAGGED);

	if (!has_trait(slice->code, FISCOPE_SEND) || !slice->peer || !slice->peer->owner)
		return NULL;
	return arrows_send(timeline,
			   &(struct envelope){
				   .sender = slice->process,
				   .receiver = slice->peer->owner,
				   .from = process_endpoint_name(slice->process, post->ep),
				   .to = &slice->peer->address,
				   .tagged = tagged,
				   .has_len = true,
				   .has_data = has_trait(slice->code, FISCOPE_DATA) ||
					       post->flags & FI_REMOTE_CQ_DATA,
				   .tag = tagged ? slice->tag : 0,
				   .len = slice->len,
				   .data = data,
				   .time = slice->start,
			   });
}

static void await_completion(struct timeline *timeline, struct post *post)
{
	uint64_t key = key_of(post->slice.process, post->slice.id);
	struct waiter *crowded_out = waiting_add(&timeline->posts, &post->waiter, key), *early;

	if (crowded_out) {
		timeline->totals.forgotten++;
		waiting_remove(&timeline->posts, crowded_out);
		drop_post(crowded_out, timeline);
	}
	while ((early = waiting_first(&timeline->completions, key)) &&
	       waiting_first(&timeline->posts, key)) {
		struct completion *completion = CONTAINER_OF(early, struct completion, waiter);

		waiting_remove(&timeline->completions, early);
		complete(timeline,
			 CONTAINER_OF(waiting_first(&timeline->posts, key), struct post, waiter),
			 completion);
		free(completion);
	}
}

void transfers_post(struct timeline *timeline, struct process *process, const struct event *event)
{
	struct post *post = must_calloc(1, sizeof(*post));

	post->slice = (struct slice){
		.process = process,
		.peer = map_get(&process->peers, FIELD(event, peer)),
		.code = (unsigned int)FIELD(event, op),
		.id = FIELD(event, id),
		.start = event_call_start(event),
		.len = FIELD(event, len),
		.tag = FIELD(event, tag),
		.label = (uint32_t)FIELD(event, label),
	};
	post->ep = FIELD(event, ep);
	post->slice.ignore = FIELD(event, ignore);
	post->flags = FIELD(event, flags);
	post->message = sent(timeline, post, FIELD(event, data));
	if (FIELD(event, silent))
		draw_and_free(timeline, post, NULL);
	else if (!post->slice.id)
		draw_and_free(timeline, post, "untracked");
	else
		await_completion(timeline, post);
}

void transfers_end(struct timeline *timeline, struct process *process, const struct event *event)
{
	const struct object *cq = map_get(&process->objects, FIELD(event, cq));
	struct completion completion = {
		.process = process,
		.peer = map_get(&process->peers, FIELD(event, peer)),
		.code = (unsigned int)FIELD(event, op),
		.cq_format = cq ? cq->cq_format : FI_CQ_FORMAT_UNSPEC,
		.abandoned = event->kind == EVENT_abandon,
		.error = (int)FIELD(event, err),
		.id = FIELD(event, id),
		.time = event->time,
		.len = FIELD(event, len),
		.tag = FIELD(event, tag),
		.data = FIELD(event, data),
		.flags = FIELD(event, flags),
	}, *kept;
	uint64_t key = key_of(process, completion.id);
	struct waiter *post = waiting_first(&timeline->posts, key);

	give_up_on_posts(timeline);
	if (!completion.id) {
		output_instant(timeline, process, event);
	} else if (post) {
		complete(timeline, CONTAINER_OF(post, struct post, waiter), &completion);
	} else {
		/*
		 * A receive is drawn without waiting for its post, or a later receive would take
		 * its send.
		 */
		completion.drawn = is_receipt(&completion);
		if (completion.drawn)
			draw_alone(timeline, &completion);
		kept = must_calloc(1, sizeof(*kept));
		*kept = completion;
		waiting_add(&timeline->completions, &kept->waiter, key);
	}
}

void transfers_finish(struct timeline *timeline)
{
	waiting_free(&timeline->completions, drop_completion, timeline);
	waiting_free(&timeline->posts, drop_post, timeline);
}
