/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each action and match term, seen at the receiver or in the sender's CQ. */

#include "fabtests/steer/stage.h"

#define DELAY_NS (40 * NS_PER_MS)

static void expect_arrival(int role, size_t n, uint64_t tag, const char *text)
{
	struct slot *slot = receive_at(role, tag);
	const struct event *event = await_event(role, n);

	EXPECT(!event->error && event->entry.op_context == slot && event->entry.tag == tag);
	EXPECT(!strcmp(slot->bytes, text));
}

static void expect_sent(size_t n, const struct slot *slot, int error)
{
	const struct event *event = await_event(SENDER, n);

	EXPECT(event->entry.op_context == slot && event->error == error);
	EXPECT((event->entry.flags & (FI_SEND | FI_TAGGED)) == (FI_SEND | FI_TAGGED));
}

static void count(void)
{
	add_rules("rule sevens match op=tsend tag=0x07/0x0f then count\n"
		  "rule all match op=fi_tsend peer=1 len=64 ep!=9999 then count, tag 5\n"
		  "rule other match peer=2 then count");
	for (size_t i = 0; i < 3; i++) {
		send_to(FIRST, 0x07 + 8 * i, "counted");
		expect_arrival(FIRST, i, 0x07 + 8 * i, "counted");
	}
	EXPECT(totals_of("sevens").hits == 2 && totals_of("sevens").bytes == 2 * SLOT_SIZE);
	EXPECT(totals_of("all").hits == 3 && totals_of("other").hits == 0);
}

static void drop(void)
{
	add_rules("rule lose match op=tsend tag=7 then drop");
	expect_sent(0, send_to(FIRST, 7, "lost"), 0);
	expect_nothing_more_at(FIRST);
	EXPECT(stage.actors[SENDER].count == 1);
}

static void drop_write(void)
{
	struct slot *from = new_slot("written"), *to = new_slot("as it was");
	uint64_t offset = (uint64_t)(to->bytes - (char *)stage.slots);

	add_rules("rule lose match op=write then drop");
	RETRY(fi_write(EP(SENDER), from->bytes, SLOT_SIZE, DESC, ADDR(FIRST),
		       rig_remote_address(&stage.rig, stage.slots) + offset, fi_mr_key(stage.mr),
		       from));
	EXPECT(await_event(SENDER, 0)->entry.op_context == from);
	EXPECT(await_event(SENDER, 0)->entry.flags == (FI_RMA | FI_WRITE));
	expect_nothing_more_at(FIRST);
	EXPECT(!strcmp(to->bytes, "as it was"));
}

static void fail(void)
{
	add_rules("rule flaky match op=tsend tag=7 then fail ETIMEDOUT");
	expect_sent(0, send_to(FIRST, 7, "lost"), FI_ETIMEDOUT);
	expect_sent(1, send_to(FIRST, 8, "kept"), 0);
	expect_arrival(FIRST, 0, 8, "kept");
}

static void miss_and_goto(void)
{
	add_rules("rule late prio 9 match op=tsend tag<100 then drop\n"
		  "rule spare match op=tsend tag=1 then miss\n"
		  "rule branch match op=tsend tag=2 then set tag=3, goto next\n"
		  "rule renamed table next match tag=3 then set tag=0x40/0xf0");
	send_to(FIRST, 9, "dropped");
	send_to(FIRST, 1, "missed");
	send_to(FIRST, 2, "branched");
	expect_arrival(FIRST, 0, 1, "missed");
	expect_arrival(FIRST, 1, 0x43, "branched");
	EXPECT(totals_of("late").hits == 1);
}

static void set(void)
{
	struct slot *slot = new_slot("by message");
	struct iovec iov = { slot->bytes, SLOT_SIZE };
	void *desc = DESC;
	const struct fi_msg_tagged msg = { &iov, &desc, 1, ADDR(FIRST), 1, 0, slot, 5 };

	add_rules("rule retag match op=tsend tag=1 then set tag=2, set data=77\n"
		  "rule fives match data=5 then count");
	send_to(FIRST, 1, "plain");
	RETRY(fi_tsendmsg(EP(SENDER), &msg, FI_REMOTE_CQ_DATA));
	expect_arrival(FIRST, 0, 2, "plain");
	expect_arrival(FIRST, 1, 2, "by message");
	for (size_t i = 0; i < 2; i++)
		EXPECT(await_event(FIRST, i)->entry.flags & FI_REMOTE_CQ_DATA &&
		       await_event(FIRST, i)->entry.data == 77);
	EXPECT(msg.tag == 1 && msg.data == 5 && totals_of("fives").hits == 1);
}

