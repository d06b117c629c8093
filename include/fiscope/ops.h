/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FISCOPE_OPS_H
#define FISCOPE_OPS_H

/*
 * This is the table of operations. A row gives the code, the name, the libfabric ops table and
 * slot, the traits, and then the members of struct fiscope_op that hold the call's arguments, in
 * order. The profiler's record files store the codes, so add rows only at the end of a list.
 */

enum fiscope_trait {
	FISCOPE_SEND = 1 << 0,
	FISCOPE_RECV = 1 << 1,
	FISCOPE_READ = 1 << 2,
	FISCOPE_WRITE = 1 << 3,
	FISCOPE_ATOMIC = 1 << 4,
	FISCOPE_COLLECTIVE = 1 << 5,
	FISCOPE_TAGGED = 1 << 6,
	FISCOPE_INJECT = 1 << 7, /* Success writes no completion. */
	FISCOPE_DATA = 1 << 8, /* The call always carries remote CQ data. */
	FISCOPE_FLAGS = 1 << 9, /* The caller's flags replace the endpoint's op_flags. */
	FISCOPE_FETCH = 1 << 10, /* The call is an atomic that returns a result. */
	FISCOPE_POLL = 1 << 11, /* The call reads or waits on a queue, counter or set. */
	FISCOPE_BLOCKS = 1 << 12,
	FISCOPE_OPENS = 1 << 13, /* The call returns a new object through .opened. */
	FISCOPE_REGISTERS = 1 << 14,
};

/* clang-format off */
#define FISCOPE_TRAITS_(a, b, c, d, ...) (FISCOPE_##a | FISCOPE_##b | FISCOPE_##c | FISCOPE_##d)
#define FISCOPE_IS(...) FISCOPE_TRAITS_(__VA_ARGS__, PLAIN, PLAIN, PLAIN, PLAIN)
#define FISCOPE_PLAIN 0

/*
 * The column after the traits is the shape, which says where the call keeps its length, peer and
 * context: in plain arguments (flat), a vector, a count of elements or a message struct.
 */
