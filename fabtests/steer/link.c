/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: link PROVIDER NAME.... Prints the name of each scenario that holds. The two ends have a
 * domain each, so the receiver's calls do nothing for the sender. No limit from above is tighter
 * than several times what the scenario should take.
 */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <fiscope/steer.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define PATIENCE_S 90
#define MESSAGES 40
#define SIZE 2048
#define TAG 7

struct end {
	struct rig rig;
	struct node node;
	fi_addr_t peer;
	struct fi_context2 contexts[MESSAGES];
	unsigned char buffers[MESSAGES][SIZE];
	uint64_t read_at[MESSAGES];
};

static struct end sender, receiver;
static struct fiscope_steer_ops *steer;
static const char *provider;

static void poll_end(struct end *end)
{
	size_t before = end->node.completions;

	if (end->node.ep)
		node_poll(&end->node);
	for (size_t i = before; i < end->node.completions && i < MESSAGES; i++)
		end->read_at[i] = rig_now_ns();
	sched_yield();
}

#define RETRY(call)                                             \
	do {                                                    \
		ssize_t retry_ret;                              \
                                                                \
		while ((retry_ret = (call)) == -FI_EAGAIN) {    \
			poll_end(&sender);                      \
			poll_end(&receiver);                    \
		}                                               \
		rig_must(__FILE__, __LINE__, #call, retry_ret); \
	} while (0)

static void await_both(size_t sent, size_t received)
{
	while (sender.node.completions < sent || receiver.node.completions < received) {
		poll_end(&sender);
		poll_end(&receiver);
	}
}

static void await_alone(struct end *end, size_t count)
{
	while (end->node.completions < count)
		poll_end(end);
}

static void open_end(struct end *end, enum fi_threading threading)
{
	struct fi_info *hints = rig_hints(provider, FI_TAGGED | FI_RMA);
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC };

	memset(end, 0, sizeof(*end));
	if (strcmp(provider, "tcp") != 0)
		hints->caps |= FI_ATOMIC;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	hints->domain_attr->threading = threading;
	rig_open(&end->rig, hints);
	MUST(fi_cq_open(end->rig.domain, &attr, &end->node.cq, NULL));
	MUST(fi_endpoint(end->rig.domain, end->rig.info, &end->node.ep, NULL));
	MUST(fi_ep_bind(end->node.ep, &end->node.cq->fid, FI_TRANSMIT | FI_RECV));
	node_enable(&end->node, &end->rig);
}

static void introduce(struct end *end, const struct end *other)
{
	char name[256] = "";
	size_t len = sizeof(name);

	MUST(fi_getname(&other->node.ep->fid, name, &len));
	EXPECT(fi_av_insert(end->rig.av, name, 1, &end->peer, 0, NULL) == 1);
}

static void close_end(struct end *end)
{
	if (!end->node.ep)
		return;
	node_close(&end->node);
	rig_close(&end->rig);
	end->node.ep = NULL;
}

static void expect_messages(size_t count)
{
	for (size_t i = 0; i < count; i++)
		RETRY(fi_trecv(receiver.node.ep, receiver.buffers[i], SIZE, NULL, FI_ADDR_UNSPEC,
			       TAG, 0, &receiver.contexts[i]));
}

static void send_number(size_t number, size_t len)
{
	memset(sender.buffers[number], (int)number + 1, len);
	RETRY(fi_tsend(sender.node.ep, sender.buffers[number], len, NULL, sender.peer, TAG,
		       &sender.contexts[number]));
}

static void inject_number(size_t number)
{
	unsigned char bytes[32];

	memset(bytes, (int)number + 1, sizeof(bytes));
	RETRY(fi_tinject(sender.node.ep, bytes, sizeof(bytes), sender.peer, TAG));
	explicit_bzero(bytes, sizeof(bytes));
}

static void expect_numbers(size_t count)
{
	for (size_t i = 0; i < count; i++)
		EXPECT(receiver.buffers[i][0] == i + 1 && receiver.buffers[i][31] == i + 1);
}