static void to(void)
{
	add_rules("rule divert match op=tsend tag=7 peer=1 then to 2");
	expect_sent(0, send_to(FIRST, 7, "diverted"), 0);
	expect_arrival(SECOND, 0, 7, "diverted");
	expect_nothing_more_at(FIRST);
}

static void mirror(void)
{
	struct slot *slots[3];

	add_rules("rule copy match op=tsend tag=7 then mirror 2");
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		slots[i] = send_to(FIRST, 7, "twice");
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		expect_arrival(FIRST, i, 7, "twice");
		expect_arrival(SECOND, i, 7, "twice");
		expect_sent(i, slots[i], 0);
	}
	expect_nothing_more_at(FIRST);
	expect_nothing_more_at(SECOND);
	EXPECT(stage.actors[SENDER].count == ARRAY_SIZE(slots) && totals_of("copy").hits == 3);
}

/* The second receiver is not connected yet, so the copy outlasts the call. */
static void mirror_inject(void)
{
	char text[] = "injected";

	add_rules("rule copy match op=tinject tag=7 then mirror 2");
	RETRY(fi_tinject(EP(SENDER), text, sizeof(text), ADDR(FIRST), 7));
	memset(text, 'x', sizeof(text) - 1);
	expect_arrival(FIRST, 0, 7, "injected");
	expect_arrival(SECOND, 0, 7, "injected");
	EXPECT(!stage.actors[SENDER].count);
}

static void sample(void)
{
	size_t arrived = 0;

	add_rules("rule thin match op=tsend tag=7 then sample 1/2 drop\n"
		  "rule rest match op=tsend tag=7 then count");
	for (size_t i = 0; i < 100; i++)
		send_to(FIRST, 7, "perhaps");
	while (arrived < totals_of("rest").hits)
		expect_arrival(FIRST, arrived++, 7, "perhaps");
	expect_nothing_more_at(FIRST);
	await_event(SENDER, 99);
	EXPECT(arrived > 30 && arrived < 70 && totals_of("thin").hits == 100);
}

static ssize_t try_send(void)
{
	struct slot *slot = new_slot("paced");

	return fi_tsend(EP(SENDER), slot->bytes, SLOT_SIZE, DESC, ADDR(FIRST), 7, slot);
}

/* At one byte a second, the bucket stays empty for as long as the test could take. */
static void meter(void)
{
	uint64_t start;

	expect_nothing_more_at(FIRST);
	add_rules("rule paced match op=tsend tag=7 then meter cir=1 cbs=640");
	for (size_t i = 0; i < 10; i++)
		send_to(FIRST, 7, "paced");
	EXPECT(try_send() == -FI_EAGAIN && totals_of("paced").hits == 10);
	add_rules("rule paced match op=tsend tag=7 then meter cir=1 cbs=640 off");
	for (size_t i = 0; i < 20; i++)
		send_to(FIRST, 7, "paced");
	start = rig_now_ns();
	add_rules("rule paced match op=tsend tag=7 then meter cir=200ops cbs=1");
	for (size_t i = 0; i < 11; i++)
		send_to(FIRST, 7, "paced");
	EXPECT(rig_now_ns() - start >= 49 * NS_PER_MS && totals_of("paced").hits == 11);
	for (size_t i = 0; i < 41; i++)
		expect_arrival(FIRST, i, 7, "paced");
	expect_nothing_more_at(FIRST);
}

static void colours(void)
{
	add_rules("rule mark match op=tsend tag=7 then meter cir=1 cbs=64 ebs=64 red=pass\n"
		  "rule amber match colour=yellow then set tag=8\n"
		  "rule stop match color=red then set tag=9");
	for (size_t i = 0; i < 3; i++)
		send_to(FIRST, 7, "coloured");
	for (size_t i = 0; i < 3; i++)
		expect_arrival(FIRST, i, 7 + i, "coloured");
}

