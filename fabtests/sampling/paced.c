/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Uses libfabric in a known rhythm for 1.5 s: paced PROVIDER PATTERN [in-thread]. It prints the
 * seconds that it spent communicating, by its own clock, and then the seconds in all.
 */

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "fabtests/common/rig.h"

#define US 1000ULL
#define MS 1000000ULL
#define RUN_NS (1500 * MS)

static struct rig rig;
static struct node node;
static struct fid_cq *sleepy_cq;
static uint64_t inside_ns;

static void compute(uint64_t ns)
{
	for (uint64_t until = rig_now_ns() + ns; rig_now_ns() < until;)
		;
}

static void poll_in_vain(void)
{
	struct fi_cq_tagged_entry entry;

	EXPECT(fi_cq_read(node.cq, &entry, 1) == -FI_EAGAIN);
}

static void spin(void)
{
	for (uint64_t until = rig_now_ns() + 7 * MS; rig_now_ns() < until;)
		for (int i = 0; i < 100; i++)
			poll_in_vain();
}

static void send_to_self(void)
{
	static char out[256 << 10], in[sizeof(out)];
	struct fi_cq_tagged_entry entry;
	struct fi_context2 contexts[2];
	ssize_t ret;

	MUST(fi_recv(node.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, &contexts[0]));
	while ((ret = fi_send(node.ep, out, sizeof(out), NULL, node.addr, &contexts[1])) ==
	       -FI_EAGAIN)
		fi_cq_read(node.cq, NULL, 0);
	MUST(ret);
	for (int left = 2; left;)
		left -= fi_cq_read(node.cq, &entry, 1) == 1;
}

/* The first call fills the receive queue. */
static void post_in_vain(void)
{
	static char in[8];

	for (int refusals = 0; refusals < 1000;)
		refusals +=
			fi_recv(node.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, NULL) == -FI_EAGAIN;
}

static void block(void)
{
	struct fi_cq_tagged_entry entry;

	EXPECT(fi_cq_sread(sleepy_cq, &entry, 1, NULL, 23) < 0);
}

static void sleep_on_descriptor(void)
{
	struct pollfd wanted = { .events = POLLIN };
	struct fid *fid = &sleepy_cq->fid;

	MUST(fi_control(fid, FI_GETWAIT, &wanted.fd));
	MUST(fi_trywait(rig.fabric, &fid, 1));
	EXPECT(!poll(&wanted, 1, 23));
	poll_in_vain();
}

static const struct pattern {
	const char *name;
	void (*communicate)(void);
	uint64_t computing_ns;
} patterns[] = {
	{ "polls-while-computing", poll_in_vain, 50 * US },
	{ "sends-while-computing", send_to_self, 300 * US },
	{ "spins", spin, 0 },
	{ "spins-then-computes", spin, 36 * MS },
	{ "is-refused", post_in_vain, 0 },
	{ "blocks", block, 14 * MS },
	{ "sleeps-on-descriptor", sleep_on_descriptor, 14 * MS },
};

static void *run(void *arg)
{
	const struct pattern *pattern = arg;
	uint64_t start = rig_now_ns(), before;

	while ((before = rig_now_ns()) < start + RUN_NS) {
		pattern->communicate();
		inside_ns += rig_now_ns() - before;
		compute(pattern->computing_ns);
	}
	printf("%f %f\n", (double)inside_ns / 1e9, (double)(rig_now_ns() - start) / 1e9);
	return NULL;
}

/* The main thread uses the fabric too, and then sleeps. */
static void run_in_thread(const struct pattern *pattern)
{
	pthread_t thread;

	compute(30 * MS);
	poll_in_vain();
	EXPECT(!pthread_create(&thread, NULL, run, (void *)pattern));
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };
	struct fi_info *hints;
	int is_udp;

	EXPECT(argc >= 3);
	is_udp = !strcmp(argv[1], "udp");
	hints = rig_hints(argv[1], FI_MSG);
	hints->ep_attr->type = is_udp ? FI_EP_DGRAM : FI_EP_RDM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	if (is_udp)
		MUST(fi_cq_open(rig.domain, &attr, &sleepy_cq, NULL));
	for (size_t i = 0; i < sizeof(patterns) / sizeof(*patterns); i++) {
		if (strcmp(argv[2], patterns[i].name) != 0)
			continue;
		if (argc > 3)
			run_in_thread(&patterns[i]);
		else
			run((void *)&patterns[i]);
	}
	if (sleepy_cq)
		MUST(fi_close(&sleepy_cq->fid));
	node_close(&node);
	rig_close(&rig);
	return 0;
}
