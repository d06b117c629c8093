/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* In these scenarios the mock does to its tables and objects what providers that need hardware do. */

#include <rdma/fi_ext.h>

#include "fabtests/functional/scenario.h"

static void start_with(unsigned int quirks)
{
	start(hints_for(FI_MSG | FI_TAGGED));
	mock->quirks = quirks;
}

static void exchange_both(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		exchange();
		exchange_tagged();
	}
}

static void play(unsigned int quirks)
{
	start_with(quirks);
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	exchange_both();
	finish();
}

SCENARIO(owned_table)
{
	play(MOCK_OWNS_MSG_TABLE);
}

SCENARIO(replaced_data_tables)
{
	play(MOCK_REPLACES_DATA_TABLES);
}

SCENARIO(replaced_queue_table)
{
	play(MOCK_REPLACES_CQ_TABLE);
}

SCENARIO(enabled_by_connecting)
{
	start_with(MOCK_OWNS_MSG_TABLE | MOCK_REPLACES_CQ_TABLE);
	rig.info->ep_attr->type = FI_EP_MSG;
	open_endpoint(&a, 0);
	open_endpoint(&b, 0);
	SHOW(fi_connect(a.ep, NULL, NULL, 0));
	SHOW(fi_accept(b.ep, NULL, 0));
	exchange_both();
	finish();
}

SCENARIO(replaced_tagged_table)
{
	struct fid_ep *original;

	start_with(MOCK_REPLACES_TAGGED_TABLE);
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	exchange_both();
	original = a.ep;
	SHOW(fi_ep_alias(original, &a.ep, FI_TRANSMIT | FI_COMPLETION));
	exchange_both();
	SHOW(fi_close(&a.ep->fid));
	a.ep = original;
	SHOW(fi_control(&a.ep->fid, FI_SETOPSFLAG, &(uint64_t){ FI_TRANSMIT | FI_COMPLETION }));
	exchange_both();
	finish();
}

SCENARIO(stacked_in_domain)
{
	start_with(MOCK_STACKS);
	MUST(fi_close(&rig.av->fid));
	MUST(fi_close(&rig.domain->fid));
	SHOW(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
	MUST(fi_av_open(rig.domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &rig.av, NULL));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	exchange_both();
	finish();
}

SCENARIO(odd_tables)
{
	start_with(MOCK_ODD_TABLES);
	for (struct node *node = &a; node; node = after(node)) {
		open_endpoint(node, 0);
		SHOW(fi_enable(node->ep));
	}
	SHOW(a.ep->atomic == NULL);
	SHOW(a.ep->rma->readv == NULL);
	SHOW(a.ep->msg->size);
	SHOW(fi_barrier2(a.ep, 0, FI_COMPLETION, NULL));
	SHOW(((struct mock_cq_ops *)a.cq->ops)->unknown(a.cq));
	exchange_both();
	finish();
}

SCENARIO(reused_objects)
{
	struct fid_mr *regions[ROUNDS];
	struct fid_ep *sep;

	start_with(MOCK_REUSES_OBJECTS);
	for (int round = 0; round < ROUNDS; round++)
		regions[round] = rig_register(&rig, incoming, LEN);
	SHOW(regions[0] == regions[ROUNDS - 1]);
	SHOW(fi_mr_enable(regions[0]));
	SHOW(fi_mr_key(regions[0]));
	for (int round = 0; round < ROUNDS; round++)
		SHOW(fi_close(&regions[round]->fid));

	MUST(fi_scalable_ep(rig.domain, rig.info, &sep, NULL));
	SHOW(fi_tx_context(sep, 0, NULL, &a.ep, NULL));
	SHOW(fi_rx_context(sep, 0, NULL, &b.ep, NULL));
	SHOW(a.ep == b.ep);
	a.cq = open_queue(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_TAGGED });
	SHOW(fi_ep_bind(a.ep, &a.cq->fid, FI_TRANSMIT));
	SHOW(fi_ep_bind(b.ep, &a.cq->fid, FI_RECV));
	exchange_both();
	SHOW(fi_close(&a.ep->fid));
	SHOW(fi_close(&b.ep->fid));
	a.ep = b.ep = NULL;
	SHOW(fi_close(&sep->fid));
	finish();
}

