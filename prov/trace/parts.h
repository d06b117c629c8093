/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_PARTS_H
#define PROV_TRACE_PARTS_H

/* This header declares what the files of the trace hook share. */

#include "prov/trace/subscription.h"

/* The hook keeps this for each endpoint, in its private pointer in obj->slots. */
struct traced_endpoint {
	uint64_t refusals[FISCOPE_OP_TRANSFER_END]; /* refusals.c explains these counters. */
	/*
	 * This is the endpoint's own address, or NULL until known. state.c traces it again for a
	 * recording that starts late.
	 */
	struct fiscope_peer *name;
};

static inline struct traced_endpoint *traced_endpoint_of(const struct fiscope_obj *obj)
{
	return obj->slots.data[subscription.slot];
}

static inline bool is_insertion(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_AV_INSERT || op->code == FISCOPE_OP_AV_INSERTSVC ||
	       op->code == FISCOPE_OP_AV_INSERTSYM;
}

static inline fi_addr_t first_inserted(const struct fiscope_op *op)
{
	return op->addrs && op->ret > 0 ? op->addrs[0] : FI_ADDR_NOTAVAIL;
}

static inline uint64_t access_of(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_MR_REGATTR && op->mr_attr ? op->mr_attr->access : op->access;
}

/* Returns NULL unless the call opened an object that is hooked. */
static inline const struct fiscope_obj *opened_by(const struct fiscope_op *op)
{
	bool opens = fiscope_op_traits(op->code) & FISCOPE_OPENS;

	return opens && !op->ret && op->opened ? fiscope_obj_of(*op->opened) : NULL;
}

/* refusals.c */

void refusals_count(const struct fiscope_op *op);
void refusals_tick(uint64_t now);
void refusals_flush(struct fiscope_obj *ep, void *unused);
void refusals_forget(struct fiscope_obj *ep, void *unused);

/* log.c */

bool log_is_wanted(const struct fiscope_obj *fabric);
void log_call(const struct fiscope_op *op);
void log_completion(const struct fiscope_completion *completion);
void log_refusals(const struct fiscope_obj *ep, unsigned int code, uint64_t count);
void log_event(const struct fiscope_event *event);

/* events.c, or without_lttng.c */

void events_start(void);
void events_tick(uint64_t now);
void events_forked(void);
void events_peer_removed(const struct fiscope_peer *peer);
/* Saves the call's start time in the hook's pointer in op->thread, for events_call(). */
void events_call_begins(struct fiscope_op *op, bool is_traced);
void events_call(const struct fiscope_op *op);
void events_completion(const struct fiscope_completion *completion);
void events_refusals(const struct fiscope_obj *ep, unsigned int code, uint64_t count);
void events_event(const struct fiscope_event *event);
void events_opened(const struct fiscope_obj *obj);
void events_closed(const struct fiscope_obj *obj);

#endif
