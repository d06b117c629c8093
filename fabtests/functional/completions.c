/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These scenarios cover the ways in which a transfer completes, or does not, on real providers. */

#include <rdma/fi_trigger.h>

#include "fabtests/functional/scenario.h"

#define SHORT 8
#define CQ_DATA 0x1234

static void start_pair(uint64_t caps)
{
	start(hints_for(caps));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
}

SCENARIO(messages)
{
	start_pair(FI_MSG | FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		exchange();
		exchange_tagged();
		SHOW_POST(fi_trecv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, 0, ~0ULL,
				   &contexts[0]));
		SHOW_POST(fi_tsenddata(a.ep, outgoing, SHORT, NULL, CQ_DATA, b.addr, 9,
				       &contexts[1]));
		show_entries(2);
		show_incoming();
	}
	finish();
}

SCENARIO(injects)
{
	start_pair(FI_MSG);
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_msg msg = message(outgoing, SHORT, b.addr, &contexts[2]);

		for (size_t i = 0; i < 2; i++)
			SHOW_POST(fi_recv(b.ep, incoming[i], LEN, NULL, FI_ADDR_UNSPEC,
					  &contexts[i]));
		SHOW_POST(fi_inject(a.ep, outgoing, LEN, b.addr));
		SHOW_POST(fi_sendmsg(a.ep, &msg, FI_INJECT | FI_COMPLETION));
		show_entries(3);
		show_incoming();
	}
	finish();
}

static void exchange_twins(void *context)
{
	start_pair(FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		for (uint64_t tag = 0; tag < 2; tag++)
			SHOW_POST(fi_trecv(b.ep, incoming[tag], LEN, NULL, FI_ADDR_UNSPEC, tag, 0,
					   context));
		for (uint64_t tag = 2; tag--;)
			SHOW_POST(fi_tinject(a.ep, outgoing, SHORT * (tag + 1), b.addr, tag));
		show_entries(2);
		show_incoming();
	}
	finish();
}

SCENARIO(duplicate_contexts)
{
	exchange_twins(&contexts[0]);
}

SCENARIO(null_contexts)
{
	exchange_twins(NULL);
}

SCENARIO(selective)
{
	start(hints_for(FI_TAGGED));
	rig.info->tx_attr->op_flags = 0;
	rig.info->rx_attr->op_flags = FI_COMPLETION;
	open_pair(FI_CQ_FORMAT_TAGGED, FI_SELECTIVE_COMPLETION);
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_msg_tagged quiet = tagged_message(outgoing, b.addr, 1, &contexts[4]);
		struct fi_msg_tagged loud = tagged_message(outgoing, b.addr, 2, &contexts[5]);

		for (uint64_t tag = 0; tag < 3; tag++)
			SHOW_POST(fi_trecv(b.ep, incoming[tag], LEN, NULL, FI_ADDR_UNSPEC, tag, 0,
					   &contexts[tag]));
		SHOW_POST(fi_tsend(a.ep, outgoing, LEN, NULL, b.addr, 0, &contexts[3]));
		SHOW_POST(fi_tsendmsg(a.ep, &quiet, 0));
		SHOW_POST(fi_tsendmsg(a.ep, &loud, FI_COMPLETION));
		show_entries(4);
		show_incoming();
	}
	finish();
}

static void set_least_room(struct fid_ep *ep, size_t room)
{
	SHOW(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &room, sizeof(room)));
}

