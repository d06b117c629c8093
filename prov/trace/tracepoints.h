/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This is the LTTng provider, which lttng-ust's headers include many times. See fiscope-trace(7). */

#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER fiscope
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "prov/trace/tracepoints.h"

#if !defined(PROV_TRACE_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROV_TRACE_TRACEPOINTS_H

#include <lttng/tracepoint.h>

#include "prov/trace/fields.h"

/* clang-format off */
ENUMERATION(op, VALUE("none", FISCOPE_OP_NONE) FISCOPE_TRANSFERS(OP_VALUE) FISCOPE_CALLS(OP_VALUE))

ENUMERATION(fid_class,
	VALUE("fabric", FISCOPE_CLASS_FABRIC)
	VALUE("domain", FISCOPE_CLASS_DOMAIN)
	VALUE("ep", FISCOPE_CLASS_EP)
	VALUE("pep", FISCOPE_CLASS_PEP)
	VALUE("sep", FISCOPE_CLASS_SEP)
	VALUE("tx_ctx", FISCOPE_CLASS_TX_CTX)
	VALUE("rx_ctx", FISCOPE_CLASS_RX_CTX)
	VALUE("stx_ctx", FISCOPE_CLASS_STX_CTX)
	VALUE("srx_ctx", FISCOPE_CLASS_SRX_CTX)
	VALUE("alias", FISCOPE_CLASS_ALIAS)
	VALUE("cq", FISCOPE_CLASS_CQ)
	VALUE("eq", FISCOPE_CLASS_EQ)
	VALUE("av", FISCOPE_CLASS_AV)
	VALUE("mr", FISCOPE_CLASS_MR)
	VALUE("cntr", FISCOPE_CLASS_CNTR)
	VALUE("wait", FISCOPE_CLASS_WAIT)
	VALUE("poll", FISCOPE_CLASS_POLL)
	VALUE("mc", FISCOPE_CLASS_MC)
	VALUE("av_set", FISCOPE_CLASS_AV_SET))

ENUMERATION(match,
	VALUE("exact", FISCOPE_MATCH_EXACT)
	VALUE("ambiguous", FISCOPE_MATCH_AMBIGUOUS)
	VALUE("none", FISCOPE_MATCH_NONE)
	VALUE("remote", FISCOPE_MATCH_REMOTE))

ENUMERATION(cq_format,
	VALUE("none", FI_CQ_FORMAT_UNSPEC)
	VALUE("context", FI_CQ_FORMAT_CONTEXT)
	VALUE("msg", FI_CQ_FORMAT_MSG)
	VALUE("data", FI_CQ_FORMAT_DATA)
	VALUE("tagged", FI_CQ_FORMAT_TAGGED))

ENUMERATION(ep_type,
	VALUE("none", FI_EP_UNSPEC)
	VALUE("msg", FI_EP_MSG)
	VALUE("dgram", FI_EP_DGRAM)
	VALUE("rdm", FI_EP_RDM))

ENUMERATION(connection,
	VALUE("connreq", FI_CONNREQ)
	VALUE("connected", FI_CONNECTED)
	VALUE("shutdown", FI_SHUTDOWN))

ENUMERATION(outcome,
	VALUE("installed", FISCOPE_RULE_INSTALLED)
	VALUE("changed", FISCOPE_RULE_CHANGED)
	VALUE("removed", FISCOPE_RULE_REMOVED)
	VALUE("refused", FISCOPE_RULE_REFUSED))

ENUMERATION(mpi,
	VALUE("none", RECORD_MPI_UNKNOWN)
	VALUE("openmpi", RECORD_OPEN_MPI)
	VALUE("mpich", RECORD_MPICH))

/* Transfers */

EVENT(post, ARGS(const struct fiscope_op *, call, uint64_t, entered),
	NUMBER(uint64_t, id, call->id)
	NAMED(op, op, call->code)
	NUMBER(uint64_t, ep, call->obj->id)
	NUMBER(uint32_t, peer, call->peer ? call->peer->id : 0)
	NUMBER(uint64_t, len, call->len)
	HEX(tag, call->tag)
	HEX(ignore, call->ignore)
	HEX(data, call->data)
	HEX(flags, fiscope_op_flags(call))
	HEX(context, (uintptr_t)call->context)
	NUMBER(uint32_t, label, call->label)
	NUMBER(uint8_t, silent, !call->expects_completion)
	NUMBER(uint64_t, entered, entered))

EVENT(complete, ARGS(const struct fiscope_completion *, done, uint32_t, peer),
	NUMBER(uint64_t, id, done->id)
	NAMED(op, op, done->code)
	NUMBER(uint64_t, cq, done->read->obj->id)
	NUMBER(uint32_t, peer, peer)
	NUMBER(uint64_t, len, done->entry.len)
	HEX(tag, done->entry.tag)
	HEX(data, done->entry.data)
	HEX(flags, done->entry.flags)
	HEX(context, (uintptr_t)done->entry.op_context)
	NUMBER(int32_t, err, done->error)
	NAMED(match, match, done->match))

