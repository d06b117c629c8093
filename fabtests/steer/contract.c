/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What libfabric promises of completions holds for those that rules make or hold back. */

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "fabtests/steer/stage.h"

#define DELAY_NS (30 * NS_PER_MS)
#define FOR_EVER (-1)
#define GUARD 0x5a
#define THREADS 3
#define SENDS_PER_THREAD 2000

static void expect_entries_of_size(size_t size)
{
	char entries[4 * sizeof(struct fi_cq_tagged_entry)];
	struct slot *slots[2];

	add_rules("rule lose match op=tsend then drop");
	memset(entries, GUARD, sizeof(entries));
	slots[0] = send_to(FIRST, 7, "");
	slots[1] = send_to(FIRST, 7, "");
	EXPECT(fi_cq_read(CQ(SENDER), entries, 3) == 2 && entries[2 * size] == GUARD);
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		struct fi_cq_tagged_entry entry = { .flags = FI_SEND | FI_TAGGED };

		memcpy(&entry, entries + i * size, size);
		EXPECT(entry.op_context == slots[i] && entry.flags == (FI_SEND | FI_TAGGED));
	}
}

static void context_format(void)
{
	expect_entries_of_size(sizeof(struct fi_cq_entry));
}

static void msg_format(void)
{
	expect_entries_of_size(sizeof(struct fi_cq_msg_entry));
}

static void data_format(void)
{
	expect_entries_of_size(sizeof(struct fi_cq_data_entry));
}

static struct slot *send_with(uint64_t tag, uint64_t flags)
{
	struct slot *slot = new_slot("");
	struct iovec iov = { slot->bytes, SLOT_SIZE };
	void *desc = DESC;
	struct fi_msg_tagged msg = { &iov, &desc, 1, ADDR(FIRST), tag, 0, slot, 0 };

	RETRY(fi_tsendmsg(EP(SENDER), &msg, flags));
	return slot;
}

static void selective(void)
{
	struct slot *wanted, *failed;

	add_rules("rule lose match op=tsend tag=7 then drop\n"
		  "rule flaky match op=tsend tag=8 then fail EIO");
	send_with(7, 0);
	wanted = send_with(7, FI_COMPLETION);
	failed = send_with(8, 0);
	EXPECT(await_event(SENDER, 0)->entry.op_context == wanted);
	EXPECT(await_event(SENDER, 1)->entry.op_context == failed);
	EXPECT(await_event(SENDER, 1)->error == FI_EIO);
	expect_nothing_more_at(FIRST);
	EXPECT(stage.actors[SENDER].count == 2);
}

static void counters(void)
{
	uint64_t start;

	add_rules("rule lose match op=tsend tag=1 then drop\n"
		  "rule flaky match op=tsend tag=2 then fail EIO\n"
		  "rule copy match op=tsend tag=3 then mirror 2\n"
		  "rule slow match op=tsend tag=4 then delay 30ms");
	send_to(FIRST, 1, "");
	EXPECT(fi_cntr_read(stage.counter) == 1);
	send_to(FIRST, 2, "");
	EXPECT(fi_cntr_wait(stage.counter, 2, FOR_EVER) == -FI_EAVAIL);
	EXPECT(fi_cntr_readerr(stage.counter) == 1 && fi_cntr_read(stage.counter) == 1);
	send_to(FIRST, 3, "");
	await_event(SENDER, 2);
	EXPECT(fi_cntr_read(stage.counter) == 2);
	start = rig_now_ns();
	send_to(FIRST, 4, "");
	receive_at(FIRST, 4);
	await_event(FIRST, 0);
	MUST(fi_cntr_wait(stage.counter, 3, FOR_EVER));
	EXPECT(rig_now_ns() - start >= DELAY_NS);
	await_event(SENDER, 3);
	MUST(stage.steer->clear());
	usleep(50000);
	EXPECT(fi_cntr_read(stage.counter) == 3 && fi_cntr_readerr(stage.counter) == 1);
}

static void expect_one_blocking(const struct slot *slot)
{
	struct fi_cq_tagged_entry entry;

	EXPECT(fi_cq_sread(CQ(SENDER), &entry, 1, NULL, FOR_EVER) == 1 && entry.op_context == slot);
}

static void *drop_one_later(void *slot)
{
	usleep(30000);
	add_rules("rule lose match op=tsend tag=1 then drop");
	MUST(fi_tsend(EP(SENDER), NULL, 0, NULL, ADDR(FIRST), 1, slot));
	return NULL;
}

static void *signal_later(void *arg)
{
	usleep(30000);
	MUST(fi_cq_signal(CQ(SENDER)));
	return arg;
}

