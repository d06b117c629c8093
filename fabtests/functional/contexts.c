/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These scenarios cover endpoints that derive from others, share their parts or work for a peer. */

#include <rdma/fi_ext.h>

#include "fabtests/functional/scenario.h"

#define CONTEXTS 2
#define CONTEXT_BITS 2

SCENARIO(alias)
{
	uint64_t loud = FI_TRANSMIT | FI_COMPLETION, flags = FI_TRANSMIT;
	struct fid_ep *alias = NULL;

	start(hints_for(FI_TAGGED));
	rig.info->tx_attr->op_flags = 0;
	rig.info->rx_attr->op_flags = FI_COMPLETION;
	open_pair(FI_CQ_FORMAT_TAGGED, FI_SELECTIVE_COMPLETION);
	EXPECT(!fi_ep_alias(a.ep, &alias, loud) && alias);
	SHOW(fi_control(&alias->fid, FI_GETOPSFLAG, &flags));
	SHOW(flags);
	for (int round = 0; round < ROUNDS; round++) {
		for (uint64_t tag = 0; tag < 2; tag++)
			SHOW_POST(fi_trecv(b.ep, incoming[tag], LEN, NULL, FI_ADDR_UNSPEC, tag, 0,
					   &contexts[tag]));
		SHOW_POST(fi_tsend(a.ep, outgoing, LEN, NULL, b.addr, 0, &contexts[2]));
		SHOW_POST(fi_tsend(alias, outgoing, LEN, NULL, b.addr, 1, &contexts[3]));
		show_entries(3);
		show_incoming();
	}
	SHOW(fi_close(&a.ep->fid));
	SHOW(fi_close(&alias->fid));
	SHOW(fi_control(&a.ep->fid, FI_SETOPSFLAG, &loud));
	for (int round = 0; round < ROUNDS; round++)
		exchange_tagged();
	finish();
}

SCENARIO(scalable)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE, .rx_ctx_bits = CONTEXT_BITS };
	struct fi_info *hints = hints_for(FI_MSG | FI_NAMED_RX_CTX);
	struct fid_ep *tx[CONTEXTS], *rx[CONTEXTS];
	struct fid_cq *queues[CONTEXTS];

	hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = CONTEXTS;
	start(hints);
	MUST(fi_close(&rig.av->fid));
	MUST(fi_av_open(rig.domain, &av_attr, &rig.av, NULL));
	MUST(fi_scalable_ep(rig.domain, rig.info, &a.ep, NULL));
	for (int i = 0; i < CONTEXTS; i++) {
		queues[i] = open_queue(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG });
		SHOW(fi_tx_context(a.ep, i, NULL, &tx[i], NULL));
		SHOW(fi_rx_context(a.ep, i, NULL, &rx[i], NULL));
		SHOW(fi_ep_bind(tx[i], &queues[i]->fid, FI_TRANSMIT));
		SHOW(fi_ep_bind(rx[i], &queues[i]->fid, FI_RECV));
	}
	node_enable(&a, &rig);
	for (int i = 0; i < CONTEXTS; i++) {
		SHOW(fi_enable(tx[i]));
		SHOW(fi_enable(rx[i]));
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < CONTEXTS; i++) {
			SHOW_POST(fi_recv(rx[i], incoming[i], LEN, NULL, FI_ADDR_UNSPEC,
					  &contexts[0]));
			SHOW_POST(fi_send(tx[CONTEXTS - 1 - i], outgoing, LEN, NULL,
					  fi_rx_addr(a.addr, i, CONTEXT_BITS), &contexts[1]));
		}
		show_entries(2 * CONTEXTS);
		show_incoming();
	}
	for (int i = 0; i < CONTEXTS; i++) {
		SHOW(fi_close(&tx[i]->fid));
		SHOW(fi_close(&rx[i]->fid));
		close_queue(queues[i]);
	}
	finish();
}

SCENARIO(shared_contexts)
{
	struct fi_info *hints = hints_for(FI_MSG);
	struct fid_stx *stx;
	struct fid_ep *srx;

	hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	start(hints);
	SHOW(fi_stx_context(rig.domain, rig.info->tx_attr, &stx, NULL));
	SHOW(fi_srx_context(rig.domain, rig.info->rx_attr, &srx, NULL));
	for (struct node *node = &a; node; node = after(node)) {
		node->cq = open_queue(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG });
		MUST(fi_endpoint(rig.domain, rig.info, &node->ep, NULL));
		SHOW(fi_ep_bind(node->ep, &stx->fid, 0));
		SHOW(fi_ep_bind(node->ep, &srx->fid, 0));
		SHOW(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
		node_enable(node, &rig);
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < 2; i++)
			SHOW_POST(
				fi_recv(srx, incoming[i], LEN, NULL, FI_ADDR_UNSPEC, &contexts[i]));
		SHOW_POST(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[2]));
		show_entries(2);
		SHOW_POST(fi_send(b.ep, outgoing, LEN, NULL, a.addr, &contexts[2]));
		show_entries(2);
		show_incoming();
	}
	SHOW_POST(fi_recv(srx, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[3]));
	SHOW(fi_cancel(&srx->fid, &contexts[4]));
	SHOW(fi_close(&a.ep->fid));
	SHOW(fi_close(&b.ep->fid));
	a.ep = b.ep = NULL;
	SHOW(fi_close(&srx->fid));
	SHOW(fi_close(&stx->fid));
	finish();
}

