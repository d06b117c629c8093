/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* In these scenarios the mock gives entries and failures that real providers give only now and then. */

#include "fabtests/functional/scenario.h"

#define PROVIDER_ERROR 77

static void start_holding(uint64_t caps, enum fi_cq_format format, uint64_t bind_flags)
{
	start(hints_for(caps));
	open_pair(format, bind_flags);
	mock->holds = true;
}

static void complete(struct node *node, void *context, uint64_t flags, size_t len, int error)
{
	mock->complete(node->cq, &(struct fi_cq_err_entry){ .op_context = context,
							    .flags = flags,
							    .len = len,
							    .err = error,
							    .prov_errno = PROVIDER_ERROR });
	show_entries(1);
}

static void answer(unsigned int count, ssize_t ret)
{
	mock->answers = count;
	mock->answer = ret;
}

SCENARIO(refusals)
{
	start(hints_for(FI_MSG));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		answer(2, -FI_EAGAIN);
		while (SHOW(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[0])))
			;
		show_entries(1);
		answer(1, -FI_EMSGSIZE);
		SHOW(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[0]));
	}
	finish();
}

SCENARIO(error_entries)
{
	start_holding(FI_MSG, FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[0]));
		SHOW(fi_inject(a.ep, outgoing, LEN, b.addr));
		complete(&a, NULL, FI_MSG | FI_SEND, 0, FI_EHOSTUNREACH);
		complete(&a, &contexts[1], 0, 0, FI_EIO);
		complete(&a, &contexts[1], FI_MSG | FI_SEND, 0, 0);
		complete(&a, &contexts[0], FI_MSG | FI_SEND, 0, FI_ECONNRESET);
	}
	finish();
}

SCENARIO(cancel_one_duplicate)
{
	start_holding(FI_MSG, FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < 2; i++)
			SHOW(fi_recv(b.ep, incoming[i], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		SHOW(fi_cancel(&b.ep->fid, &contexts[0]));
		complete(&b, &contexts[0], FI_MSG | FI_RECV, 0, FI_ECANCELED);
		SHOW(fi_cancel(&b.ep->fid, &contexts[0]));
		complete(&b, &contexts[0], FI_MSG | FI_RECV, LEN, 0);
	}
	finish();
}

/* The release comes with a message, alone, and with an error. */
SCENARIO(multi_receive_releases)
{
	start(hints_for(FI_MSG | FI_MULTI_RECV));
	rig.info->rx_attr->op_flags = FI_MULTI_RECV;
	open_pair(FI_CQ_FORMAT_TAGGED, FI_SELECTIVE_COMPLETION);
	mock->holds = true;
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < 3; i++) {
			SHOW(fi_recv(b.ep, incoming, sizeof(incoming), NULL, FI_ADDR_UNSPEC,
				     &contexts[i]));
			complete(&b, &contexts[i], FI_MSG | FI_RECV, LEN, 0);
		}
		complete(&b, &contexts[0], FI_MSG | FI_RECV | FI_MULTI_RECV, LEN, 0);
		complete(&b, &contexts[1], FI_MULTI_RECV, 0, 0);
		complete(&b, &contexts[2], FI_MSG | FI_RECV | FI_MULTI_RECV, 0, FI_ETRUNC);
	}
	finish();
}

/* tcp reports a cancellation in this way while a message is still landing in the buffer. */
SCENARIO(multi_receive_outlives_cancel)
{
	start_holding(FI_MSG | FI_MULTI_RECV, FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_msg msg = { .msg_iov = &(struct iovec){ incoming, sizeof(incoming) },
				      .iov_count = 1,
				      .addr = FI_ADDR_UNSPEC,
				      .context = &contexts[0] };

		SHOW(fi_recvmsg(b.ep, &msg, FI_MULTI_RECV));
		complete(&b, &contexts[0], FI_MSG | FI_RECV, 0, FI_ECANCELED);
		complete(&b, &contexts[0], FI_MSG | FI_RECV | FI_MULTI_RECV, LEN, 0);
	}
	finish();
}

/* Entries of this format cannot show a release, so the buffer must not look pending for ever. */
SCENARIO(shared_multi_receive_without_flags)
{
	struct fi_rx_attr attr = { .op_flags = FI_MULTI_RECV };
	struct fid_ep *srx;

	start_holding(FI_MSG | FI_MULTI_RECV, FI_CQ_FORMAT_CONTEXT, 0);
	SHOW(fi_srx_context(rig.domain, &attr, &srx, NULL));
	SHOW(fi_ep_bind(b.ep, &srx->fid, 0));
	for (int round = 0; round < ROUNDS; round++) {
		SHOW(fi_recv(srx, incoming, sizeof(incoming), NULL, FI_ADDR_UNSPEC, &contexts[0]));
		complete(&b, &contexts[0], FI_MSG | FI_RECV | FI_MULTI_RECV, LEN, 0);
	}
	SHOW(fi_close(&srx->fid));
	finish();
}

SCENARIO(remote_data_consumes_a_receive)
{
	start(hints_for(FI_MSG | FI_RMA));
	rig.info->mode |= FI_RX_CQ_DATA;
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	mock->holds = true;
	for (int round = 0; round < ROUNDS; round++) {
		SHOW(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		complete(&b, &contexts[0], FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 0, 0);
	}
	finish();
}

/* Entries without flags cannot tell a send from a receive with its context. */
SCENARIO(one_context_both_ways)
{
	start_holding(FI_MSG, FI_CQ_FORMAT_CONTEXT, 0);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW(fi_recv(a.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		SHOW(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[0]));
		complete(&a, &contexts[0], 0, 0, 0);
		complete(&a, &contexts[0], 0, 0, 0);
	}
	finish();
}

SCENARIO(counters_alone)
{
	struct fid_cntr *counter;

	start(hints_for(FI_MSG));
	counter = open_counter();
	MUST(fi_endpoint(rig.domain, rig.info, &a.ep, NULL));
	SHOW(fi_ep_bind(a.ep, &counter->fid, FI_SEND));
	node_enable(&a, &rig);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW(fi_send(a.ep, outgoing, LEN, NULL, a.addr, &contexts[0]));
		SHOW(fi_cntr_wait(counter, (uint64_t)round + 1, 0));
	}
	SHOW(fi_close(&a.ep->fid));
	a.ep = NULL;
	SHOW(fi_close(&counter->fid));
	finish();
}

/* The mock dies, as a real provider might, if a hook looks up an address that is not there. */
SCENARIO(stale_addresses)
{
	start(hints_for(FI_MSG | FI_DIRECTED_RECV));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		exchange();
		SHOW(fi_av_remove(rig.av, &b.addr, 1, 0));
		SHOW(fi_recv(a.ep, incoming[0], LEN, NULL, b.addr, &contexts[0]));
		SHOW(fi_recv(a.ep, incoming[0], LEN, NULL, b.addr + 1, &contexts[1]));
		show_entries(2);
		SHOW(fi_av_insert(rig.av, &(uint64_t){ (uint64_t)round + 1 }, 1,
				  round ? &b.addr : NULL, 0, NULL));
	}
	finish();
}
