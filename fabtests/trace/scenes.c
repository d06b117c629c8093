/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Traffic for the trace tests: scenes PROVIDER SCENE. Each scene is described where it is defined. */

#include <dirent.h>
#include <netinet/in.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define SIZE 32
#define STORM 1000000
#define CHILDREN 20

static const char *provider;
static struct rig rig;
static struct node sender, receiver, third;
static char out[4 * SIZE], in[16 * SIZE];
static size_t refusals, expected;

static void exchange(struct node *from, struct node *to, uint64_t tag, size_t *total)
{
	struct fi_context2 contexts[2];
	size_t refused = 0;

	POST(fi_trecv(to->ep, in, SIZE, NULL, from->addr, tag, 0, &contexts[0]), from, to, refused);
	POST(fi_tsend(from->ep, out, SIZE, NULL, to->addr, tag, &contexts[1]), from, to, refused);
	nodes_await(from, to, *total += 2);
}

static void await_error(int error)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry failure = { 0 };

	while (fi_cq_read(receiver.cq, &entry, 1) != -FI_EAVAIL)
		node_poll(&sender);
	EXPECT(fi_cq_readerr(receiver.cq, &failure, 0) == 1 && abs(failure.err) == error);
}

/* Null contexts, any source, empty vectors; a cancelled receive, a bad call, an abandoned one. */
static void edges(void)
{
	struct fi_context2 context;

	MUST(fi_trecvv(receiver.ep, NULL, NULL, 0, FI_ADDR_UNSPEC, 0, ~0ULL, NULL));
	POST(fi_tsendv(sender.ep, NULL, NULL, 0, receiver.addr, 5, NULL), &sender, &receiver,
	     refusals);
	nodes_await(&sender, &receiver, 2);

	MUST(fi_trecv(receiver.ep, in, SIZE, NULL, FI_ADDR_UNSPEC, 6, 0, &context));
	MUST(fi_cancel(&receiver.ep->fid, &context));
	await_error(FI_ECANCELED);

	EXPECT(fi_setopt(&sender.ep->fid, FI_OPT_ENDPOINT, 9999, &context, 1) < 0);
	MUST(fi_trecv(receiver.ep, in, SIZE, NULL, FI_ADDR_UNSPEC, 7, 0, &context));
}

/* Sends to a receiver that never polls, until it has been refused a million times. */
static void storm(void)
{
	while (refusals < STORM) {
		ssize_t ret = fi_tinject(sender.ep, out, SIZE, receiver.addr, 0);

		if (ret == -FI_EAGAIN)
			refusals++;
		else
			MUST(ret);
	}
	exit(EXIT_SUCCESS);
}

/* For each number on its input, exchanges that many messages, their tags counting up from 0. */
static void steps(void)
{
	uint64_t tag = 0;
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		for (long left = strtol(line, NULL, 10); left > 0; left--)
			exchange(&sender, &receiver, tag++, &expected);
		puts("done");
		fflush(stdout);
	}
}

static void inject(struct node *from, size_t len, uint64_t tag)
{
	POST(fi_tinject(from->ep, out, len, receiver.addr, tag), from, &receiver, refusals);
}

static void receive_any(uint64_t tag, uint64_t ignore)
{
	size_t total = receiver.completions + 1;
	struct fi_context2 context;

	MUST(fi_trecv(receiver.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, tag, ignore, &context));
	while (receiver.completions < total) {
		node_poll(&sender);
		node_poll(&third);
		node_poll(&receiver);
	}
}

/* Two senders to receives from any source: tag 1 has one length, tag 2 two; tags 3 and 4 swap. */
static void rivals(void)
{
	inject(&sender, 8, 1);
	inject(&third, 8, 1);
	inject(&sender, 8, 2);
	inject(&third, 16, 2);
	inject(&sender, 8, 3);
	inject(&sender, 8, 4);
	receive_any(1, 0);
	receive_any(1, 0);
	receive_any(2, 0);
	receive_any(2, 0);
	receive_any(4, 0);
	receive_any(0, ~0ULL);
}

/* Three messages of growing size land in one buffer. */
static void multi_receive(void)
{
	struct iovec iov = { in, sizeof(in) };
	struct fi_context2 context;
	struct fi_msg msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, &context, 0 };
	size_t least = 1;

	MUST(fi_setopt(&receiver.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least,
		       sizeof(least)));
	MUST(fi_recvmsg(receiver.ep, &msg, FI_MULTI_RECV | FI_COMPLETION));
	for (size_t i = 1; i <= 3; i++) {
		POST(fi_inject(sender.ep, out, i * SIZE, receiver.addr), &sender, &receiver,
		     refusals);
		nodes_await(&sender, &receiver, i);
	}
}

