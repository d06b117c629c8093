/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=sniff writes a frame for each transmit that is posted and each receive that completes. */

#include <string.h>

#include "prov/sniff/file.h"
#include "prov/sniff/filter.h"
#include "prov/sniff/payload.h"
#include "prov/sniff/queue.h"
#include "prov/sniff/writer.h"
#include "src/capture/pcapng.h"
#include "src/job/settings.h"

enum wanted_direction { WANTS_BOTH, WANTS_TX, WANTS_RX };

/* queue.staged may have these values in place of a length. */
#define STAGED_NO_ROOM UINT64_MAX
#define STAGED_WITHHELD (UINT64_MAX - 1)

static struct fiscope_hook sniff;
static enum wanted_direction wanted;
static size_t snap_len;
static bool filters;
/* This has the traits of each call that makes a tx frame, and 0 for the others. */
static uint16_t transmits[FISCOPE_OP_LIMIT];

ALWAYS_INLINE struct queue *queue_of(struct fiscope_slots *thread)
{
	if (unlikely(!thread->data[sniff.slot]))
		thread->data[sniff.slot] = queue_create();
	return thread->data[sniff.slot];
}

ALWAYS_INLINE void drop(struct queue *queue)
{
	if (queue)
		OWNER_ADD(queue->dropped, 1);
	else
		queues_drop();
}

/* Returns the frame for the caller to publish, or NULL if it was dropped. */
ALWAYS_INLINE struct frame *begin_frame(struct queue *queue, struct frame_header header,
					uint64_t time, size_t captured)
{
	struct frame *frame = likely(queue) ? queue_reserve(queue, captured) : NULL;

	if (unlikely(!frame)) {
		drop(queue);
		return NULL;
	}
	frame->time = time;
	frame->captured = captured;
	frame->header = header;
	return frame;
}

/*
 * The payload is copied before the call, since once that is made, another thread may see it
 * complete and free its buffer.
 */
static NOINLINE void stage_payload(struct queue *queue, const struct fiscope_op *op)
{
	size_t len = payload_is_sent(op) ? min_u64(op->len, snap_len) : 0;
	struct frame *frame = queue_reserve(queue, len);

	if (!frame)
		queue->staged = STAGED_NO_ROOM;
	else
		queue->staged =
			!len || payload_gather(frame->payload, len, op) ? len : STAGED_WITHHELD;
}

/* A transmit's time is taken before it is posted, so that it is never later than its arrival. */
static enum fiscope_verdict post(struct fiscope_op *op)
{
	struct queue *queue;

	if (!transmits[op->code]) {
		if (unlikely(snap_len))
			payload_note_registration(op);
		return FISCOPE_PASS;
	}
	queue = queue_of(op->thread);
	if (unlikely(!queue))
		return FISCOPE_PASS;
	queue->posted_at = op->start ? op->start : fiscope_now();
	if (unlikely(snap_len))
		stage_payload(queue, op);
	return FISCOPE_PASS;
}

ALWAYS_INLINE bool has_peer(const struct fiscope_obj *ep, fi_addr_t addr)
{
	return addr != FI_ADDR_UNSPEC && ep->ep_type != FI_EP_MSG;
}

ALWAYS_INLINE struct frame_header describe_transmit(const struct fiscope_op *op)
{
	unsigned int traits = transmits[op->code];
	struct frame_header header = {
		.version = FRAME_VERSION,
		.direction = PCAPNG_OUT,
		.op = (uint8_t)op->code,
		.flags = FRAME_HAS_LEN,
		.label = op->label,
		.endpoint = (uint32_t)op->obj->id,
		.len = op->len,
	};

	if (has_peer(op->obj, op->addr) && !(traits & FISCOPE_COLLECTIVE)) {
		header.flags |= FRAME_HAS_PEER;
		header.peer = op->addr;
	}
	if (traits & FISCOPE_TAGGED) {
		header.flags |= FRAME_HAS_TAG;
		header.tag = op->tag;
	} else if (traits & (FISCOPE_READ | FISCOPE_WRITE | FISCOPE_ATOMIC)) {
		header.flags |= FRAME_HAS_OFFSET;
		header.tag = op->offset;
	}
	if (traits & FISCOPE_DATA || (traits & FISCOPE_FLAGS && op->flags & FI_REMOTE_CQ_DATA)) {
		header.flags |= FRAME_HAS_DATA;
		header.data = op->data;
	}
	return header;
}

static NOINLINE void add_transmit(struct fiscope_op *op)
{
	struct queue *queue = queue_of(op->thread);
	uint64_t time = 0, staged = 0;
	struct frame_header header;
	struct frame *frame;

	if (likely(queue)) {
		time = queue->posted_at;
		staged = queue->staged;
		queue->posted_at = 0;
	}
	if (op->failed)
		return;
	/* A hook nearer the application consumed the call before we saw it. */
	if (unlikely(!time)) {
		time = fiscope_op_end(op);
		staged = snap_len && op->len && payload_is_sent(op) ? STAGED_WITHHELD : 0;
	}
	header = describe_transmit(op);
	if (unlikely(filters) && !filter_passes(header, op->obj, time))
		return;
	if (unlikely(staged == STAGED_WITHHELD)) {
		header.flags |= FRAME_WITHHELD;
		staged = 0;
	}
	if (unlikely(staged == STAGED_NO_ROOM))
		drop(queue);
	else if ((frame = begin_frame(queue, header, time, staged)))
		queue_publish(queue, frame);
}

static void done(struct fiscope_op *op)
{
	if (transmits[op->code])
		add_transmit(op);
}