static void delay(void)
{
	uint64_t start = rig_now_ns();
	struct slot *slot;

	add_rules("rule slow match op=tsend tag=7 then delay 40ms\n"
		  "rule stuck match op=tsend tag=8 then delay 1h");
	send_to(FIRST, 8, "at once");
	expect_arrival(FIRST, 0, 8, "at once");
	slot = send_to(FIRST, 7, "soon");
	expect_arrival(FIRST, 1, 7, "soon");
	expect_sent(0, slot, 0);
	EXPECT(await_event(SENDER, 0)->time - start >= DELAY_NS);
	expect_sent(1, send_to(FIRST, 9, "unhindered"), 0);
}

static void delay_receive(void)
{
	uint64_t start;

	expect_nothing_more_at(FIRST);
	add_rules("rule slow match op=trecv then delay 40ms");
	start = rig_now_ns();
	send_to(FIRST, 7, "held");
	expect_arrival(FIRST, 0, 7, "held");
	EXPECT(await_event(FIRST, 0)->time - start >= DELAY_NS);
	EXPECT(await_event(FIRST, 0)->entry.len == SLOT_SIZE);
}

/* The first posts are refused while the endpoints connect. */
static void nth(void)
{
	add_rules("rule second match op=tsend tag<9 nth=2 then set tag=0x22\n"
		  "rule later match op=tsend time>=1h then drop\n"
		  "rule now match op=tsend time<1h then count");
	for (uint64_t tag = 1; tag <= 3; tag++)
		send_to(FIRST, tag, "numbered");
	for (uint64_t tag = 1; tag <= 3; tag++)
		expect_arrival(FIRST, tag - 1, tag == 2 ? 0x22 : tag, "numbered");
	EXPECT(totals_of("second").hits == 1 && totals_of("now").hits == 3);
}

static void unhonoured(void)
{
	add_rules("rule nowhere match op=tsend tag=7 then mirror 98, to 99\n"
		  "rule silent match op=tinject then delay 1h");
	expect_sent(0, send_to(FIRST, 7, "as posted"), 0);
	expect_arrival(FIRST, 0, 7, "as posted");
	expect_nothing_more_at(FIRST);
	EXPECT(totals_of("nowhere").unhonoured == 1 && totals_of("silent").unhonoured == 1);
}

static void api(void)
{
	struct fiscope_steer_totals totals;
	char why[256];

	add_rules("rule enter match tag=7 then goto inner\nrule only table inner then count");
	EXPECT(stage.steer->remove("only") == -FI_EBUSY);
	EXPECT(stage.steer->remove("absent") == -FI_ENOENT);
	EXPECT(stage.steer->add("rule good then count\nrule bad match tga=1 then drop", why,
				sizeof(why)) == -FI_EINVAL);
	EXPECT(strstr(why, ":2:16: rule bad:") && strstr(why, "did you mean 'tag'?"));
	EXPECT(stage.steer->query("good", &totals) == -FI_ENOENT);
	send_to(FIRST, 7, "counted");
	MUST(stage.steer->replace("rule  only table inner  then count # the same", NULL, 0));
	EXPECT(totals_of("only").hits == 1 && stage.steer->query("enter", &totals) == -FI_ENOENT);
	MUST(stage.steer->remove("only"));
	expect_arrival(FIRST, 0, 7, "counted");
}

#define PLAIN(function)                              \
	{                                            \
		.name = #function, .run = (function) \
	}

const struct scenario action_scenarios[] = {
	PLAIN(count),	   PLAIN(drop),		 PLAIN(drop_write),
	PLAIN(fail),	   PLAIN(miss_and_goto), PLAIN(set),
	PLAIN(to),	   PLAIN(mirror),	 PLAIN(mirror_inject),
	PLAIN(sample),	   PLAIN(meter),	 PLAIN(colours),
	PLAIN(delay),	   PLAIN(delay_receive), PLAIN(nth),
	PLAIN(unhonoured), PLAIN(api),		 { 0 },
};
