/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These scenarios cover calls that take or return other objects: wait, poll, fi_getinfo() and close. */

#include <poll.h>

#include "fabtests/functional/scenario.h"

/* b's queue is not watched: the scenario reads it. */
static void open_waiting_pair(struct fi_cq_attr *attr)
{
	open_endpoint(&a, 0);
	node_enable(&a, &rig);
	MUST(fi_cq_open(rig.domain, attr, &b.cq, &contexts[8]));
	open_endpoint(&b, 0);
	node_enable(&b, &rig);
}

/* Leaves an entry in b's queue, or on its way there. */
static void send_to_waiter(void)
{
	ssize_t ret;

	SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	while ((ret = fi_inject(a.ep, outgoing, LEN, b.addr)) == -FI_EAGAIN) {
		fi_cq_read(b.cq, NULL, 0);
		progress();
	}
	SHOW(ret);
}

static void show_awaited_entry(void)
{
	struct fi_cq_msg_entry entry;
	fi_addr_t source;

	while (fi_cq_readfrom(b.cq, &entry, 1, &source) == -FI_EAGAIN)
		progress();
	SHOW(entry.op_context == &contexts[0]);
	SHOW(entry.len);
	show_incoming();
}

SCENARIO(wait_descriptor)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD };
	struct pollfd descriptor = { .events = POLLIN };
	struct fi_cq_msg_entry entry;
	struct fid *waited;
	ssize_t ret;

	start(hints_for(FI_MSG));
	open_waiting_pair(&attr);
	waited = &b.cq->fid;
	SHOW(fi_control(waited, FI_GETWAIT, &descriptor.fd));
	/* rxd says either, depending on where the time runs out. */
	ret = fi_cq_sread(b.cq, &entry, 1, NULL, 1);
	SHOW(ret == -FI_EAGAIN || ret == -FI_ETIMEDOUT);
	for (int round = 0; round < ROUNDS; round++) {
		send_to_waiter();
		while (!fi_trywait(rig.fabric, &waited, 1) && !poll(&descriptor, 1, 1))
			progress();
		show_awaited_entry();
		send_to_waiter();
		while (fi_cq_sread(b.cq, &entry, 1, NULL, 1) != 1)
			progress();
		SHOW(entry.op_context == &contexts[0]);
	}
	SHOW(fi_cq_signal(b.cq));
	finish();
}

SCENARIO(wait_set)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_SET };
	struct fi_cntr_attr counter_attr = { .wait_obj = FI_WAIT_SET };
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_SET };
	struct fid_cntr *counter;
	struct fid_wait *set;
	struct fid_eq *eq;

	start(hints_for(FI_MSG));
	MUST(fi_wait_open(rig.fabric, &(struct fi_wait_attr){ .wait_obj = FI_WAIT_FD }, &set));
	attr.wait_set = counter_attr.wait_set = eq_attr.wait_set = set;
	MUST(fi_eq_open(rig.fabric, &eq_attr, &eq, NULL));
	MUST(fi_cntr_open(rig.domain, &counter_attr, &counter, NULL));
	open_waiting_pair(&attr);
	for (int round = 0; round < ROUNDS; round++) {
		send_to_waiter();
		while (fi_wait(set, 1) == -FI_ETIMEDOUT)
			progress();
		show_awaited_entry();
	}
	SHOW(fi_cntr_add(counter, 1));
	SHOW(fi_cntr_wait(counter, 1, WAIT_TIMEOUT_MS));
	SHOW(fi_close(&counter->fid));
	SHOW(fi_close(&eq->fid));
	node_close(&b);
	b = (struct node){ 0 };
	SHOW(fi_close(&set->fid));
	finish();
}