/* Two entries in one read show whether a hook knows how long an entry is. */
static void read_unstated_format(unsigned int quirks)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_UNSPEC };

	start_with(quirks);
	SHOW(fi_cq_open(rig.domain, &attr, &a.cq, NULL));
	SHOW(attr.format);
	watch(a.cq, FI_CQ_FORMAT_TAGGED);
	open_endpoint(&a, 0);
	node_enable(&a, &rig);
	b = (struct node){ .ep = a.ep, .addr = a.addr };
	exchange_both();
	b.ep = NULL;
	finish();
}

SCENARIO(format_written_back)
{
	read_unstated_format(MOCK_PICKS_FORMAT);
}

SCENARIO(format_kept_private)
{
	read_unstated_format(0);
}

SCENARIO(extensions)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED };
	struct fid_mem_monitor monitor = { .fid.fclass = FI_CLASS_MEM_MONITOR };
	struct fi_peer_transfer_context transfer = { .size = sizeof(transfer) };
	struct fid *exported;
	struct fid_ep *peer;

	start_with(0);
	SHOW(mock->cq_open_ext(rig.domain, &attr, &a.cq));
	watch(a.cq, attr.format);
	for (struct node *node = &a; node; node = after(node)) {
		open_endpoint(node, 0);
		node_enable(node, &rig);
		SHOW(mock->owns(&node->ep->fid) && mock->owns(&node->cq->fid));
	}
	exchange_both();
	SHOW(fi_import_fid(&rig.domain->fid, &monitor.fid, 0));
	SHOW(fi_import_fid(&b.ep->fid, &monitor.fid, 0));
	SHOW(fi_export_fid(&b.cq->fid, 0, &exported, NULL));
	SHOW(fi_close(exported));
	SHOW(fi_endpoint2(rig.domain, rig.info, &peer, FI_PEER_TRANSFER, &transfer));
	SHOW(transfer.ep == peer);
	SHOW(fi_close(&peer->fid));
	finish();
}

SCENARIO(every_class)
{
	struct fid *fids[FISCOPE_CLASS_COUNT];
	struct fid_ep *sep;
	size_t count = 0;

#define NEXT ((void *)&fids[count++])
	start_with(0);
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	MUST(fi_passive_ep(rig.fabric, rig.info, NEXT, NULL));
	MUST(fi_eq_open(rig.fabric, &(struct fi_eq_attr){ 0 }, NEXT, NULL));
	MUST(fi_wait_open(rig.fabric, &(struct fi_wait_attr){ 0 }, NEXT));
	MUST(fi_poll_open(rig.domain, &(struct fi_poll_attr){ 0 }, NEXT));
	MUST(fi_cntr_open(rig.domain, &(struct fi_cntr_attr){ 0 }, NEXT, NULL));
	MUST(fi_mr_reg(rig.domain, incoming, LEN, FI_RECV, 0, 0, 0, NEXT, NULL));
	MUST(fi_stx_context(rig.domain, rig.info->tx_attr, NEXT, NULL));
	MUST(fi_srx_context(rig.domain, rig.info->rx_attr, NEXT, NULL));
	MUST(fi_av_set(rig.av, &(struct fi_av_set_attr){ 0 }, NEXT, NULL));
	MUST(fi_join(a.ep, outgoing, 0, NEXT, NULL));
	MUST(fi_ep_alias(a.ep, NEXT, FI_TRANSMIT));
	MUST(fi_scalable_ep(rig.domain, rig.info, NEXT, NULL));
	sep = (struct fid_ep *)fids[count - 1];
	MUST(fi_tx_context(sep, 0, NULL, NEXT, NULL));
	MUST(fi_rx_context(sep, 0, NULL, NEXT, NULL));
	exchange_both();
	while (count)
		SHOW(fi_close(fids[--count]));
	finish();
}