EVENT(abandon, ARGS(const struct fiscope_completion *, done),
	NUMBER(uint64_t, id, done->id)
	NAMED(op, op, done->code)
	NUMBER(uint64_t, ep, done->read->obj->id))

EVENT(refused, ARGS(const struct fiscope_obj *, ep, unsigned int, code, uint64_t, count),
	NAMED(op, op, code)
	NUMBER(uint64_t, ep, ep->id)
	NUMBER(uint64_t, count, count))

/* Errors */

EVENT(error, ARGS(const struct fiscope_op *, call),
	NAMED(op, op, call->code)
	NUMBER(uint64_t, obj, call->obj->id)
	NUMBER(int32_t, err, (int32_t)-call->ret)
	NUMBER(uint32_t, peer, call->peer ? call->peer->id : 0)
	NUMBER(uint64_t, len, call->len)
	HEX(tag, call->tag)
	HEX(context, (uintptr_t)call->context))

EVENT(cq_error, ARGS(const struct fiscope_completion *, done),
	NUMBER(uint64_t, id, done->id)
	NAMED(op, op, done->code)
	NUMBER(uint64_t, cq, done->read->obj->id)
	NUMBER(int32_t, err, done->error)
	NUMBER(int32_t, prov_errno, done->read->cq_error->prov_errno)
	NUMBER(uint64_t, olen, done->read->cq_error->olen))

EVENT(eq_error, ARGS(const struct fiscope_op *, call),
	NUMBER(uint64_t, eq, call->obj->id)
	NUMBER(int32_t, err, abs(call->eq_error->err))
	NUMBER(int32_t, prov_errno, call->eq_error->prov_errno)
	HEX(context, (uintptr_t)call->eq_error->context))

/* Other calls */

EVENT(mr_reg, ARGS(const struct fiscope_op *, call, uint64_t, mr, uint64_t, entered),
	NAMED(op, op, call->code)
	NUMBER(uint64_t, mr, mr)
	HEX(buf, (uintptr_t)call->buf)
	NUMBER(uint64_t, len, call->len)
	HEX(access, access_of(call))
	NUMBER(uint64_t, entered, entered))

EVENT(av_insert, ARGS(const struct fiscope_op *, call, uint64_t, entered),
	NAMED(op, op, call->code)
	NUMBER(uint64_t, av, call->obj->id)
	NUMBER(uint64_t, count, (uint64_t)call->ret)
	HEX(fi_addr, first_inserted(call))
	NUMBER(uint64_t, entered, entered))

EVENT(call, CALL_ARGS, CALL_FIELDS)
EVENT(poll, CALL_ARGS, CALL_FIELDS NUMBER(uint8_t, empty, call->empty))

EVENT(connection, ARGS(const struct fiscope_event *, event),
	NUMBER(uint64_t, ep, event->obj->id)
	NAMED(connection, kind, event->value))

EVENT(rule, ARGS(const struct fiscope_event *, event),
	NAMED(outcome, outcome, event->rule.outcome)
	TEXT(name, event->name)
	TEXT(backend, event->rule.backend)
	TEXT(text, event->text)
	NUMBER(uint64_t, elapsed_ns, event->rule.elapsed_ns)
	NUMBER(uint64_t, hits, event->rule.hits)
	NUMBER(uint64_t, bytes, event->rule.bytes))

/* Processes, objects and addresses */

EVENT(process, ARGS(const struct fiscope_job *, job, bool, late),
	NUMBER(int32_t, size, job->size)
	NUMBER(int32_t, local_rank, job->local_rank)
	TEXT(job, job->id)
	TEXT(host, job->host)
	NUMBER(uint8_t, late, late)
	NAMED(mpi, mpi, origin.mpi))

EVENT(open, OBJECT_ARGS, OBJECT_FIELDS)
EVENT(object, OBJECT_ARGS, OBJECT_FIELDS)

EVENT(close, OBJECT_ARGS,
	NUMBER(uint64_t, obj, obj->id)
	NAMED(fid_class, fid_class, obj->fclass))

EVENT(name, ARGS(const struct fiscope_obj *, ep, const struct fiscope_peer *, who, bool, dumped),
	NUMBER(uint64_t, ep, ep->id)
	NUMBER(uint8_t, dumped, dumped)
	ADDRESS_FIELDS)

EVENT(peer, ARGS(const struct fiscope_peer *, who),
	NUMBER(uint32_t, peer, who->id)
	HEX(fi_addr, who->fi_addr)
	ADDRESS_FIELDS)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
