/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_FIELDS_H
#define PROV_TRACE_FIELDS_H

/* tracepoints.h is written with these macros. */

#include <stdlib.h>

#include "prov/trace/parts.h"
#include "src/job/mpi_tags.h"

/*
 * These fields say which process an event is from. Every event has them, since processes share
 * buffers and a user's session may add no context.
 */
struct origin {
	int32_t rank;
	int32_t pid;
	uint32_t mark;
	enum record_mpi mpi; /* Only the process event has this. */
};

extern struct origin origin;

/* clang-format off */
#define ARGS LTTNG_UST_TP_ARGS
#define NUMBER(type, name, value) lttng_ust_field_integer(type, name, value)
#define HEX(name, value) lttng_ust_field_integer_hex(uint64_t, name, value)
#define NAMED(enumeration, name, value) \
	lttng_ust_field_enum(fiscope, enumeration, uint8_t, name, (uint8_t)(value))
#define TEXT(name, value) lttng_ust_field_string(name, (value) ? (value) : "")

#define EVENT(name, args, fields) \
	LTTNG_UST_TRACEPOINT_EVENT(fiscope, name, ARGS(args), LTTNG_UST_TP_FIELDS( \
		NUMBER(int32_t, rank, origin.rank) \
		NUMBER(int32_t, pid, origin.pid) \
		lttng_ust_field_integer_nowrite(uint32_t, mark, origin.mark) \
		fields))

#define ENUMERATION(name, values) \
	LTTNG_UST_TRACEPOINT_ENUM(fiscope, name, LTTNG_UST_TP_ENUM_VALUES(values))
#define VALUE(name, value) lttng_ust_field_enum_value(name, value)
#define OP_VALUE(id, name, ...) VALUE(name, FISCOPE_OP_##id)

#define CALL_ARGS ARGS(const struct fiscope_op *, call, uint64_t, entered)
#define CALL_FIELDS \
	NAMED(op, op, call->code) \
	NUMBER(uint64_t, obj, call->obj->id) \
	NUMBER(int64_t, ret, call->ret) \
	HEX(context, (uintptr_t)call->context) \
	NUMBER(uint64_t, entered, entered)

#define OBJECT_ARGS ARGS(const struct fiscope_obj *, obj)
#define OBJECT_FIELDS \
	NUMBER(uint64_t, obj, obj->id) \
	NAMED(fid_class, fid_class, obj->fclass) \
	NUMBER(uint64_t, parent, obj->parent ? obj->parent->id : 0) \
	HEX(fid, (uintptr_t)obj->fid) \
	TEXT(provider, obj->provider) \
	TEXT(domain, obj->domain) \
	NAMED(ep_type, ep_type, obj->ep_type) \
	HEX(caps, obj->caps) \
	NAMED(cq_format, cq_format, obj->cq_format) \
	NUMBER(uint64_t, len, obj->len)

#define ADDRESS_FIELDS \
	NUMBER(uint32_t, addr_format, who->addr_format) \
	lttng_ust_field_sequence_hex(uint8_t, address, who->address, uint16_t, who->len)
/* clang-format on */

#endif