static uint64_t start_with(const char *rules)
{
	char why[256];

	if (steer->replace(rules, why, sizeof(why)))
		rig_fail(__FILE__, __LINE__, why, 0);
	return rig_now_ns();
}

/* A message is posted early by what the real network takes, but a link is at most 10% too fast. */
static uint64_t soonest(uint64_t ms)
{
	return ms * NS_PER_MS * 10 / 11;
}

/* Only every third message matches the rule, and none of the others may pass it. */
static void order(void)
{
	uint64_t start = start_with("rule l match op=tsend len>1k then link latency=30ms");

	expect_messages(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++) {
		if (i % 3 == 2)
			inject_number(i);
		else
			send_number(i, i % 3 ? 32 : SIZE);
	}
	await_both(MESSAGES - MESSAGES / 3, MESSAGES);
	expect_numbers(MESSAGES);
	EXPECT(receiver.read_at[0] - start >= 30 * NS_PER_MS);
}

static void bandwidth(void)
{
	uint64_t start = start_with("rule l match op=tsend then link bandwidth=1000KiB");

	expect_messages(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++)
		send_number(i, SIZE);
	await_both(MESSAGES, MESSAGES);
	expect_numbers(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++) {
		EXPECT(receiver.read_at[i] - start >= soonest((i + 1) * 2));
		EXPECT(sender.read_at[i] - start >= soonest((i + 1) * 2));
	}
}

static void injects(void)
{
	uint64_t start = start_with("rule l match op=tsend then link bandwidth=32000 latency=9ms");

	expect_messages(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++)
		inject_number(i);
	await_both(0, MESSAGES);
	expect_numbers(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++)
		EXPECT(receiver.read_at[i] - start >= soonest(i + 10));
	EXPECT(!sender.node.completions);
}

/* The sender makes no call after its sends. */
static void computing_sender(void)
{
	start_with("rule l match op=tsend then link bandwidth=1gbit latency=20ms");
	expect_messages(2);
	inject_number(0);
	send_number(1, SIZE);
	await_alone(&receiver, 2);
	expect_numbers(2);
	await_both(1, 2);
}

/* Each send is waited for and its buffer reused, yet all are on the link at once. */
static void overlapped_by_sender(void)
{
	uint64_t start = start_with("rule l match op=tsend then link latency=300ms");

	expect_messages(MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++) {
		send_number(i, SIZE);
		await_alone(&sender, i + 1);
		memset(sender.buffers[i], 0, SIZE);
	}
	await_both(MESSAGES, MESSAGES);
	expect_numbers(MESSAGES);
	EXPECT(receiver.read_at[0] - start >= 300 * NS_PER_MS);
	EXPECT(receiver.read_at[MESSAGES - 1] - start < MESSAGES * 300 * NS_PER_MS / 2);
	EXPECT(sender.node.completions == MESSAGES);
}

/* Both ends compute for longer than the latency, which then has nothing to add. */
static void overlapped_by_both(void)
{
	uint64_t computed;

	start_with("rule l match op=tsend then link latency=700ms");
	expect_messages(1);
	send_number(0, SIZE);
	usleep(800000);
	computed = rig_now_ns();
	await_both(1, 1);
	EXPECT(rig_now_ns() - computed < 700 * NS_PER_MS);
}

/* Returns how long it took to arrive. The receiver makes the real network slow by not polling. */
static uint64_t deliver(uint64_t real_ms)
{
	struct iovec iov = { sender.buffers[0], SIZE };
	struct fi_msg_tagged msg = { &iov, NULL, 1, sender.peer, TAG, 0, sender.contexts, 0 };
	uint64_t start = rig_now_ns();

	sender.node.completions = receiver.node.completions = 0;
	expect_messages(1);
	RETRY(fi_tsendmsg(sender.node.ep, &msg, FI_COMPLETION | FI_DELIVERY_COMPLETE));
	usleep((useconds_t)real_ms * 1000);
	poll_end(&sender);
	await_both(1, 1);
	return receiver.read_at[0] - start;
}

