/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two endpoints of one process, ill-used in one way: misuse PROVIDER NAME */

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define SECOND 1000000000ULL
#define POOL 20
#define CHURN_DEPTH 16

static struct rig rig;
static struct node sender, receiver;
static struct fi_context2 contexts[POOL + 2];
static char buffer[4096];
static size_t refusals, expected;

static void receive(size_t len, uint64_t tag, struct fi_context2 *context)
{
	POST(fi_trecv(receiver.ep, buffer, len, NULL, sender.addr, tag, 0, context), &sender,
	     &receiver, refusals);
}

static void send_tagged(size_t len, uint64_t tag)
{
	static const char zeroes[sizeof(buffer)];

	POST(fi_tinject(sender.ep, zeroes, len, receiver.addr, tag), &sender, &receiver, refusals);
}

static void exchange(size_t len, uint64_t tag)
{
	receive(len, tag, &contexts[0]);
	send_tagged(len, tag);
	nodes_await(&sender, &receiver, ++expected);
}

static void await_error(int error)
{
	struct fi_cq_err_entry entry = { 0 };
	struct fi_cq_tagged_entry success;

	while (fi_cq_read(receiver.cq, &success, 1) != -FI_EAVAIL)
		node_poll(&sender);
	EXPECT(fi_cq_readerr(receiver.cq, &entry, 0) == 1 && abs(entry.err) == error);
}

static void register_again(void)
{
	for (int i = 0; i < 200; i++)
		MUST(fi_close(&rig_register(&rig, buffer, sizeof(buffer))->fid));
}

static void register_all_day(void)
{
	enum { BATCH = 60000 };
	static struct fid_mr *regions[BATCH];
	static char pages[1 << 26];
	size_t next = 0;

	for (uint64_t end = rig_now_ns() + SECOND; rig_now_ns() < end;) {
		for (int i = 0; i < BATCH; i++)
			regions[i] = rig_register(&rig, &pages[next++ % sizeof(pages)], 1);
		for (int i = 0; i < BATCH; i++)
			MUST(fi_close(&regions[i]->fid));
	}
}

static void truncate_one(void)
{
	for (uint64_t tag = 1; tag <= 3; tag++)
		exchange(8, tag);
	receive(8, 0xbad, &contexts[0]);
	send_tagged(32, 0xbad);
	await_error(FI_ETRUNC);
	exchange(8, 4);
}

static void cancel_and_probe(void)
{
	struct fi_msg_tagged probe = { .addr = FI_ADDR_UNSPEC, .tag = 9, .context = &contexts[1] };

	receive(8, 1, &contexts[0]);
	MUST(fi_cancel(&receiver.ep->fid, &contexts[0]));
	await_error(FI_ECANCELED);
	MUST(fi_trecvmsg(receiver.ep, &probe, FI_PEEK | FI_COMPLETION));
	await_error(FI_ENOMSG);
}

/* The receiver never polls, so its queue fills. */
static void flood(void)
{
	uint64_t accepted;

	exchange(8, 0);
	for (accepted = rig_now_ns(); rig_now_ns() < accepted + SECOND;) {
		if (!fi_tinject(sender.ep, buffer, 8, receiver.addr, 1))
			accepted = rig_now_ns();
		else
			refusals++;
	}
	printf("%zu\n", refusals);
}

static void nap(void)
{
	exchange(8, 0);
	receive(8, 1, &contexts[0]);
	send_tagged(8, 1);
	sleep(2);
	nodes_await(&sender, &receiver, ++expected);
}

static void keep_pool(void)
{
	for (int i = 0; i < POOL; i++)
		MUST(fi_recv(receiver.ep, buffer, 512, NULL, FI_ADDR_UNSPEC, &contexts[i]));
	MUST(fi_trecv(receiver.ep, buffer, 48, NULL, FI_ADDR_UNSPEC, 0xdead00, 0xff,
		      &contexts[POOL]));
	exit(EXIT_SUCCESS);
}

/* Until its input ends. A transfer's length follows from its tag, so a torn entry shows. */
static void churn(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	for (uint64_t tag = 0; tag % 4096 || !poll(&input, 1, 0); tag += CHURN_DEPTH) {
		for (uint64_t i = 0; i < CHURN_DEPTH; i++)
			receive(33 + (tag + i) % 31, tag + i, &contexts[i]);
		for (uint64_t i = 0; i < CHURN_DEPTH; i++)
			send_tagged(33 + (tag + i) % 31, tag + i);
		nodes_await(&sender, &receiver, expected += CHURN_DEPTH);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "reregister", register_again },
		{ "register", register_all_day },
		{ "truncate", truncate_one },
		{ "routine", cancel_and_probe },
		{ "flood", flood },
		{ "nap", nap },
		{ "pool", keep_pool },
		{ "churn", churn },
	};
	size_t chosen = 0;

	EXPECT(argc == 3);
	while (strcmp(cases[chosen].name, argv[2]) != 0)
		EXPECT(++chosen < sizeof(cases) / sizeof(cases[0]));
	rig_open(&rig, rig_hints(argv[1], FI_MSG | FI_TAGGED | FI_DIRECTED_RECV));
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);
	cases[chosen].run();
	node_close(&sender);
	node_close(&receiver);
	rig_close(&rig);
	return 0;
}
