/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Traffic that is hard to capture truly: cases PROVIDER CASE. */

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define THREADS 4
#define THREAD_MESSAGES 2000

struct link {
	struct rig rig;
	struct node from, to;
	struct fi_context2 sent, received;
	size_t refusals, expected;
	char in[64];
};

static const char *provider;
static struct link one;

static void open_link(struct link *link, uint64_t caps, enum fi_cq_format format)
{
	struct fi_info *hints = rig_hints(provider, FI_MSG | FI_TAGGED | caps);

	hints->domain_attr->mr_mode |= FI_MR_HMEM;
	rig_open(&link->rig, hints);
	node_open(&link->from, &link->rig, format, 0);
	node_open(&link->to, &link->rig, format, 0);
}

static void close_link(struct link *link)
{
	node_close(&link->from);
	node_close(&link->to);
	rig_close(&link->rig);
}

#define TRY(link, call) POST(call, &(link)->from, &(link)->to, (link)->refusals)

static void await(struct link *link, size_t more)
{
	nodes_await(&link->from, &link->to, link->expected += more);
}

static void post_receive(struct link *link, size_t len, uint64_t tag)
{
	TRY(link,
	    fi_trecv(link->to.ep, link->in, len, NULL, FI_ADDR_UNSPEC, tag, 0, &link->received));
}

static void post_send(struct link *link, const char *text, uint64_t tag)
{
	TRY(link,
	    fi_tsend(link->from.ep, text, strlen(text), NULL, link->to.addr, tag, &link->sent));
}

static void exchange(struct link *link, const char *text, uint64_t tag)
{
	post_receive(link, sizeof(link->in), tag);
	post_send(link, text, tag);
	await(link, 2);
}

/* Polls the receiver until it has an entry, and returns that entry's error. */
static int await_receiver(struct link *link)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t ret;

	while ((ret = fi_cq_read(link->to.cq, &entry, 1)) == -FI_EAGAIN)
		node_poll(&link->from);
	if (ret == -FI_EAVAIL)
		MUST(fi_cq_readerr(link->to.cq, &entry, 0));
	return entry.err;
}

static void gathered(void)
{
	struct iovec pieces[] = { { "one,", 4 }, { "two,", 4 }, { "three", 5 } };
	struct iovec halves[] = { { one.in, 4 }, { one.in + 32, 32 } };

	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	TRY(&one, fi_trecvv(one.to.ep, halves, NULL, 2, FI_ADDR_UNSPEC, 1, 0, &one.received));
	TRY(&one, fi_tsendv(one.from.ep, pieces, NULL, 3, one.to.addr, 1, &one.sent));
	await(&one, 2);
}

static void bare_completions(void)
{
	open_link(&one, 0, FI_CQ_FORMAT_CONTEXT);
	exchange(&one, "unknown", 7);
}

static void truncated(void)
{
	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	post_receive(&one, 4, 1);
	post_send(&one, "too long", 1);
	EXPECT(abs(await_receiver(&one)) == FI_ETRUNC);
}

/* One message arrives; a probe, a cancelled receive and an abandoned one are not arrivals. */
static void no_arrivals(void)
{
	struct fi_msg_tagged probe = { .addr = FI_ADDR_UNSPEC, .tag = 1, .context = &one.received };

	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	post_send(&one, "peeked", 1);
	do
		TRY(&one, fi_trecvmsg(one.to.ep, &probe, FI_PEEK | FI_COMPLETION));
	while (await_receiver(&one));
	post_receive(&one, sizeof(one.in), 1);
	EXPECT(!await_receiver(&one));
	post_receive(&one, sizeof(one.in), 2);
	MUST(fi_cancel(&one.to.ep->fid, &one.received));
	EXPECT(await_receiver(&one) == FI_ECANCELED);
	post_receive(&one, sizeof(one.in), 3);
}

