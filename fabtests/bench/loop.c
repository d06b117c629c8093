/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The benchmark's loops: a process sends itself 64-byte tagged messages over shm.
 *
 *   loop WORKLOAD [PARAMETER [ROUNDS]]
 *
 * Prints the nanoseconds per round of its fastest stretch. With ROUNDS it runs just that many,
 * between two calls of getppid(), for callgrind to count.
 */

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define SIZE 64
#define TAG 7
#define MOST_THREADS 2
/* A stretch spans several of the core's ticks, so that the cost of sampling is in it. */
#define STRETCH_NS 20000000
#define STRETCHES 6
#define WARM_UP_STRETCHES 3
#define ROUNDS_PER_CLOCK_READ 512

struct worker {
	struct rig rig;
	struct node node;
	size_t window;
	struct fi_context2 *contexts;
	char out[SIZE], in[SIZE];
	double best;
	int cpu;
} __attribute__((aligned(128)));

static void (*run_round)(struct worker *worker);
static long fixed_rounds;
static bool counting;
static pthread_barrier_t in_step;

static void reap(struct worker *worker, size_t count)
{
	struct fi_cq_tagged_entry entries[16];

	while (count) {
		ssize_t ret = fi_cq_read(worker->node.cq, entries, 16);

		if (ret != -FI_EAGAIN)
			count -= (size_t)MUST(ret);
	}
}

static void exchange(struct worker *worker)
{
	struct fid_ep *ep = worker->node.ep;
	struct fi_context2 *context = worker->contexts;
	ssize_t ret;

	for (size_t i = 0; i < worker->window; i++)
		MUST(fi_trecv(ep, worker->in, SIZE, NULL, FI_ADDR_UNSPEC, TAG, 0, context++));
	for (size_t i = 0; i < worker->window; i++, context++) {
		while ((ret = fi_tsend(ep, worker->out, SIZE, NULL, worker->node.addr, TAG,
				       context)) == -FI_EAGAIN)
			fi_cq_read(worker->node.cq, NULL, 0);
		MUST(ret);
	}
	reap(worker, 2 * worker->window);
}

static void poll_empty(struct worker *worker)
{
	struct fi_cq_tagged_entry entry;

	EXPECT(fi_cq_read(worker->node.cq, &entry, 1) == -FI_EAGAIN);
}

/* Untagged receives, which shm keeps apart from the tagged ones and so never searches. */
static void leave_outstanding(struct worker *worker, size_t count)
{
	struct fi_context2 *contexts = worker->contexts + 2 * worker->window;

	for (size_t i = 0; i < count; i++)
		MUST(fi_recv(worker->node.ep, worker->in, SIZE, NULL, FI_ADDR_UNSPEC,
			     &contexts[i]));
}

static double time_stretch(struct worker *worker)
{
	size_t batch = ROUNDS_PER_CLOCK_READ / worker->window + 1, rounds = 0;
	uint64_t start = rig_now_ns(), spent;

	do {
		for (size_t i = 0; i < batch; i++)
			run_round(worker);
		rounds += batch;
	} while ((spent = rig_now_ns() - start) < STRETCH_NS);
	return (double)spent / (double)(rounds * worker->window);
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(worker->cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (int i = -WARM_UP_STRETCHES; i < (fixed_rounds ? 0 : STRETCHES); i++) {
		double ns;

		pthread_barrier_wait(&in_step);
		ns = time_stretch(worker);
		if (i == 0 || ns < worker->best)
			worker->best = ns;
	}
	return NULL;
}

/* Callgrind slows the job but not the clock, so the core's ticks are held up while it counts. */
__attribute__((visibility("default"))) int nanosleep(const struct timespec *span,
						     struct timespec *left)
{
	while (__atomic_load_n(&counting, __ATOMIC_RELAXED))
		clock_nanosleep(CLOCK_MONOTONIC, 0, span, NULL);
	errno = clock_nanosleep(CLOCK_MONOTONIC, 0, span, left);
	return errno ? -1 : 0;
}

static void count_rounds(struct worker *worker)
{
	__atomic_store_n(&counting, true, __ATOMIC_RELAXED);
	for (long i = 0; i < fixed_rounds; i += (long)worker->window)
		run_round(worker);
	getppid();
	for (long i = 0; i < fixed_rounds; i += (long)worker->window)
		run_round(worker);
	getppid();
	__atomic_store_n(&counting, false, __ATOMIC_RELAXED);
}

static int nth_cpu_from_last(int n)
{
	cpu_set_t cpus;
	int cpu, last = 0;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (cpu = CPU_SETSIZE - 1; cpu >= 0 && n >= 0; cpu--) {
		if (CPU_ISSET(cpu, &cpus)) {
			last = cpu;
			n--;
		}
	}
	return last;
}

static void open_worker(struct worker *worker, const char *workload, size_t parameter)
{
	struct fi_info *hints = rig_hints("shm", FI_MSG | FI_TAGGED);
	size_t outstanding = strcmp(workload, "outstanding") ? 0 : parameter;

	hints->domain_attr->threading =
		strcmp(workload, "safe") ? FI_THREAD_DOMAIN : FI_THREAD_SAFE;
	worker->window = strcmp(workload, "window") ? 1 : parameter;
	worker->contexts = calloc(2 * worker->window + outstanding, sizeof(struct fi_context2));
	EXPECT(worker->contexts && worker->window);
	rig_open(&worker->rig, hints);
	node_open(&worker->node, &worker->rig, FI_CQ_FORMAT_TAGGED, 0);
	leave_outstanding(worker, outstanding);
}

int main(int argc, char **argv)
{
	static struct worker workers[MOST_THREADS];
	size_t parameter = argc > 2 ? strtoul(argv[2], NULL, 0) : 1;
	unsigned int count;
	pthread_t second;

	EXPECT(argc > 1);
	count = strcmp(argv[1], "threads") ? 1 : MOST_THREADS;
	fixed_rounds = argc > 3 ? strtol(argv[3], NULL, 0) : 0;
	run_round = strcmp(argv[1], "empty") ? exchange : poll_empty;
	pthread_barrier_init(&in_step, NULL, count);
	for (unsigned int i = 0; i < count; i++) {
		open_worker(&workers[i], argv[1], parameter);
		workers[i].cpu = nth_cpu_from_last((int)i);
	}
	if (count > 1)
		EXPECT(!pthread_create(&second, NULL, work, &workers[1]));
	work(&workers[0]);
	if (count > 1)
		pthread_join(second, NULL);
	if (fixed_rounds)
		count_rounds(&workers[0]);
	printf("%.3f\n", workers[0].best > workers[1].best ? workers[0].best : workers[1].best);
	for (unsigned int i = 0; i < count; i++) {
		node_close(&workers[i].node);
		rig_close(&workers[i].rig);
	}
	return 0;
}