/* Some providers release the buffer with the last message, and some in an entry of its own. */
SCENARIO(multi_receive)
{
	start(hints_for(FI_MSG | FI_MULTI_RECV));
	open_endpoint(&a, 0);
	node_enable(&a, &rig);
	MUST(fi_cq_open(rig.domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_DATA }, &b.cq,
			NULL));
	open_endpoint(&b, 0);
	/* shm 1 takes the option only once enabled, and the others only before. */
	if (strcmp(provider, "shm") != 0 || FI_MAJOR(fi_version()) > 1)
		set_least_room(b.ep, LEN);
	node_enable(&b, &rig);
	set_least_room(b.ep, LEN);
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_msg msg =
			message(incoming, sizeof(incoming), FI_ADDR_UNSPEC, &contexts[0]);
		struct fi_cq_data_entry entry = { 0 };
		size_t sent = 0;

		SHOW_POST(fi_recvmsg(b.ep, &msg, FI_MULTI_RECV | FI_COMPLETION));
		while (!(entry.flags & FI_MULTI_RECV)) {
			if (sent < ARRAY_SIZE(incoming))
				sent += !fi_inject(a.ep, outgoing, LEN, b.addr);
			progress();
			if (fi_cq_read(b.cq, &entry, 1) == 1)
				printf("flags %#" PRIx64 " len %zu\n", entry.flags, entry.len);
		}
		show_incoming();
	}
	finish();
}

/* The first message has arrived by the time that the second is received. */
static void deliver_unexpected(uint64_t tag)
{
	SHOW_POST(fi_tinject(a.ep, outgoing, LEN, b.addr, tag));
	exchange_tagged();
}

static void probe(uint64_t tag, uint64_t flags)
{
	struct fi_msg_tagged msg = tagged_message(incoming[1], FI_ADDR_UNSPEC, tag, &contexts[2]);

	if (flags != FI_CLAIM)
		msg.iov_count = 0;
	SHOW_POST(fi_trecvmsg(b.ep, &msg, flags | FI_COMPLETION));
	show_entries(1);
	show_incoming();
}

SCENARIO(peek_and_claim)
{
	start_pair(FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		probe(1, FI_PEEK);
		deliver_unexpected(1);
		probe(1, FI_PEEK);
		probe(1, FI_PEEK | FI_CLAIM);
		probe(1, FI_CLAIM);
		deliver_unexpected(2);
		probe(2, FI_PEEK | FI_DISCARD);
		deliver_unexpected(3);
		probe(3, FI_PEEK | FI_CLAIM);
		probe(3, FI_CLAIM | FI_DISCARD);
	}
	finish();
}

SCENARIO(cancel)
{
	start_pair(FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(
			fi_trecv(b.ep, incoming[1], LEN, NULL, FI_ADDR_UNSPEC, 1, 0, &contexts[2]));
		SHOW(fi_cancel(&b.ep->fid, &contexts[2]));
		show_entries(1);
		SHOW(fi_cancel(&b.ep->fid, &contexts[3]));
		exchange_tagged();
	}
	finish();
}

SCENARIO(truncation)
{
	start_pair(FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(fi_trecv(b.ep, incoming[0], SHORT, NULL, FI_ADDR_UNSPEC, 1, 0,
				   &contexts[0]));
		SHOW_POST(fi_tinject(a.ep, outgoing, LEN, b.addr, 1));
		show_entries(1);
		show_incoming();
	}
	finish();
}

SCENARIO(close_with_pending)
{
	start_pair(FI_TAGGED);
	for (int round = 0; round < ROUNDS; round++) {
		exchange_tagged();
		SHOW_POST(fi_trecv(b.ep, incoming[1], LEN, NULL, FI_ADDR_UNSPEC, 1, 0,
				   &contexts[2 + round]));
	}
	finish();
}

static void await_count(struct fid_cntr *counter, uint64_t count)
{
	while (fi_cntr_read(counter) < count)
		progress();
	SHOW(fi_cntr_read(counter));
	SHOW(fi_cntr_readerr(counter));
}

SCENARIO(counters)
{
	struct fid_cntr *sent, *received;

	start(hints_for(FI_MSG));
	rig.info->tx_attr->op_flags = rig.info->rx_attr->op_flags = 0;
	sent = open_counter();
	received = open_counter();
	open_endpoint(&a, FI_SELECTIVE_COMPLETION);
	open_endpoint(&b, FI_SELECTIVE_COMPLETION);
	SHOW(fi_ep_bind(a.ep, &sent->fid, FI_SEND));
	SHOW(fi_ep_bind(b.ep, &received->fid, FI_RECV));
	node_enable(&a, &rig);
	node_enable(&b, &rig);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		SHOW_POST(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[1]));
		await_count(received, (uint64_t)round + 1);
		await_count(sent, (uint64_t)round + 1);
		show_incoming();
	}
	SHOW(fi_cntr_set(sent, 10));
	SHOW(fi_cntr_add(sent, 5));
	SHOW(fi_cntr_read(sent));
	SHOW(fi_close(&a.ep->fid));
	SHOW(fi_close(&b.ep->fid));
	a.ep = b.ep = NULL;
	SHOW(fi_close(&sent->fid));
	SHOW(fi_close(&received->fid));
	finish();
}

