/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Usage: process PROVIDER CASE. What steer must not do to the process around it. */

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fiscope/steer.h>

#include "fabtests/common/rig.h"
#include "fabtests/mock/mock.h"
#include "src/base/base.h"

#define SMALL_STACK (32 << 10)
#define OWN_FILES 100

static const char *provider;
static struct fiscope_steer_ops *steer;
static struct fi_context2 contexts[64];
static struct node node;
static struct rig rig;

static void open_with(uint64_t caps)
{
	rig_open(&rig, rig_hints(provider, caps));
	MUST(fi_open_ops(&rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL));
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
}

static void close_all(void)
{
	node_close(&node);
	rig_close(&rig);
}

static void exchange(void)
{
	size_t before = node.completions, refusals = 0;

	POST(fi_trecv(node.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 7, 0, contexts), &node, &node,
	     refusals);
	POST(fi_tsend(node.ep, NULL, 0, NULL, node.addr, 7, contexts + 1), &node, &node, refusals);
	nodes_await(&node, &node, before + 2);
}

static void await_input(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

/* A child of a daemon still has all of the daemon's files. */
static void closes_descriptors(void)
{
	int own[OWN_FILES], status;

	open_with(FI_TAGGED);
	closefrom(3);
	for (int i = 0; i < OWN_FILES; i++)
		own[i] = (int)MUST(open("/dev/null", O_WRONLY));
	if (!fork()) {
		for (int i = 0; i < OWN_FILES; i++)
			EXPECT(fcntl(own[i], F_GETFD) >= 0);
		_exit(0);
	}
	EXPECT(wait(&status) > 0 && !status);
	await_input();
}

static void waits(void)
{
	open_with(FI_TAGGED);
	await_input();
	close_all();
}

static size_t mapped_kib(void)
{
	char text[64] = "";
	int fd = open("/proc/self/statm", O_RDONLY);

	EXPECT(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoul(text, NULL, 10) * (size_t)getpagesize() / 1024;
}

/* Prints the KiB of address space that holding one completion takes. */
static void address_space(void)
{
	size_t before;

	open_with(FI_TAGGED);
	exchange();
	before = mapped_kib();
	MUST(steer->add("rule slow then delay 1us", NULL, 0));
	exchange();
	printf("%zu\n", mapped_kib() - before);
	close_all();
}

/* Some providers cancel what a closing endpoint has pending, and others just forget it. */
static void await_successes(size_t count)
{
	for (ssize_t ret = 0; count || ret != -FI_EAGAIN;) {
		struct fi_cq_err_entry entry = { 0 };

		ret = fi_cq_read(node.cq, &entry, 1);
		if (ret == 1)
			EXPECT(count-- && (struct fi_context2 *)entry.op_context < contexts + 2);
		else if (ret == -FI_EAVAIL)
			EXPECT(fi_cq_readerr(node.cq, &entry, 0) == 1 && entry.err == FI_ECANCELED);
	}
}

/* For FI_STEER_HELD=128. The queue outlives its endpoints, and what else is in it survives too. */
static void closes_endpoints(void)
{
	struct node brief;

	open_with(FI_TAGGED);
	MUST(steer->add("rule slow match tag=9 then delay 1h", NULL, 0));
	brief.cq = node.cq;
	for (int cycle = 0; cycle < 8; cycle++) {
		size_t refusals = 0;

		MUST(fi_endpoint(rig.domain, rig.info, &brief.ep, NULL));
		MUST(fi_ep_bind(brief.ep, &node.cq->fid, FI_TRANSMIT | FI_RECV));
		node_enable(&brief, &rig);
		for (size_t i = 2; i < ARRAY_SIZE(contexts); i++)
			MUST(fi_trecv(brief.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 9, 0, contexts + i));
		POST(fi_trecv(node.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 7, 0, contexts), &node, &node,
		     refusals);
		POST(fi_tsend(node.ep, NULL, 0, NULL, node.addr, 7, contexts + 1), &node, &node,
		     refusals);
		MUST(fi_close(&brief.ep->fid));
		await_successes(2);
	}
	close_all();
}

static void *use_steer(void *arg)
{
	char why[128];

	open_with(FI_TAGGED);
	MUST(steer->add("rule copy match op=tsend peer.rank=9 then mirror 0\n"
			"rule slow match op=tsend then delay 1us",
			why, sizeof(why)));
	EXPECT(steer->add("rule bad then mirror 1 2 cuont", why, sizeof(why)) == -FI_EINVAL);
	exchange();
	MUST(steer->remove("slow"));
	close_all();
	return arg;
}

/* libfabric itself starts on the main thread, and the hooks on the small one. */
static void small_stack(void)
{
	struct fi_info *hints = rig_hints(provider, FI_TAGGED), *info;
	pthread_attr_t attributes;
	pthread_t thread;

	MUST(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &info));
	pthread_attr_init(&attributes);
	EXPECT(!pthread_attr_setstacksize(&attributes, SMALL_STACK));
	EXPECT(!pthread_attr_setguardsize(&attributes, 1 << 20));
	EXPECT(!pthread_create(&thread, &attributes, use_steer, NULL));
	pthread_join(thread, NULL);
}

/* Survives two failed sends, and dies of the third as an MPI does, with no exit handlers. */
static void dies_of_a_failure(void)
{
	struct fi_cq_err_entry error = { 0 };

	open_with(FI_TAGGED);
	MUST(steer->add("rule seen then count\nrule flaky match op=tsend then fail EIO", NULL, 0));
	for (int i = 0; i < 3; i++) {
		MUST(fi_tsend(node.ep, NULL, 0, NULL, node.addr, 7, contexts));
		EXPECT(fi_cq_readerr(node.cq, &error, 0) == 1);
	}
	raise(SIGKILL);
}

static bool has_steer_thread(void)
{
	DIR *tasks = opendir("/proc/self/task");
	bool found = false;

	EXPECT(tasks);
	for (const struct dirent *task; (task = readdir(tasks));) {
		char path[300], name[32] = "";
		int fd;

		snprintf(path, sizeof(path), "%s/comm", task->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY);
		found |= fd >= 0 && read(fd, name, sizeof(name) - 1) > 0 &&
			 !strcmp(name, "fiscope-steer\n");
		if (fd >= 0)
			close(fd);
	}
	closedir(tasks);
	return found;
}

/* A completion that is held on a queue with a wait object needs the thread, for an hour. */
static void reopens(void)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };
	int fd;

	for (int round = 0; round < 2; round++) {
		rig_open(&rig, rig_hints(provider, FI_TAGGED));
		MUST(fi_open_ops(&rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL));
		MUST(fi_cq_open(rig.domain, &attr, &node.cq, NULL));
		MUST(fi_endpoint(rig.domain, rig.info, &node.ep, NULL));
		MUST(fi_ep_bind(node.ep, &node.cq->fid, FI_TRANSMIT | FI_RECV));
		node_enable(&node, &rig);
		MUST(fi_control(&node.cq->fid, FI_GETWAIT, &fd));
		MUST(steer->add("rule stuck then delay 1h, drop", NULL, 0));
		MUST(fi_tsend(node.ep, NULL, 0, NULL, node.addr, 7, contexts));
		while (!has_steer_thread())
			usleep(1000);
		close_all();
		EXPECT(!has_steer_thread());
	}
}