static int written;

static ssize_t write_to_owner(struct fid_peer_cq *cq UNUSED, void *context, uint64_t flags,
			      size_t len UNUSED, void *buf UNUSED, uint64_t data UNUSED,
			      uint64_t tag UNUSED, fi_addr_t source UNUSED)
{
	printf("owner: context %d flags %#" PRIx64 "\n", context == &contexts[1], flags);
	written++;
	return 0;
}

SCENARIO(peer_queue)
{
	struct fi_ops_cq_owner ops = { .size = sizeof(ops), .write = write_to_owner };
	struct fid_peer_cq owner = { .fid.fclass = FI_CLASS_PEER_CQ, .owner_ops = &ops };
	struct fi_peer_cq_context context = { sizeof(context), &owner };
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .flags = FI_PEER };

	start(hints_for(FI_MSG));
	SHOW(fi_cq_open(rig.domain, &attr, &a.cq, &context));
	open_endpoint(&a, 0);
	node_enable(&a, &rig);
	open_endpoint(&b, 0);
	node_enable(&b, &rig);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		while (fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[1]) == -FI_EAGAIN) {
			fi_cq_read(a.cq, NULL, 0);
			progress();
		}
		while (written <= round) {
			fi_cq_read(a.cq, NULL, 0);
			progress();
		}
		show_entries(1);
		show_incoming();
	}
	finish();
}

/* Releases differ: some return one object of their own each time, and some return none. */
SCENARIO(peer_receive_context)
{
	struct fid_ep *const unset = (struct fid_ep *)(uintptr_t)sizeof(void *);
	struct fi_rx_attr attr = { .op_flags = FI_PEER };
	struct fid_peer_srx owner = { 0 };
	struct fi_peer_srx_context context = { sizeof(context), &owner };
	struct fid_ep *srx[2] = { unset, unset };

	start(hints_for(FI_MSG));
	for (size_t i = 0; i < ARRAY_SIZE(srx); i++)
		SHOW(fi_srx_context(rig.domain, &attr, &srx[i], &context));
	SHOW(srx[0] == srx[1]);
	SHOW(owner.peer_ops != NULL);
	for (size_t i = 0; i < ARRAY_SIZE(srx); i++)
		if (!SHOW(srx[i] == unset))
			SHOW(fi_close(&srx[i]->fid));
	finish();
}

static void await_join(struct fid_eq *eq, const struct fid_mc *group, const void *context)
{
	struct fi_eq_entry entry;
	uint32_t event;

	while (fi_eq_read(eq, &event, &entry, sizeof(entry), 0) == -FI_EAGAIN)
		progress();
	SHOW(event);
	SHOW(entry.fid == &group->fid);
	SHOW(entry.context == context);
}

SCENARIO(collectives)
{
	struct fi_av_set_attr set_attr = { .count = 1, .stride = 1 };
	uint64_t operands[2] = { 3, 4 }, result[2] = { 0 };
	struct fid_av_set *set;
	struct fid_mc *group;
	struct fid_eq *eq;
	fi_addr_t everyone;

	start(hints_for(FI_MSG | FI_COLLECTIVE));
	SHOW(fi_eq_open(rig.fabric, &(struct fi_eq_attr){ 0 }, &eq, NULL));
	open_endpoint(&a, 0);
	SHOW(fi_ep_bind(a.ep, &eq->fid, 0));
	node_enable(&a, &rig);
	SHOW(fi_av_set(rig.av, &set_attr, &set, NULL));
	SHOW(fi_av_set_addr(set, &everyone));
	SHOW(fi_join_collective(a.ep, everyone, set, 0, &group, &contexts[0]));
	await_join(eq, group, &contexts[0]);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(fi_barrier(a.ep, fi_mc_addr(group), &contexts[1]));
		show_entries(1);
		SHOW_POST(fi_allreduce(a.ep, operands, 2, NULL, result, NULL, fi_mc_addr(group),
				       FI_UINT64, FI_SUM, 0, &contexts[2]));
		show_entries(1);
		SHOW(result[0] + result[1]);
	}
	SHOW(fi_close(&group->fid));
	SHOW(fi_close(&set->fid));
	SHOW(fi_close(&a.ep->fid));
	a.ep = NULL;
	SHOW(fi_close(&eq->fid));
	finish();
}