/* Over verbs, rxm crashes in fi_close() if a message has arrived unread, hooked or not. */
static void take_arrivals(void)
{
	expect_nothing_more_at(FIRST);
}

/* The read began with no rule, and ends with an entry that the provider never had. */
static void made_during_read(void)
{
	struct slot *slot = new_slot("");
	pthread_t thread;

	expect_nothing_more_at(FIRST);
	EXPECT(!pthread_create(&thread, NULL, drop_one_later, slot));
	expect_one_blocking(slot);
	pthread_join(thread, NULL);
}

static void sread(void)
{
	struct fi_cq_tagged_entry entry;
	pthread_t thread;
	uint64_t start;

	made_during_read();
	add_rules("rule slow match op=tsend tag=2 then delay 30ms\n"
		  "rule stuck match op=tsend tag=3 then delay 1h, drop");
	start = rig_now_ns();
	expect_one_blocking(send_to(FIRST, 2, ""));
	EXPECT(rig_now_ns() - start >= DELAY_NS);

	send_to(FIRST, 3, "");
	start = rig_now_ns();
	EXPECT(fi_cq_sread(CQ(SENDER), &entry, 1, NULL, 30) == -FI_EAGAIN);
	EXPECT(rig_now_ns() - start >= DELAY_NS - NS_PER_MS);
	EXPECT(!pthread_create(&thread, NULL, signal_later, NULL));
	EXPECT(fi_cq_sread(CQ(SENDER), &entry, 1, NULL, FOR_EVER) < 0);
	pthread_join(thread, NULL);
	take_arrivals();
}

static void *hold_one_then_signal(void *slot)
{
	usleep(30000);
	add_rules("rule stuck match op=tsend tag=1 then delay 1h");
	MUST(fi_tsend(EP(SENDER), NULL, 0, NULL, ADDR(FIRST), 1, slot));
	return signal_later(NULL);
}

/* The read began with no rule, and the provider ends it with an entry that must be held back. */
static void held_during_read(void)
{
	struct fi_cq_tagged_entry entry;
	pthread_t thread;

	expect_nothing_more_at(FIRST);
	EXPECT(!pthread_create(&thread, NULL, hold_one_then_signal, new_slot("")));
	EXPECT(fi_cq_sread(CQ(SENDER), &entry, 1, NULL, FOR_EVER) < 0);
	pthread_join(thread, NULL);
	take_arrivals();
}

static void wait_fd(void)
{
	struct pollfd readable = { .events = POLLIN };
	struct fid *cq = &CQ(SENDER)->fid;
	size_t sleeps = 0;

	expect_nothing_more_at(FIRST);
	MUST(fi_control(cq, FI_GETWAIT, &readable.fd));
	add_rules("rule lose match op=tsend tag=1 then drop\n"
		  "rule slow match op=tsend tag=2 then delay 30ms");
	send_to(FIRST, 1, "");
	EXPECT(fi_trywait(stage.rig.fabric, &cq, 1) == -FI_EAGAIN);
	await_event(SENDER, 0);
	/* On a busy machine a delay may be over before there is a chance to sleep. */
	for (size_t events = 1; !sleeps; events++) {
		send_to(FIRST, 2, "");
		for (; stage.actors[SENDER].count == events; poll_actor(SENDER))
			if (!fi_trywait(stage.rig.fabric, &cq, 1))
				sleeps += poll(&readable, 1, FOR_EVER) == 1;
	}
	take_arrivals();
}

static void wait_set(void)
{
	add_rules("rule slow match op=tsend then delay 30ms, drop");
	send_to(FIRST, 1, "");
	for (; !stage.actors[SENDER].count; poll_actor(SENDER))
		MUST(fi_wait(stage.wait_set, FOR_EVER));
}

static void poll_set(void)
{
	struct fi_poll_attr attr = { 0 };
	struct fid_poll *set;
	void *context;

	MUST(fi_poll_open(stage.rig.domain, &attr, &set));
	MUST(fi_poll_add(set, &CQ(SENDER)->fid, 0));
	add_rules("rule lose match op=tsend then drop");
	EXPECT(fi_poll(set, &context, 1) == 0);
	send_to(FIRST, 1, "");
	EXPECT(fi_poll(set, &context, 1) == 1 && context == &stage);
	MUST(fi_poll_del(set, &CQ(SENDER)->fid, 0));
	MUST(fi_close(&set->fid));
}