#define FISCOPE_TRANSFERS(X) \
	X(RECV, "fi_recv", msg, recv, FISCOPE_IS(RECV), flat, rbuf, len, desc, addr, context) \
	X(RECVV, "fi_recvv", msg, recvv, FISCOPE_IS(RECV), iov, iov, descs, count, addr, context) \
	X(RECVMSG, "fi_recvmsg", msg, recvmsg, FISCOPE_IS(RECV, FLAGS), msg, msg, flags) \
	X(SEND, "fi_send", msg, send, FISCOPE_IS(SEND), flat, buf, len, desc, addr, context) \
	X(SENDV, "fi_sendv", msg, sendv, FISCOPE_IS(SEND), iov, iov, descs, count, addr, context) \
	X(SENDMSG, "fi_sendmsg", msg, sendmsg, FISCOPE_IS(SEND, FLAGS), msg, msg, flags) \
	X(INJECT, "fi_inject", msg, inject, FISCOPE_IS(SEND, INJECT), flat, buf, len, addr) \
	X(SENDDATA, "fi_senddata", msg, senddata, FISCOPE_IS(SEND, DATA), flat, \
	  buf, len, desc, data, addr, context) \
	X(INJECTDATA, "fi_injectdata", msg, injectdata, FISCOPE_IS(SEND, INJECT, DATA), flat, \
	  buf, len, data, addr) \
	X(TRECV, "fi_trecv", tagged, recv, FISCOPE_IS(RECV, TAGGED), flat, \
	  rbuf, len, desc, addr, tag, ignore, context) \
	X(TRECVV, "fi_trecvv", tagged, recvv, FISCOPE_IS(RECV, TAGGED), iov, \
	  iov, descs, count, addr, tag, ignore, context) \
	X(TRECVMSG, "fi_trecvmsg", tagged, recvmsg, FISCOPE_IS(RECV, TAGGED, FLAGS), tagged_msg, \
	  tagged_msg, flags) \
	X(TSEND, "fi_tsend", tagged, send, FISCOPE_IS(SEND, TAGGED), flat, \
	  buf, len, desc, addr, tag, context) \
	X(TSENDV, "fi_tsendv", tagged, sendv, FISCOPE_IS(SEND, TAGGED), iov, \
	  iov, descs, count, addr, tag, context) \
	X(TSENDMSG, "fi_tsendmsg", tagged, sendmsg, FISCOPE_IS(SEND, TAGGED, FLAGS), tagged_msg, \
	  tagged_msg, flags) \
	X(TINJECT, "fi_tinject", tagged, inject, FISCOPE_IS(SEND, TAGGED, INJECT), flat, \
	  buf, len, addr, tag) \
	X(TSENDDATA, "fi_tsenddata", tagged, senddata, FISCOPE_IS(SEND, TAGGED, DATA), flat, \
	  buf, len, desc, data, addr, tag, context) \
	X(TINJECTDATA, "fi_tinjectdata", tagged, injectdata, FISCOPE_IS(SEND, TAGGED, INJECT, DATA), \
	  flat, buf, len, data, addr, tag) \
	X(READ, "fi_read", rma, read, FISCOPE_IS(READ), flat, \
	  rbuf, len, desc, addr, offset, key, context) \
	X(READV, "fi_readv", rma, readv, FISCOPE_IS(READ), iov, \
	  iov, descs, count, addr, offset, key, context) \
	X(READMSG, "fi_readmsg", rma, readmsg, FISCOPE_IS(READ, FLAGS), rma_msg, rma_msg, flags) \
	X(WRITE, "fi_write", rma, write, FISCOPE_IS(WRITE), flat, \
	  buf, len, desc, addr, offset, key, context) \
	X(WRITEV, "fi_writev", rma, writev, FISCOPE_IS(WRITE), iov, \
	  iov, descs, count, addr, offset, key, context) \
	X(WRITEMSG, "fi_writemsg", rma, writemsg, FISCOPE_IS(WRITE, FLAGS), rma_msg, rma_msg, flags) \
	X(INJECT_WRITE, "fi_inject_write", rma, inject, FISCOPE_IS(WRITE, INJECT), flat, \
	  buf, len, addr, offset, key) \
	X(WRITEDATA, "fi_writedata", rma, writedata, FISCOPE_IS(WRITE, DATA), flat, \
	  buf, len, desc, data, addr, offset, key, context) \
	X(INJECT_WRITEDATA, "fi_inject_writedata", rma, injectdata, FISCOPE_IS(WRITE, INJECT, DATA), \
	  flat, buf, len, data, addr, offset, key) \
	X(ATOMIC, "fi_atomic", atomic, write, FISCOPE_IS(ATOMIC), elements, \
	  buf, count, desc, addr, offset, key, datatype, reduction, context) \
	X(ATOMICV, "fi_atomicv", atomic, writev, FISCOPE_IS(ATOMIC), ioc, \
	  ioc, descs, count, addr, offset, key, datatype, reduction, context) \
	X(ATOMICMSG, "fi_atomicmsg", atomic, writemsg, FISCOPE_IS(ATOMIC, FLAGS), atomic_msg, \
	  atomic_msg, flags) \
	X(INJECT_ATOMIC, "fi_inject_atomic", atomic, inject, FISCOPE_IS(ATOMIC, INJECT), elements, \
	  buf, count, addr, offset, key, datatype, reduction) \
	X(FETCH_ATOMIC, "fi_fetch_atomic", atomic, readwrite, FISCOPE_IS(ATOMIC, FETCH), elements, \
	  buf, count, desc, result, result_desc, addr, offset, key, datatype, reduction, context) \
	X(FETCH_ATOMICV, "fi_fetch_atomicv", atomic, readwritev, FISCOPE_IS(ATOMIC, FETCH), ioc, \
	  ioc, descs, count, resultv, result_descs, result_count, addr, offset, key, datatype, \
	  reduction, context) \
	X(FETCH_ATOMICMSG, "fi_fetch_atomicmsg", atomic, readwritemsg, \
	  FISCOPE_IS(ATOMIC, FETCH, FLAGS), atomic_msg, \
	  atomic_msg, resultv, result_descs, result_count, flags) \
	X(COMPARE_ATOMIC, "fi_compare_atomic", atomic, compwrite, FISCOPE_IS(ATOMIC, FETCH), \
	  elements, buf, count, desc, compare, compare_desc, result, result_desc, addr, offset, key, \
	  datatype, reduction, context) \
	X(COMPARE_ATOMICV, "fi_compare_atomicv", atomic, compwritev, FISCOPE_IS(ATOMIC, FETCH), ioc, \
	  ioc, descs, count, comparev, compare_descs, compare_count, resultv, result_descs, \
	  result_count, addr, offset, key, datatype, reduction, context) \
	X(COMPARE_ATOMICMSG, "fi_compare_atomicmsg", atomic, compwritemsg, \
	  FISCOPE_IS(ATOMIC, FETCH, FLAGS), atomic_msg, atomic_msg, comparev, compare_descs, \
	  compare_count, resultv, result_descs, result_count, flags) \
	X(BARRIER, "fi_barrier", collective, barrier, FISCOPE_IS(COLLECTIVE), flat, addr, context) \
	X(BARRIER2, "fi_barrier2", collective, barrier2, FISCOPE_IS(COLLECTIVE, FLAGS), flat, \
	  addr, flags, context) \
	X(BROADCAST, "fi_broadcast", collective, broadcast, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  rbuf, count, desc, addr, root, datatype, flags, context) \
	X(ALLTOALL, "fi_alltoall", collective, alltoall, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, datatype, flags, context) \
	X(ALLREDUCE, "fi_allreduce", collective, allreduce, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, datatype, reduction, flags, context) \
	X(ALLGATHER, "fi_allgather", collective, allgather, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, datatype, flags, context) \
	X(REDUCE_SCATTER, "fi_reduce_scatter", collective, reduce_scatter, \
	  FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, datatype, reduction, flags, context) \
	X(REDUCE, "fi_reduce", collective, reduce, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, root, datatype, reduction, flags, context) \
	X(SCATTER, "fi_scatter", collective, scatter, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, root, datatype, flags, context) \
	X(GATHER, "fi_gather", collective, gather, FISCOPE_IS(COLLECTIVE, FLAGS), elements, \
	  buf, count, desc, result, result_desc, addr, root, datatype, flags, context) \
	X(COLLECTIVE_MSG, "fi_collective_msg", collective, msg, FISCOPE_IS(COLLECTIVE, FLAGS), \
	  collective_msg, collective_msg, resultv, result_descs, result_count, flags)