static void multi_receive(void)
{
	static const char *const words[] = { "first", "second", "third" };
	static char room[1 << 20];
	struct iovec whole = { room, sizeof(room) };
	struct fi_msg msg = { &whole, NULL, 1, FI_ADDR_UNSPEC, &one.received, 0 };

	open_link(&one, FI_MULTI_RECV, FI_CQ_FORMAT_TAGGED);
	TRY(&one, fi_recvmsg(one.to.ep, &msg, FI_MULTI_RECV | FI_COMPLETION));
	for (size_t i = 0; i < 3; i++) {
		TRY(&one,
		    fi_send(one.from.ep, words[i], strlen(words[i]), NULL, one.to.addr, &one.sent));
		await(&one, 2);
	}
}

static void remote_write(void)
{
	struct fid_mr *mr;

	open_link(&one, FI_RMA, FI_CQ_FORMAT_TAGGED);
	mr = rig_register(&one.rig, one.in, sizeof(one.in));
	TRY(&one, fi_writedata(one.from.ep, "written", 7, NULL, 0x77, one.to.addr,
			       rig_remote_address(&one.rig, one.in), fi_mr_key(mr), &one.sent));
	await(&one, 2);
	MUST(fi_close(&mr->fid));
}

static void hmem_endpoint(void)
{
	open_link(&one, FI_HMEM, FI_CQ_FORMAT_TAGGED);
	exchange(&one, "on a device", 1);
}

/* cxi takes device memory even here, on an endpoint that has FI_HMEM. */
static void hmem_inject(void)
{
	open_link(&one, FI_HMEM, FI_CQ_FORMAT_TAGGED);
	post_receive(&one, sizeof(one.in), 1);
	TRY(&one, fi_tinject(one.from.ep, "on a device", 11, one.to.addr, 1));
	await(&one, 1);
}

/* Whether the provider accepts the registration does not matter. */
static void device_registration(void)
{
	struct iovec region = { one.in, sizeof(one.in) };
	struct fi_mr_attr attr = {
		.mr_iov = &region, .iov_count = 1, .access = FI_RECV, .iface = FI_HMEM_CUDA
	};
	struct fid_mr *mr;

	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	exchange(&one, "on the host", 1);
	if (!fi_mr_regattr(one.rig.domain, &attr, 0, &mr))
		MUST(fi_close(&mr->fid));
	exchange(&one, "on a device", 2);
}

static void *run_thread(void *link)
{
	for (uint64_t tag = 0; tag < THREAD_MESSAGES; tag++)
		exchange(link, "threaded", tag);
	return NULL;
}

static void threads(void)
{
	static struct link links[THREADS];
	pthread_t running[THREADS];

	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	for (size_t i = 0; i < THREADS; i++)
		open_link(&links[i], 0, FI_CQ_FORMAT_TAGGED);
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(!pthread_create(&running[i], NULL, run_thread, &links[i]));
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(!pthread_join(running[i], NULL));
	for (size_t i = 0; i < THREADS; i++)
		close_link(&links[i]);
}

static void run_child(bool talks)
{
	static struct link own;
	pid_t child = (pid_t)MUST(fork());
	int status;

	if (!child && talks) {
		open_link(&own, 0, FI_CQ_FORMAT_TAGGED);
		exchange(&own, "child", 2);
	}
	if (!child)
		exit(EXIT_SUCCESS);
	EXPECT(waitpid(child, &status, 0) == child && !status);
}

static void forks(void)
{
	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	exchange(&one, "before", 1);
	run_child(false);
	run_child(true);
	exchange(&one, "after", 3);
}

static void main_thread_ends(void)
{
	open_link(&one, 0, FI_CQ_FORMAT_TAGGED);
	exchange(&one, "last words", 1);
	close_link(&one);
	pthread_exit(NULL);
}

#define CASE(function)                   \
	if (!strcmp(argv[2], #function)) \
	function()

int main(int argc, char **argv)
{
	EXPECT(argc == 3);
	provider = argv[1];
	CASE(gathered);
	CASE(bare_completions);
	CASE(truncated);
	CASE(no_arrivals);
	CASE(multi_receive);
	CASE(remote_write);
	CASE(hmem_endpoint);
	CASE(hmem_inject);
	CASE(device_registration);
	CASE(threads);
	CASE(forks);
	CASE(main_thread_ends);
	EXPECT(one.rig.info);
	close_link(&one);
	return 0;
}