SCENARIO(poll_set)
{
	struct fid_poll *set;
	void *ready;

	start(hints_for(FI_MSG));
	open_waiting_pair(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG });
	MUST(fi_poll_open(rig.domain, &(struct fi_poll_attr){ 0 }, &set));
	SHOW(fi_poll_add(set, &b.cq->fid, 0));
	for (int round = 0; round < ROUNDS; round++) {
		send_to_waiter();
		while (!MUST(fi_poll(set, &ready, 1)))
			progress();
		SHOW(ready == &contexts[8]);
		show_awaited_entry();
	}
	SHOW(fi_poll_del(set, &b.cq->fid, 0));
	SHOW(fi_close(&set->fid));
	finish();
}

SCENARIO(getinfo_with_open_objects)
{
	struct fi_info *hints = hints_for(FI_MSG), *info;

	start(hints_for(FI_MSG));
	for (int names_them = 0; names_them < 2; names_them++) {
		if (!SHOW(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &info))) {
			SHOW(info->fabric_attr->fabric == rig.fabric);
			SHOW(info->domain_attr->domain == rig.domain);
			fi_freeinfo(info);
		}
		hints->fabric_attr->fabric = rig.fabric;
		hints->domain_attr->domain = rig.domain;
	}
	fi_freeinfo(hints);
	finish();
}

SCENARIO(busy_close)
{
	start(hints_for(FI_MSG));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++) {
		EXPECT(SHOW(fi_close(&b.cq->fid)) == -FI_EBUSY);
		/* Some real providers take these apart before they find them busy. */
		EXPECT(!mock || SHOW(fi_close(&rig.domain->fid)) == -FI_EBUSY);
		EXPECT(!mock || SHOW(fi_close(&rig.fabric->fid)) == -FI_EBUSY);
		exchange();
	}
	finish();
}

/* From libfabric 2, tcp gives such a domain a subdomain for each endpoint. */
SCENARIO(thread_completion)
{
	struct fi_info *hints = hints_for(FI_MSG);
	struct fid_mr *mr;

	hints->domain_attr->threading = FI_THREAD_COMPLETION;
	start(hints);
	if (mock)
		mock->quirks = MOCK_MULTIPLEXES;
	mr = rig_register(&rig, incoming, sizeof(incoming));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	for (int round = 0; round < ROUNDS; round++)
		exchange();
	SHOW(fi_close(&mr->fid));
	finish();
}

SCENARIO(two_fabrics)
{
	struct node first_a, first_b;
	struct rig first;

	start(hints_for(FI_MSG));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	first = rig, first_a = a, first_b = b;
	exchange();
	start(hints_for(FI_MSG));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	exchange();
	finish();
	rig = first, a = first_a, b = first_b;
	exchange();
	finish();
}

SCENARIO(registrations)
{
	struct iovec iov = { incoming, sizeof(incoming) };
	struct fi_mr_attr attr = { &iov, 1, FI_REMOTE_WRITE, .requested_key = 3 };
	struct fid_mr *mrs[3];

	start(hints_for(FI_RMA));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	MUST(fi_mr_reg(rig.domain, incoming, sizeof(incoming), FI_REMOTE_WRITE, 0, 1, 0, &mrs[0],
		       &contexts[0]));
	MUST(fi_mr_regv(rig.domain, &iov, 1, FI_REMOTE_WRITE, 0, 2, 0, &mrs[1], &contexts[1]));
	attr.context = &contexts[2];
	MUST(fi_mr_regattr(rig.domain, &attr, 0, &mrs[2]));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		struct iovec source = { outgoing, LEN };
		struct fi_rma_iov target = { rig_remote_address(&rig, incoming) + i * LEN, LEN,
					     fi_mr_key(mrs[i]) };
		struct fi_msg_rma msg = { &source, NULL, 1, b.addr, &target, 1, &contexts[3], 1 };

		SHOW(mrs[i]->fid.context == &contexts[i]);
		SHOW_POST(fi_writemsg(a.ep, &msg, FI_COMPLETION | FI_REMOTE_CQ_DATA));
		show_entries(2);
		show_incoming();
		SHOW(fi_close(&mrs[i]->fid));
	}
	finish();
}