/* The columns after the traits are the return type and the type of the object called. */
#define FISCOPE_CALLS(X) \
	X(CQ_READ, "fi_cq_read", cq, read, FISCOPE_IS(POLL), ssize_t, struct fid_cq, rbuf, count) \
	X(CQ_READFROM, "fi_cq_readfrom", cq, readfrom, FISCOPE_IS(POLL), ssize_t, struct fid_cq, \
	  rbuf, count, addrs) \
	X(CQ_SREAD, "fi_cq_sread", cq, sread, FISCOPE_IS(POLL, BLOCKS), ssize_t, struct fid_cq, \
	  rbuf, count, condition, timeout) \
	X(CQ_SREADFROM, "fi_cq_sreadfrom", cq, sreadfrom, FISCOPE_IS(POLL, BLOCKS), ssize_t, \
	  struct fid_cq, rbuf, count, addrs, condition, timeout) \
	X(CQ_READERR, "fi_cq_readerr", cq, readerr, FISCOPE_IS(POLL), ssize_t, struct fid_cq, \
	  cq_error, flags) \
	X(CQ_SIGNAL, "fi_cq_signal", cq, signal, 0, int, struct fid_cq) \
	X(CNTR_READ, "fi_cntr_read", cntr, read, FISCOPE_IS(POLL), uint64_t, struct fid_cntr) \
	X(CNTR_READERR, "fi_cntr_readerr", cntr, readerr, FISCOPE_IS(POLL), uint64_t, \
	  struct fid_cntr) \
	X(CNTR_WAIT, "fi_cntr_wait", cntr, wait, FISCOPE_IS(POLL, BLOCKS), int, struct fid_cntr, \
	  data, timeout) \
	X(EQ_READ, "fi_eq_read", eq, read, FISCOPE_IS(POLL), ssize_t, struct fid_eq, \
	  event, rbuf, count, flags) \
	X(EQ_SREAD, "fi_eq_sread", eq, sread, FISCOPE_IS(POLL, BLOCKS), ssize_t, struct fid_eq, \
	  event, rbuf, count, timeout, flags) \
	X(EQ_READERR, "fi_eq_readerr", eq, readerr, FISCOPE_IS(POLL), ssize_t, struct fid_eq, \
	  eq_error, flags) \
	X(WAIT, "fi_wait", wait, wait, FISCOPE_IS(POLL, BLOCKS), int, struct fid_wait, timeout) \
	X(POLL, "fi_poll", poll, poll, FISCOPE_IS(POLL), int, struct fid_poll, ops, number) \
	X(POLL_ADD, "fi_poll_add", poll, poll_add, 0, int, struct fid_poll, target, flags) \
	X(POLL_DEL, "fi_poll_del", poll, poll_del, 0, int, struct fid_poll, target, flags) \
	X(TRYWAIT, "fi_trywait", fabric, trywait, FISCOPE_IS(POLL), int, struct fid_fabric, \
	  targets, number) \
	X(MR_REG, "fi_mr_reg", mr, reg, FISCOPE_IS(OPENS, REGISTERS), int, struct fid, \
	  buf, len, access, offset, key, flags, opened_mr, context) \
	X(MR_REGV, "fi_mr_regv", mr, regv, FISCOPE_IS(OPENS, REGISTERS), int, struct fid, \
	  iov, count, access, offset, key, flags, opened_mr, context) \
	X(MR_REGATTR, "fi_mr_regattr", mr, regattr, FISCOPE_IS(OPENS, REGISTERS), int, struct fid, \
	  mr_attr, flags, opened_mr) \
	X(AV_INSERT, "fi_av_insert", av, insert, 0, int, struct fid_av, \
	  buf, count, addrs, flags, context) \
	X(AV_INSERTSVC, "fi_av_insertsvc", av, insertsvc, 0, int, struct fid_av, \
	  name, service, addrs, flags, context) \
	X(AV_INSERTSYM, "fi_av_insertsym", av, insertsym, 0, int, struct fid_av, \
	  name, count, service, service_count, addrs, flags, context) \
	X(AV_REMOVE, "fi_av_remove", av, remove, 0, int, struct fid_av, addrs, count, flags) \
	X(AV_SET, "fi_av_set", av, av_set, FISCOPE_IS(OPENS), int, struct fid_av, \
	  av_set_attr, opened_av_set, context) \
	X(CONNECT, "fi_connect", cm, connect, 0, int, struct fid_ep, address, param, count) \
	X(LISTEN, "fi_listen", cm, listen, 0, int, struct fid_pep) \
	X(ACCEPT, "fi_accept", cm, accept, 0, int, struct fid_ep, param, count) \
	X(REJECT, "fi_reject", cm, reject, 0, int, struct fid_pep, target, param, count) \
	X(SHUTDOWN, "fi_shutdown", cm, shutdown, 0, int, struct fid_ep, flags) \
	X(JOIN, "fi_join", cm, join, FISCOPE_IS(OPENS), int, struct fid_ep, \
	  address, flags, opened_mc, context) \
	X(CANCEL, "fi_cancel", ep, cancel, 0, ssize_t, struct fid, context) \
	X(SETOPT, "fi_setopt", ep, setopt, 0, int, struct fid, command, number, param, count) \
	X(TX_CONTEXT, "fi_tx_context", ep, tx_ctx, FISCOPE_IS(OPENS), int, struct fid_ep, \
	  number, tx_attr, opened_ep, context) \
	X(RX_CONTEXT, "fi_rx_context", ep, rx_ctx, FISCOPE_IS(OPENS), int, struct fid_ep, \
	  number, rx_attr, opened_ep, context) \
	X(DOMAIN, "fi_domain", fabric, domain, FISCOPE_IS(OPENS), int, struct fid_fabric, \
	  info, opened_domain, context) \
	X(DOMAIN2, "fi_domain2", fabric, domain2, FISCOPE_IS(OPENS), int, struct fid_fabric, \
	  info, opened_domain, flags, context) \
	X(PASSIVE_EP, "fi_passive_ep", fabric, passive_ep, FISCOPE_IS(OPENS), int, \
	  struct fid_fabric, info, opened_pep, context) \
	X(EQ_OPEN, "fi_eq_open", fabric, eq_open, FISCOPE_IS(OPENS), int, struct fid_fabric, \
	  eq_attr, opened_eq, context) \
	X(WAIT_OPEN, "fi_wait_open", fabric, wait_open, FISCOPE_IS(OPENS), int, struct fid_fabric, \
	  wait_attr, opened_wait) \
	X(AV_OPEN, "fi_av_open", domain, av_open, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  av_attr, opened_av, context) \
	X(CQ_OPEN, "fi_cq_open", domain, cq_open, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  cq_attr, opened_cq, context) \
	X(ENDPOINT, "fi_endpoint", domain, endpoint, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  info, opened_ep, context) \
	X(ENDPOINT2, "fi_endpoint2", domain, endpoint2, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  info, opened_ep, flags, context) \
	X(SCALABLE_EP, "fi_scalable_ep", domain, scalable_ep, FISCOPE_IS(OPENS), int, \
	  struct fid_domain, info, opened_ep, context) \
	X(CNTR_OPEN, "fi_cntr_open", domain, cntr_open, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  cntr_attr, opened_cntr, context) \
	X(POLL_OPEN, "fi_poll_open", domain, poll_open, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  poll_attr, opened_poll) \
	X(STX_CONTEXT, "fi_stx_context", domain, stx_ctx, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  tx_attr, opened_stx, context) \
	X(SRX_CONTEXT, "fi_srx_context", domain, srx_ctx, FISCOPE_IS(OPENS), int, struct fid_domain, \
	  rx_attr, opened_ep, context) \
	X(QUERY_ATOMIC, "fi_query_atomic", domain, query_atomic, 0, int, struct fid_domain, \
	  datatype, reduction, atomic_attr, flags) \
	X(QUERY_COLLECTIVE, "fi_query_collective", domain, query_collective, 0, int, \
	  struct fid_domain, collective, collective_attr, flags) \
	X(CLOSE, "fi_close", fid, close, 0, int, struct fid) \
	X(BIND, "fi_bind", fid, bind, 0, int, struct fid, target, flags) \
	X(CONTROL, "fi_control", fid, control, 0, int, struct fid, command, arg) \
	X(OPEN_OPS, "fi_open_ops", fid, ops_open, 0, int, struct fid, name, flags, ops, context) \
	X(SET_OPS, "fi_set_ops", fid, ops_set, 0, int, struct fid, name, flags, arg, context)