/* The target's entry has no context, like the receive that it must not be taken for. */
SCENARIO(remote_data)
{
	struct fid_mr *mr;

	start_pair(FI_MSG | FI_RMA);
	mr = rig_register(&rig, incoming[1], LEN);
	for (int round = 0; round < ROUNDS; round++) {
		SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, NULL));
		SHOW_POST(fi_writedata(a.ep, outgoing, LEN, NULL, CQ_DATA, b.addr,
				       rig_remote_address(&rig, incoming[1]), fi_mr_key(mr),
				       &contexts[1]));
		show_entries(2);
		SHOW_POST(fi_inject(a.ep, outgoing, SHORT, b.addr));
		show_entries(1);
		show_incoming();
	}
	SHOW(fi_close(&mr->fid));
	finish();
}

SCENARIO(formats)
{
	for (enum fi_cq_format format = FI_CQ_FORMAT_UNSPEC; format <= FI_CQ_FORMAT_TAGGED;
	     format++) {
		start(hints_for(FI_TAGGED));
		open_pair(format, 0);
		for (int round = 0; round < ROUNDS; round++) {
			SHOW(fi_cq_read(a.cq, NULL, 0));
			exchange_tagged();
		}
		finish();
	}
}

SCENARIO(triggered)
{
	struct fid_cntr *trigger;

	start_pair(FI_MSG | FI_TRIGGER);
	trigger = open_counter();
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_triggered_context2 *context = (void *)&contexts[1];
		struct fi_msg msg = message(outgoing, LEN, b.addr, context);

		context->event_type = FI_TRIGGER_THRESHOLD;
		context->trigger.threshold =
			(struct fi_trigger_threshold){ trigger, (size_t)round + 1 };
		SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		SHOW_POST(fi_sendmsg(a.ep, &msg, FI_TRIGGER | FI_COMPLETION));
		show_entries(0);
		SHOW(fi_cntr_add(trigger, 1));
		show_entries(2);
		show_incoming();
	}
	SHOW(fi_close(&trigger->fid));
	finish();
}

SCENARIO(deferred)
{
	struct fid_cntr *trigger, *done;

	start_pair(FI_MSG | FI_TRIGGER);
	trigger = open_counter();
	done = open_counter();
	for (int round = 0; round < ROUNDS; round++) {
		struct fi_op_cntr count = { done, 1 };
		struct fi_deferred_work counting = { .threshold = (uint64_t)round + 1,
						     .triggering_cntr = trigger,
						     .op_type = FI_OP_CNTR_ADD,
						     .op.cntr = &count };
		struct fi_op_msg send = { a.ep, { 0 }, FI_COMPLETION };
		struct fi_deferred_work sending = counting;

		sending.op_type = FI_OP_SEND;
		sending.op.msg = &send;
		sending.completion_cntr = done;
		send.msg = message(outgoing, LEN, b.addr, &sending.context);
		SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
		SHOW(fi_control(&rig.domain->fid, FI_QUEUE_WORK, &sending));
		SHOW(fi_control(&rig.domain->fid, FI_QUEUE_WORK, &counting));
		show_entries(0);
		SHOW(fi_cntr_add(trigger, 1));
		show_entries(1);
		await_count(done, 2 * ((uint64_t)round + 1));
		SHOW(fi_control(&rig.domain->fid, FI_CANCEL_WORK, &sending));
		show_incoming();
	}
	SHOW(fi_close(&trigger->fid));
	SHOW(fi_close(&done->fid));
	finish();
}