/* 300 receives are pending at once. */
static void crowd(void)
{
	static struct fi_context2 contexts[300];

	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		MUST(fi_trecv(receiver.ep, in, SIZE, NULL, sender.addr, i, 0, &contexts[i]));
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		inject(&sender, SIZE, i);
	nodes_await(&sender, &receiver, ARRAY_SIZE(contexts));
}

static void open_all(void)
{
	rig_open(&rig, rig_hints(provider, FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_MULTI_RECV));
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&third, &rig, FI_CQ_FORMAT_TAGGED, 0);
	expected = 0;
}

static void close_all(void)
{
	node_close(&sender);
	node_close(&receiver);
	node_close(&third);
	rig_close(&rig);
}

static int count_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	int entries = 0;

	EXPECT(tasks);
	while (readdir(tasks))
		entries++;
	closedir(tasks);
	return entries - 2;
}

static void *keep_tracing(void *stop)
{
	struct fi_atomic_attr attr;

	while (!LOAD(*(bool *)stop))
		fi_query_atomic(rig.domain, FI_UINT64, FI_SUM, &attr, 0);
	return NULL;
}

static void await_child(pid_t child)
{
	int status;

	EXPECT(child > 0 && waitpid(child, &status, 0) == child && !status);
}

/* Children exit while a thread is tracing; then one sends tag 0xc, and the parent tag 0xd. */
static void forks(void)
{
	bool stop = false, may_have_threads = getenv("LD_PRELOAD");
	pthread_t thread;
	pid_t child;

	EXPECT(!pthread_create(&thread, NULL, keep_tracing, &stop));
	for (int i = 0; i < CHILDREN; i++) {
		child = fork();
		if (!child)
			exit(may_have_threads || count_threads() == 1 ? EXIT_SUCCESS :
									EXIT_FAILURE);
		await_child(child);
	}
	STORE(stop, true);
	pthread_join(thread, NULL);
	child = fork();
	if (!child) {
		open_all();
		exchange(&sender, &receiver, 0xc, &expected);
		close_all();
		exit(EXIT_SUCCESS);
	}
	await_child(child);
	exchange(&sender, &receiver, 0xd, &expected);
}

/* Connects over tcp to a loopback port that is bound, and so ours, but does not listen. */
static void refused_connection(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_MSG };
	struct fi_info *hints = rig_hints("tcp", FI_MSG), *info;
	int deaf = socket(AF_INET, SOCK_STREAM, 0);
	struct fi_eq_err_entry failure = { 0 };
	socklen_t len = sizeof(address);
	struct fi_eq_cm_entry entry;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct node node;
	uint32_t event;

	EXPECT(!bind(deaf, (struct sockaddr *)&address, len));
	EXPECT(!getsockname(deaf, (struct sockaddr *)&address, &len));
	hints->ep_attr->type = FI_EP_MSG;
	hints->addr_format = FI_SOCKADDR_IN;
	MUST(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_eq_open(fabric, &eq_attr, &eq, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_cq_open(domain, &cq_attr, &node.cq, NULL));
	MUST(fi_endpoint(domain, info, &node.ep, NULL));
	MUST(fi_ep_bind(node.ep, &eq->fid, 0));
	MUST(fi_ep_bind(node.ep, &node.cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_connect(node.ep, &address, NULL, 0));
	EXPECT(fi_eq_sread(eq, &event, &entry, sizeof(entry), -1, 0) == -FI_EAVAIL);
	MUST(fi_eq_readerr(eq, &failure, 0));
}

/* main() ends with pthread_exit(). */
static void last_thread(void)
{
	close_all();
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "edges", edges },
		{ "storm", storm },
		{ "steps", steps },
		{ "rivals", rivals },
		{ "multi_receive", multi_receive },
		{ "crowd", crowd },
		{ "forks", forks },
		{ "refused_connection", refused_connection },
		{ "last_thread", last_thread },
	};
	size_t scene = 0;

	EXPECT(argc == 3);
	while (strcmp(scenes[scene].name, argv[2]) != 0)
		EXPECT(++scene < ARRAY_SIZE(scenes));
	provider = argv[1];
	open_all();
	scenes[scene].play();
	close_all();
	return 0;
}