#define FISCOPE_OP_CODE_(id, ...) FISCOPE_OP_##id,
enum fiscope_op_code {
	FISCOPE_OP_NONE,
	FISCOPE_TRANSFERS(FISCOPE_OP_CODE_)
	FISCOPE_OP_TRANSFER_END,
	FISCOPE_OP_TRANSFER_MAX = 63,
	FISCOPE_CALLS(FISCOPE_OP_CODE_)
	FISCOPE_OP_CALL_END,
	FISCOPE_OP_LIMIT = 192,
};

#define FISCOPE_OP_NAME_(id, name, ...) case FISCOPE_OP_##id: return name;
#define FISCOPE_OP_TRAITS_(id, name, table, slot, traits, ...) case FISCOPE_OP_##id: return traits;

/* Returns a name such as "fi_tsend", or "unknown" for a code from a later release. */
static inline const char *fiscope_op_name(unsigned int code)
{
	switch (code) {
	FISCOPE_TRANSFERS(FISCOPE_OP_NAME_)
	FISCOPE_CALLS(FISCOPE_OP_NAME_)
	default: return "unknown";
	}
}

/* Returns a mask of enum fiscope_trait. */
static inline unsigned int fiscope_op_traits(unsigned int code)
{
	switch (code) {
	FISCOPE_TRANSFERS(FISCOPE_OP_TRAITS_)
	FISCOPE_CALLS(FISCOPE_OP_TRAITS_)
	default: return 0;
	}
}
/* clang-format on */

static inline int fiscope_op_is_transfer(unsigned int code)
{
	return code != FISCOPE_OP_NONE && code <= FISCOPE_OP_TRANSFER_MAX;
}

#endif
