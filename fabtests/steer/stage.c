/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Usage: scenarios PROVIDER NAME.... Prints the name of each scenario that holds. */

#include "fabtests/steer/stage.h"

#include <sched.h>
#include <unistd.h>

#define PATIENCE_S 60

struct stage stage;

static void open_sender(const struct setup *setup)
{
	struct fi_cq_attr cq_attr = { .format = setup->format ? setup->format : FI_CQ_FORMAT_TAGGED,
				      .wait_obj = setup->wait_obj };
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_wait_attr wait_attr = { .wait_obj = FI_WAIT_FD };
	struct node *node = &stage.actors[SENDER].node;

	if (setup->in_wait_set) {
		MUST(fi_wait_open(stage.rig.fabric, &wait_attr, &stage.wait_set));
		cq_attr.wait_obj = FI_WAIT_SET;
		cq_attr.wait_set = stage.wait_set;
	}
	MUST(fi_cq_open(stage.rig.domain, &cq_attr, &node->cq, &stage));
	MUST(fi_endpoint(stage.rig.domain, stage.rig.info, &node->ep, NULL));
	MUST(fi_ep_bind(node->ep, &node->cq->fid,
			FI_TRANSMIT | FI_RECV | (setup->selective ? FI_SELECTIVE_COMPLETION : 0)));
	if (setup->counted) {
		MUST(fi_cntr_open(stage.rig.domain, &cntr_attr, &stage.counter, NULL));
		MUST(fi_ep_bind(node->ep, &stage.counter->fid, FI_SEND));
	}
	node_enable(node, &stage.rig);
}

void stage_open(const char *provider, const struct setup *setup)
{
	struct fi_info *hints = rig_hints(provider, FI_MSG | FI_TAGGED | FI_RMA);

	memset(&stage, 0, sizeof(stage));
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->cq_data_size = sizeof(uint32_t);
	hints->domain_attr->threading = setup->threaded ? FI_THREAD_SAFE : FI_THREAD_UNSPEC;
	rig_open(&stage.rig, hints);
	MUST(fi_open_ops(&stage.rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&stage.steer,
			 NULL));
	stage.mr = rig_register(&stage.rig, stage.slots, sizeof(stage.slots));
	open_sender(setup);
	for (int role = FIRST; role < ROLES; role++) {
		node_open(&stage.actors[role].node, &stage.rig, FI_CQ_FORMAT_TAGGED, 0);
		EXPECT(ADDR(role) == (fi_addr_t)role);
	}
}

void stage_close(void)
{
	for (int role = 0; role < ROLES; role++) {
		if (EP(role))
			MUST(fi_close(&EP(role)->fid));
		MUST(fi_close(&CQ(role)->fid));
	}
	if (stage.counter)
		MUST(fi_close(&stage.counter->fid));
	if (stage.wait_set)
		MUST(fi_close(&stage.wait_set->fid));
	MUST(fi_close(&stage.mr->fid));
	MUST(stage.steer->clear());
	rig_close(&stage.rig);
}

void add_rules(const char *rules)
{
	char why[512];

	if (stage.steer->add(rules, why, sizeof(why)))
		rig_fail(__FILE__, __LINE__, why, 0);
}

struct fiscope_steer_totals totals_of(const char *rule)
{
	struct fiscope_steer_totals totals;

	MUST(stage.steer->query(rule, &totals));
	return totals;
}

struct slot *new_slot(const char *text)
{
	struct slot *slot = &stage.slots[stage.slots_used++];

	EXPECT(stage.slots_used <= ARRAY_SIZE(stage.slots));
	snprintf(slot->bytes, sizeof(slot->bytes), "%s", text);
	return slot;
}

struct slot *send_to(int role, uint64_t tag, const char *text)
{
	struct slot *slot = new_slot(text);

	RETRY(fi_tsend(EP(SENDER), slot->bytes, SLOT_SIZE, DESC, ADDR(role), tag, slot));
	return slot;
}

struct slot *receive_at(int role, uint64_t tag)
{
	struct slot *slot = new_slot("");

	RETRY(fi_trecv(EP(role), slot->bytes, SLOT_SIZE, DESC, FI_ADDR_UNSPEC, tag, 0, slot));
	return slot;
}

void poll_actor(int role)
{
	struct actor *actor = &stage.actors[role];
	struct fi_cq_err_entry error = { 0 };
	struct event event = { 0 };
	ssize_t ret = fi_cq_read(CQ(role), &event.entry, 1);

	if (ret == -FI_EAGAIN)
		return;
	if (ret == -FI_EAVAIL) {
		EXPECT(fi_cq_readerr(CQ(role), &error, 0) == 1);
		memcpy(&event.entry, &error, sizeof(event.entry));
		event.error = error.err;
	} else {
		EXPECT(ret == 1);
	}
	event.time = rig_now_ns();
	EXPECT(actor->count < MAX_EVENTS);
	actor->events[actor->count++] = event;
}

void poll_all(void)
{
	for (int role = 0; role < ROLES; role++)
		poll_actor(role);
	sched_yield();
}

const struct event *await_event(int role, size_t n)
{
	while (stage.actors[role].count <= n)
		poll_all();
	return &stage.actors[role].events[n];
}

void expect_nothing_more_at(int role)
{
	size_t before = stage.actors[role].count;

	receive_at(role, MARKER_TAG);
	RETRY(fi_tinject(EP(SENDER), "", 0, ADDR(role), MARKER_TAG));
	EXPECT(await_event(role, before)->entry.tag == MARKER_TAG);
	MUST(fi_cancel(&EP(role)->fid, receive_at(role, 7)));
	EXPECT(await_event(role, before + 1)->error == FI_ECANCELED);
	stage.actors[role].count = before;
}

static size_t run_named(const struct scenario *scenario, const char *provider, const char *name)
{
	size_t count = 0;

	for (; scenario->name; scenario++) {
		if (strcmp(scenario->name, name) != 0)
			continue;
		alarm(PATIENCE_S);
		stage_open(provider, &scenario->setup);
		scenario->run();
		stage_close();
		puts(name);
		count++;
	}
	return count;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 2; i < argc; i++)
		EXPECT(run_named(action_scenarios, argv[1], argv[i]) +
		       run_named(contract_scenarios, argv[1], argv[i]));
	return EXIT_SUCCESS;
}