/* The provider's own errors get through, for a held transfer and for one beside it. */
static void cancel(void)
{
	struct slot *held, *plain;

	add_rules("rule slow match op=trecv nth=1 then delay 1h");
	held = receive_at(FIRST, 1);
	plain = receive_at(FIRST, 1);
	MUST(fi_cancel(&EP(FIRST)->fid, plain));
	EXPECT(await_event(FIRST, 0)->entry.op_context == plain);
	MUST(fi_cancel(&EP(FIRST)->fid, held));
	EXPECT(await_event(FIRST, 1)->entry.op_context == held);
	for (size_t i = 0; i < 2; i++)
		EXPECT(await_event(FIRST, i)->error == FI_ECANCELED);
}

static void close_while_held(void)
{
	struct slot *slot;

	add_rules("rule stuck match op=tsend then delay 1h, drop\n"
		  "rule open match op=trecv then delay 1h");
	slot = send_to(FIRST, 1, "");
	receive_at(FIRST, 1);
	MUST(fi_close(&EP(SENDER)->fid));
	EP(SENDER) = NULL;
	poll_actor(SENDER);
	EXPECT(stage.actors[SENDER].count == 1 && await_event(SENDER, 0)->entry.op_context == slot);
}

/* For FI_STEER_HELD=128. */
static void crowded(void)
{
	add_rules("rule lose match op=tsend then drop");
	for (size_t i = 0; i < 128; i++)
		send_to(FIRST, 7, "");
	EXPECT(fi_tsend(EP(SENDER), NULL, 0, NULL, ADDR(FIRST), 7, new_slot("")) == -FI_EAGAIN);
	send_to(FIRST, 7, "");
	await_event(SENDER, 128);
	EXPECT(totals_of("lose").hits == 129);
}

static uint64_t completed[THREADS], arrived;

static void reap(void)
{
	struct fi_cq_tagged_entry entry;

	if (fi_cq_read(CQ(SENDER), &entry, 1) == 1)
		ATOMIC_ADD(completed[(struct slot *)entry.op_context - stage.slots], 1);
	if (fi_cq_read(CQ(FIRST), &entry, 1) != 1) {
		sched_yield();
		return;
	}
	ATOMIC_ADD(arrived, 1);
	while (fi_trecv(EP(FIRST), NULL, 0, NULL, FI_ADDR_UNSPEC, 7, 0, entry.op_context))
		;
}

static void *send_many(void *arg)
{
	struct slot *slot = arg;

	for (uint64_t sent = 1; sent <= SENDS_PER_THREAD; sent++) {
		while (fi_tsend(EP(SENDER), NULL, 0, NULL, ADDR(FIRST), 7, slot))
			reap();
		while (LOAD(completed[slot - stage.slots]) < sent)
			reap();
	}
	return NULL;
}

static void changing(void)
{
	static const char *const sets[] = {
		"rule a match op=tsend then delay 1us",
		"rule a match op=tsend nth>1 then count\nrule b match op=tsend then set data=8",
		"",
	};
	pthread_t threads[THREADS];

	stage.slots_used = THREADS;
	expect_nothing_more_at(FIRST);
	for (size_t i = 0; i < THREADS; i++)
		receive_at(FIRST, 7);
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(!pthread_create(&threads[i], NULL, send_many, &stage.slots[i]));
	for (size_t i = 0; LOAD(arrived) < THREADS * SENDS_PER_THREAD; i++) {
		MUST(stage.steer->replace(sets[i % ARRAY_SIZE(sets)], NULL, 0));
		reap();
		usleep(200);
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		EXPECT(LOAD(completed[i]) == SENDS_PER_THREAD);
	}
	MUST(stage.steer->clear());
	expect_nothing_more_at(FIRST);
	EXPECT(!stage.actors[SENDER].count && LOAD(arrived) == THREADS * SENDS_PER_THREAD);
}

#define WITH(function, ...)                                                    \
	{                                                                      \
		.name = #function, .run = (function), .setup = { __VA_ARGS__ } \
	}

const struct scenario contract_scenarios[] = {
	WITH(context_format, .format = FI_CQ_FORMAT_CONTEXT),
	WITH(msg_format, .format = FI_CQ_FORMAT_MSG),
	WITH(data_format, .format = FI_CQ_FORMAT_DATA),
	WITH(selective, .selective = true),
	WITH(counters, .counted = true),
	WITH(sread, .wait_obj = FI_WAIT_UNSPEC, .threaded = true),
	WITH(made_during_read, .wait_obj = FI_WAIT_UNSPEC, .threaded = true),
	WITH(held_during_read, .wait_obj = FI_WAIT_UNSPEC, .threaded = true),
	WITH(wait_fd, .wait_obj = FI_WAIT_FD),
	WITH(wait_set, .in_wait_set = true),
	WITH(poll_set, 0),
	WITH(cancel, 0),
	WITH(close_while_held, 0),
	WITH(crowded, 0),
	WITH(changing, .threaded = true),
	{ 0 },
};