/* On the mock, which reads no payload and refuses the copy. No page of a device can be read. */
static void device_memory(void)
{
	void *device = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fiscope_steer_totals totals;
	struct mock_script *script;

	open_with(FI_TAGGED | FI_HMEM);
	script = mock_script_of(&rig.domain->fid);
	MUST(steer->add("rule copy match tag=1 then mirror 0, drop\n", NULL, 0));
	script->answers = 1;
	script->answer = -FI_EAGAIN;
	MUST(fi_tinject(node.ep, device, 8, node.addr, 1));
	script->answers = 0;
	MUST(steer->query("copy", &totals));
	EXPECT(totals.unhonoured == 1);

	MUST(steer->add("rule far match tag=2 then link latency=1ms", NULL, 0));
	MUST(fi_tinject(node.ep, device, 8, node.addr, 2));
	MUST(fi_tsend(node.ep, device, 8, NULL, node.addr, 2, contexts));
	nodes_await(&node, &node, 1);
	MUST(steer->query("far", &totals));
	EXPECT(totals.hits == 2 && totals.unhonoured == 1);
	close_all();
}

/* On the mock: the provider refuses for good a send that the link has accepted. */
static void refused_later(void)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_tagged_entry entry;
	struct mock_script *script;
	static char bytes[1 << 20];

	open_with(FI_TAGGED);
	script = mock_script_of(&rig.domain->fid);
	MUST(steer->add("rule far then link latency=1ms", NULL, 0));
	script->answers = 1;
	script->answer = -FI_EMSGSIZE;
	MUST(fi_tsend(node.ep, bytes, sizeof(bytes), NULL, node.addr, 2, contexts));
	usleep(2000);
	while (fi_cq_read(node.cq, &entry, 1) != -FI_EAVAIL)
		;
	EXPECT(fi_cq_readerr(node.cq, &error, 0) == 1);
	EXPECT(error.err == FI_EMSGSIZE && error.op_context == contexts);
	close_all();
}

/* On the mock, which logs each call: an inject that is still on its link at exit. */
static void exits(void)
{
	open_with(FI_TAGGED);
	MUST(steer->add("rule far then link latency=100ms", NULL, 0));
	mock_script_of(&rig.domain->fid)->log = stdout;
	MUST(fi_tinject(node.ep, "bye", 4, node.addr, 2));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
#define ROW(function) { #function, function }
		ROW(closes_descriptors),
		ROW(waits),
		ROW(address_space),
		ROW(closes_endpoints),
		ROW(small_stack),
		ROW(dies_of_a_failure),
		ROW(reopens),
		ROW(device_memory),
		ROW(refused_later),
		ROW(exits),
	};

	EXPECT(argc == 3);
	provider = argv[1];
	alarm(90);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (!strcmp(cases[i].name, argv[2])) {
			cases[i].run();
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