ALWAYS_INLINE bool is_arrival(const struct fiscope_completion *completion)
{
	uint64_t flags = completion->entry.flags;

	if (completion->match == FISCOPE_MATCH_REMOTE)
		return true;
	if (completion->code ? !(fiscope_op_traits(completion->code) & FISCOPE_RECV) :
			       !(flags & FI_RECV))
		return false;
	if (unlikely(completion->error))
		return completion->error != FI_ECANCELED && completion->error != FI_ENOMSG;
	return completion->match != FISCOPE_MATCH_ABANDONED && flags != FI_MULTI_RECV &&
	       !(completion->flight_flags & FISCOPE_FLIGHT_PROBE);
}

/* Infers the operation from an entry's flags, when no transfer was matched. */
static enum fiscope_op_code code_of(uint64_t flags)
{
	if (flags & (FI_REMOTE_READ | FI_REMOTE_WRITE))
		return flags & FI_ATOMIC       ? FISCOPE_OP_ATOMIC :
		       flags & FI_REMOTE_WRITE ? FISCOPE_OP_WRITE :
						 FISCOPE_OP_READ;
	return flags & FI_TAGGED ? FISCOPE_OP_TRECV : FISCOPE_OP_RECV;
}

/* The CQ's format decides how much is known; an error entry has every field. */
ALWAYS_INLINE struct frame_header describe_arrival(const struct fiscope_completion *completion)
{
	const struct fi_cq_tagged_entry *entry = &completion->entry;
	enum fi_cq_format format =
		completion->error ? FI_CQ_FORMAT_TAGGED : completion->read->obj->cq_format;
	bool remote = entry->flags & (FI_REMOTE_READ | FI_REMOTE_WRITE);
	const struct fiscope_obj *ep = completion->ep;
	struct frame_header header = {
		.version = FRAME_VERSION,
		.direction = PCAPNG_IN,
		.op = (uint8_t)(completion->code && !remote ? completion->code :
							      code_of(entry->flags)),
		.flags = (remote ? FRAME_REMOTE : 0) |
			 (format >= FI_CQ_FORMAT_MSG ? FRAME_HAS_LEN : 0),
		.label = completion->label,
		.endpoint = ep ? (uint32_t)ep->id : 0,
		.error = (uint32_t)completion->error,
		.len = entry->len,
	};

	if (completion->source != FI_ADDR_NOTAVAIL && (!ep || ep->ep_type != FI_EP_MSG)) {
		header.flags |= FRAME_HAS_PEER;
		header.peer = completion->source;
	} else if (completion->match == FISCOPE_MATCH_EXACT && ep && ep->caps & FI_DIRECTED_RECV &&
		   has_peer(ep, completion->addr)) {
		header.flags |= FRAME_HAS_PEER;
		header.peer = completion->addr;
	}
	if (format >= FI_CQ_FORMAT_TAGGED && entry->flags & FI_TAGGED) {
		header.flags |= FRAME_HAS_TAG;
		header.tag = entry->tag;
	}
	if (format >= FI_CQ_FORMAT_DATA && entry->flags & FI_REMOTE_CQ_DATA) {
		header.flags |= FRAME_HAS_DATA;
		header.data = entry->data;
	}
	return header;
}

static NOINLINE void add_arrival(const struct fiscope_completion *completion)
{
	struct frame_header header = describe_arrival(completion);
	uint64_t time = fiscope_op_end(completion->read);
	size_t captured = min_u64(header.len, snap_len);
	const void *payload = NULL;
	struct frame *frame;
	struct queue *queue;

	if (unlikely(filters) && !filter_passes(header, completion->read->obj, time))
		return;
	if (unlikely(captured) && !(header.flags & FRAME_REMOTE))
		payload = payload_received(completion, captured);
	if (unlikely(captured) && !payload) {
		header.flags |= FRAME_WITHHELD;
		captured = 0;
	}
	queue = queue_of(completion->read->thread);
	frame = begin_frame(queue, header, time, captured);
	if (unlikely(!frame))
		return;
	if (payload)
		memcpy(frame->payload, payload, captured);
	queue_publish(queue, frame);
}

static void complete(const struct fiscope_completion *completion)
{
	if (is_arrival(completion))
		add_arrival(completion);
}

static unsigned int wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code)
{
	if (transmits[code] || (snap_len && code == FISCOPE_OP_MR_REGATTR))
		return FISCOPE_WANT_CALLS;
	if (wanted == WANTS_TX)
		return 0;
	if (code == FISCOPE_OP_CQ_READ)
		return FISCOPE_WANT_COMPLETIONS;
	/* A receive's post is needed only to learn where its payload will be. */
	return snap_len && fiscope_op_is_transfer(code) && fiscope_op_traits(code) & FISCOPE_RECV ?
		       FISCOPE_WANT_CALLS :
		       0;
}

static int start(void)
{
	const char *terms = setting_text(SETTING_SNIFF_FILTER);

	wanted = (enum wanted_direction)setting_value(SETTING_SNIFF_DIRECTION);
	snap_len = setting_value(SETTING_SNIFF_SNAPLEN);
	filters = terms;
	if ((terms && filter_start(terms)) || file_configure(snap_len, terms))
		return -1;
	for (unsigned int code = 1; wanted != WANTS_RX && code < FISCOPE_OP_TRANSFER_END; code++)
		if (!(fiscope_op_traits(code) & FISCOPE_RECV))
			transmits[code] = (uint16_t)fiscope_op_traits(code);
	queues_configure(setting_value(SETTING_SNIFF_BUFFER), snap_len);
	writer_start();
	return 0;
}

static struct fiscope_hook sniff = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "sniff",
	.start = start,
	.stop = writer_stop,
	.forked = writer_forked,
	.tick = writer_tick,
	.idle = writer_idle,
	.post = post,
	.done = done,
	.complete = complete,
	.wants = wants,
};

FISCOPE_HOOK(sniff)
