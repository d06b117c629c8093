/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * threads PROVIDER THREADS COUNT SIZE
 *
 * Every thread sends COUNT messages between the same two endpoints, reads whichever thread's
 * completions come, and now and then registers memory.
 */

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "fabtests/common/rig.h"

#define MAX_THREADS 64
#define LARGEST 256
#define MESSAGES_PER_REGISTRATION 10

struct request {
	struct fi_context2 context;
	atomic_bool pending;
	char bytes[LARGEST];
};

struct worker {
	pthread_t thread;
	struct request send, receive;
};

static struct rig rig;
static struct node sender, receiver;
static struct worker workers[MAX_THREADS];
static pthread_barrier_t all_started;
static size_t count, size;

static void read_completions(struct node *node)
{
	struct fi_cq_tagged_entry entries[4];
	ssize_t ret = fi_cq_read(node->cq, entries, 4);

	for (ssize_t i = 0; ret != -FI_EAGAIN && i < MUST(ret); i++)
		EXPECT(atomic_exchange(&((struct request *)entries[i].op_context)->pending, false));
}

static void make_progress(void)
{
	read_completions(&sender);
	read_completions(&receiver);
	sched_yield();
}

static bool was_refused(ssize_t ret)
{
	if (ret != -FI_EAGAIN)
		return MUST(ret);
	make_progress();
	return true;
}

static void exchange(struct worker *worker, uint64_t tag)
{
	struct request *send = &worker->send, *receive = &worker->receive;

	memset(send->bytes, (int)tag, size);
	send->pending = receive->pending = true;
	while (was_refused(
		fi_trecv(receiver.ep, receive->bytes, size, NULL, FI_ADDR_UNSPEC, tag, 0, receive)))
		;
	while (was_refused(fi_tsend(sender.ep, send->bytes, size, NULL, receiver.addr, tag, send)))
		;
	while (send->pending || receive->pending)
		make_progress();
	EXPECT(!memcmp(send->bytes, receive->bytes, size));
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	uint64_t first_tag = (uint64_t)(worker - workers) * count;
	struct fid_mr *mr;

	pthread_barrier_wait(&all_started);
	for (uint64_t tag = first_tag; tag < first_tag + count; tag++) {
		exchange(worker, tag);
		if (tag % MESSAGES_PER_REGISTRATION)
			continue;
		MUST(fi_mr_reg(rig.domain, worker->send.bytes, size, FI_SEND, 0, tag, 0, &mr,
			       NULL));
		MUST(fi_close(&mr->fid));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct fi_info *hints;
	unsigned int threads;

	EXPECT(argc == 5);
	threads = (unsigned int)strtoul(argv[2], NULL, 0);
	count = strtoul(argv[3], NULL, 0);
	size = strtoul(argv[4], NULL, 0);
	EXPECT(threads <= MAX_THREADS && size <= LARGEST);
	hints = rig_hints(argv[1], FI_TAGGED);
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	rig_open(&rig, hints);
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);

	EXPECT(!pthread_barrier_init(&all_started, NULL, threads));
	for (size_t i = 0; i < threads; i++)
		EXPECT(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (size_t i = 0; i < threads; i++)
		EXPECT(!pthread_join(workers[i].thread, NULL));

	node_close(&sender);
	node_close(&receiver);
	rig_close(&rig);
	return 0;
}