/* A busy machine may make any one message late, so this tries until one is not. */
static void slow_real_network(void)
{
	uint64_t took;

	do {
		start_with("rule l match op=tsend then link latency=0");
		for (int i = 0; i < 3; i++)
			deliver(40);
		start_with("rule l match op=tsend then link latency=220ms");
		took = deliver(0);
		EXPECT(took >= soonest(220));
	} while (took >= 210 * NS_PER_MS);
}

/* A write that asks for delivery completes only once it has been posted. */
static void write_in_parts(struct fid_mr *mr)
{
	struct fi_rma_iov to = { rig_remote_address(&receiver.rig, receiver.buffers), 16,
				 fi_mr_key(mr) };
	char parts[2][8] = { "written", " twice!" };
	struct iovec iov[] = { { parts[0], 8 }, { parts[1], 8 } };
	struct fi_msg_rma msg = { iov, NULL, 2, sender.peer, &to, 1, sender.contexts, 0 };

	RETRY(fi_writemsg(sender.node.ep, &msg, FI_INJECT | FI_COMPLETION | FI_DELIVERY_COMPLETE));
	explicit_bzero(parts, sizeof(parts));
	explicit_bzero(iov, sizeof(iov));
	explicit_bzero(&to, sizeof(to));
	explicit_bzero(&msg, sizeof(msg));
	await_both(1, 0);
	EXPECT(!memcmp(receiver.buffers, "written\0 twice!", 16));
}

static void swap_atomically(struct fid_mr *mr)
{
	uint64_t *target = (void *)receiver.buffers[1], operand = 9, compare = 5, found = 0;
	struct fi_rma_ioc to = { rig_remote_address(&receiver.rig, receiver.buffers) + SIZE, 1,
				 fi_mr_key(mr) };
	struct fi_ioc iocs[] = { { &operand, 1 }, { &compare, 1 }, { &found, 1 } };
	struct fi_msg_atomic msg = { iocs, NULL,      1,	sender.peer,	 &to,
				     1,	   FI_UINT64, FI_CSWAP, sender.contexts, 0 };

	*target = 5;
	RETRY(fi_compare_atomicmsg(sender.node.ep, &msg, &iocs[1], NULL, 1, &iocs[2], NULL, 1,
				   FI_INJECT | FI_COMPLETION));
	explicit_bzero(&operand, sizeof(operand));
	explicit_bzero(&compare, sizeof(compare));
	explicit_bzero(iocs, sizeof(iocs));
	explicit_bzero(&msg, sizeof(msg));
	/* rxm writes no completion for an atomic with FI_INJECT, whether it is hooked or not. */
	while (!LOAD(found)) {
		poll_end(&sender);
		poll_end(&receiver);
	}
	EXPECT(found == 5 && *target == 9);
}

/* The calls' arguments are gone by the time that they are posted. A read goes there and back. */
static void one_sided(void)
{
	struct fid_mr *mr = rig_register(&receiver.rig, receiver.buffers, sizeof(receiver.buffers));
	uint64_t start = start_with("rule l match op=tx then link latency=20ms");

	write_in_parts(mr);
	EXPECT(sender.read_at[0] - start >= 20 * NS_PER_MS);
	start = rig_now_ns();
	RETRY(fi_read(sender.node.ep, sender.buffers, 8, NULL, sender.peer,
		      rig_remote_address(&receiver.rig, receiver.buffers), fi_mr_key(mr),
		      sender.contexts));
	await_both(2, 0);
	EXPECT(sender.read_at[1] - start >= 40 * NS_PER_MS);
	EXPECT(!memcmp(sender.buffers, "written", 8));
	if (sender.rig.info->caps & FI_ATOMIC)
		swap_atomically(mr);
	MUST(fi_close(&mr->fid));
}

