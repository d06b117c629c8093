/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file writes a line for each call and completion to the log of the provider that was hooked. */

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "prov/trace/parts.h"

#include <rdma/providers/fi_log.h>

struct line {
	const struct fiscope_obj *obj;
	enum fi_log_subsys subsystem;
	size_t len;
	char text[512];
};

bool log_is_wanted(const struct fiscope_obj *fabric)
{
	for (enum fi_log_subsys subsystem = 0; subsystem < FI_LOG_SUBSYS_MAX; subsystem++)
		if (fi_log_enabled(fabric->hooked, FI_LOG_TRACE, subsystem))
			return true;
	return false;
}

static PRINTF(2, 3) void add(struct line *line, const char *format, ...)
{
	size_t room = sizeof(line->text) - line->len;
	va_list args;
	int len;

	va_start(args, format);
	len = vsnprintf(line->text + line->len, room, format, args);
	va_end(args);
	if (len > 0)
		line->len += min_u64((size_t)len, room - 1);
}

static bool begin(struct line *line, const struct fiscope_obj *obj, enum fi_log_subsys subsystem)
{
	if (!fi_log_enabled(obj->hooked, FI_LOG_TRACE, subsystem))
		return false;
	line->obj = obj;
	line->subsystem = subsystem;
	line->len = 0;
	add(line, "%s %" PRIu64, fiscope_class_name(obj->fclass), obj->id);
	return true;
}

/* The log's column for a function shows the call that the application made. */
static void end(const struct line *line, const char *call)
{
	int saved_errno = errno;

	fi_log(line->obj->hooked, FI_LOG_TRACE, line->subsystem, call, 0, "%s\n", line->text);
	errno = saved_errno;
}

static enum fi_log_subsys subsystem_of(const struct fiscope_op *op)
{
	if (fiscope_op_is_transfer(op->code))
		return FI_LOG_EP_DATA;
	if (fiscope_op_traits(op->code) & FISCOPE_REGISTERS)
		return FI_LOG_MR;
	switch (op->obj->fclass) {
	case FISCOPE_CLASS_FABRIC:
	case FISCOPE_CLASS_WAIT:
		return FI_LOG_FABRIC;
	case FISCOPE_CLASS_DOMAIN:
	case FISCOPE_CLASS_POLL:
		return FI_LOG_DOMAIN;
	case FISCOPE_CLASS_AV:
	case FISCOPE_CLASS_AV_SET:
		return FI_LOG_AV;
	case FISCOPE_CLASS_CQ:
		return FI_LOG_CQ;
	case FISCOPE_CLASS_EQ:
		return FI_LOG_EQ;
	case FISCOPE_CLASS_MR:
		return FI_LOG_MR;
	case FISCOPE_CLASS_CNTR:
		return FI_LOG_CNTR;
	default:
		return FI_LOG_EP_CTRL;
	}
}

static void add_hex_if_set(struct line *line, const char *name, uint64_t value)
{
	if (value)
		add(line, " %s 0x%" PRIx64, name, value);
}

static void add_error(struct line *line, int error)
{
	add(line, " error %d (%s)", error, fi_strerror(error));
}

static void add_transfer(struct line *line, const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	add(line, " id %" PRIu64 " len %zu", op->id, op->len);
	if (op->addr == FI_ADDR_UNSPEC)
		add(line, " addr any");
	else
		add(line, " addr %" PRIu64, op->addr);
	if (traits & FISCOPE_TAGGED)
		add(line, " tag 0x%" PRIx64, op->tag);
	if (traits & (FISCOPE_READ | FISCOPE_WRITE | FISCOPE_ATOMIC))
		add(line, " remote 0x%" PRIx64 " key 0x%" PRIx64, op->offset, op->key);
	add_hex_if_set(line, "ignore", op->ignore);
	add_hex_if_set(line, "data", op->data);
	add_hex_if_set(line, "flags", fiscope_op_flags(op));
	if (op->label)
		add(line, " label %" PRIu32, op->label);
}

static void add_result(struct line *line, const struct fiscope_op *op)
{
	const struct fiscope_obj *opened = opened_by(op);

	if (op->failed)
		add_error(line, (int)-op->ret);
	else if (opened)
		add(line, " opens %s %" PRIu64, fiscope_class_name(opened->fclass), opened->id);
	else if (op->code == FISCOPE_OP_EQ_READERR && op->ret > 0 && op->eq_error)
		add_error(line, abs(op->eq_error->err));
	else if (op->ret)
		add(line, " returns %zd", op->ret);
}

void log_call(const struct fiscope_op *op)
{
	struct line line;

	if (!begin(&line, op->obj, subsystem_of(op)))
		return;
	if (fiscope_op_is_transfer(op->code))
		add_transfer(&line, op);
	else if (fiscope_op_traits(op->code) & FISCOPE_REGISTERS)
		add(&line, " buf %p len %zu access 0x%" PRIx64, op->buf, op->len, access_of(op));
	else if (is_insertion(op) && first_inserted(op) != FI_ADDR_NOTAVAIL)
		add(&line, " addr %" PRIu64, first_inserted(op));
	add_hex_if_set(&line, "context", (uintptr_t)op->context);
	add_result(&line, op);
	end(&line, fiscope_op_name(op->code));
}

void log_completion(const struct fiscope_completion *completion)
{
	const struct fi_cq_tagged_entry *entry = &completion->entry;
	struct line line;

	if (!begin(&line, completion->read->obj, FI_LOG_CQ))
		return;
	add(&line, completion->match == FISCOPE_MATCH_ABANDONED ? " abandons" : " completes");
	if (completion->code)
		add(&line, " %s id %" PRIu64, fiscope_op_name(completion->code), completion->id);
	if (entry->flags & (FI_RECV | FI_REMOTE_WRITE))
		add(&line, " len %zu", entry->len);
	if (entry->flags & FI_RECV && entry->flags & FI_TAGGED)
		add(&line, " tag 0x%" PRIx64, entry->tag);
	if (entry->flags & FI_REMOTE_CQ_DATA)
		add(&line, " data 0x%" PRIx64, entry->data);
	if (completion->source != FI_ADDR_NOTAVAIL)
		add(&line, " source %" PRIu64, completion->source);
	add_hex_if_set(&line, "flags", entry->flags);
	add_hex_if_set(&line, "context", (uintptr_t)entry->op_context);
	if (completion->error)
		add_error(&line, completion->error);
	end(&line, fiscope_op_name(completion->read->code));
}

void log_refusals(const struct fiscope_obj *ep, unsigned int code, uint64_t count)
{
	struct line line;

	if (!begin(&line, ep, FI_LOG_EP_DATA))
		return;
	add(&line, " refused %" PRIu64 " with FI_EAGAIN", count);
	end(&line, fiscope_op_name(code));
}

void log_event(const struct fiscope_event *event)
{
	struct line line;

	if (event->kind != FISCOPE_EVENT_CONNECTION || !begin(&line, event->obj, FI_LOG_EQ))
		return;
	add(&line, event->value == FI_CONNREQ	? " FI_CONNREQ" :
		   event->value == FI_CONNECTED ? " FI_CONNECTED" :
						  " FI_SHUTDOWN");
	end(&line, fiscope_op_name(FISCOPE_OP_EQ_READ));
}