/* The sender is inside libfabric all the while, where steer's thread may not post for it. */
static void blocking_sender(void)
{
	struct fi_cq_tagged_entry entry;
	uint64_t start = start_with("rule l match op=tsend then link bandwidth=1000");

	expect_messages(1);
	send_number(0, 32);
	EXPECT(fi_cq_sread(sender.node.cq, &entry, 1, NULL, -1) == 1);
	EXPECT(entry.op_context == sender.contexts && rig_now_ns() - start >= 32 * NS_PER_MS);
	await_alone(&receiver, 1);
}

static void removed_rule(void)
{
	uint64_t start = start_with("rule l match op=tsend then link latency=60ms");

	expect_messages(2);
	inject_number(0);
	MUST(steer->clear());
	usleep(30000);
	inject_number(1);
	await_alone(&receiver, 2);
	expect_numbers(2);
	EXPECT(receiver.read_at[0] - start >= 60 * NS_PER_MS);
}

static void *remove_peer(void *unused)
{
	MUST(fi_av_remove(sender.rig.av, &sender.peer, 1, 0));
	return unused;
}

static void oversleep(int number UNUSED)
{
	sleep(1);
}

/* The signal keeps the first thread in its wait for the link until the second has done with it. */
static void closing_during_removal(void)
{
	pthread_t remover;

	start_with("rule l match op=tsend then link latency=200ms");
	expect_messages(1);
	inject_number(0);
	signal(SIGUSR1, oversleep);
	EXPECT(!pthread_create(&remover, NULL, remove_peer, NULL));
	usleep(50000);
	pthread_kill(remover, SIGUSR1);
	MUST(fi_close(&sender.node.ep->fid));
	pthread_join(remover, NULL);
	await_alone(&receiver, 1);
	expect_numbers(1);
	MUST(fi_close(&sender.node.cq->fid));
	rig_close(&sender.rig);
	sender.node.ep = NULL;
}

static void closing_sender(void)
{
	uint64_t start = start_with("rule l match op=tsend then link latency=50ms");

	expect_messages(2);
	inject_number(0);
	send_number(1, 256);
	await_alone(&sender, 1);
	MUST(fi_close(&sender.node.ep->fid));
	EXPECT(rig_now_ns() - start >= 50 * NS_PER_MS);
	await_alone(&receiver, 2);
	expect_numbers(2);
	MUST(fi_close(&sender.node.cq->fid));
	rig_close(&sender.rig);
	sender.node.ep = NULL;
}

static const struct {
	const char *name;
	void (*run)(void);
} scenarios[] = {
#define ROW(function)               \
	{                           \
#function, function \
	}
	ROW(order),
	ROW(bandwidth),
	ROW(injects),
	ROW(computing_sender),
	ROW(overlapped_by_sender),
	ROW(overlapped_by_both),
	ROW(slow_real_network),
	ROW(one_sided),
	ROW(blocking_sender),
	ROW(removed_rule),
	ROW(closing_sender),
	ROW(closing_during_removal),
};

/* The ends are connected first, which takes polling by both. */
static void play(void (*run)(void), enum fi_threading threading)
{
	alarm(PATIENCE_S);
	open_end(&sender, threading);
	open_end(&receiver, threading);
	introduce(&sender, &receiver);
	introduce(&receiver, &sender);
	MUST(fi_open_ops(&sender.rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL));
	expect_messages(1);
	send_number(0, 1);
	await_both(1, 1);
	sender.node.completions = receiver.node.completions = 0;
	run();
	close_end(&sender);
	close_end(&receiver);
	MUST(steer->clear());
}

int main(int argc, char **argv)
{
	enum fi_threading threading = getenv("THREAD_SAFE") ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;

	setvbuf(stdout, NULL, _IOLBF, 0);
	provider = argv[1];
	for (int i = 2; i < argc; i++) {
		for (size_t s = 0; s < ARRAY_SIZE(scenarios); s++) {
			if (strcmp(scenarios[s].name, argv[i]) != 0)
				continue;
			play(scenarios[s].run, threading);
			puts(argv[i]);
		}
	}
	return EXIT_SUCCESS;
}
