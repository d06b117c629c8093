/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The benchmark's loops: a process sends itself 64-byte tagged messages over shm.
 *
 *   loop WORKLOAD [PARAMETER [ROUNDS]]
 *
 * For each line of its input it runs a stretch, and prints the nanoseconds per round. With ROUNDS
 * it ends with just that many, between two calls of getppid(), for callgrind to count.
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
/* Enough to fill the caches, and to spend what the sampler has saved up since the last turn. */
#define WARM_UP_NS 4000000
#define ROUNDS_PER_CLOCK_READ 512

struct worker {
	struct rig rig;
	struct node node;
	size_t window;
	struct fi_context2 *contexts;
	char out[SIZE], in[SIZE];
	double ns_per_round;
	int cpu;
} __attribute__((aligned(128)));

static void (*run_round)(struct worker *worker);
static long fixed_rounds;
static bool counting, has_turn;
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

static double time_stretch(struct worker *worker, uint64_t span_ns)
{
	size_t batch = ROUNDS_PER_CLOCK_READ / worker->window + 1, rounds = 0;
	uint64_t start = rig_now_ns(), spent;

	do {
		for (size_t i = 0; i < batch; i++)
			run_round(worker);
		rounds += batch;
	} while ((spent = rig_now_ns() - start) < span_ns);
	return (double)spent / (double)(rounds * worker->window);
}

static void pin(const struct worker *worker)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(worker->cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static bool take_turn(struct worker *worker)
{
	pthread_barrier_wait(&in_step);
	if (!has_turn)
		return false;
	time_stretch(worker, WARM_UP_NS);
	worker->ns_per_round = time_stretch(worker, STRETCH_NS);
	pthread_barrier_wait(&in_step);
	return true;
}

static void *follow(void *worker)
{
	pin(worker);
	while (take_turn(worker))
		;
	return NULL;
}

static void lead(struct worker *workers)
{
	pin(workers);
	while (has_turn = getchar() != EOF, take_turn(workers)) {
		double first = workers[0].ns_per_round, second = workers[1].ns_per_round;

		printf("%.3f\n", first > second ? first : second);
		fflush(stdout);
	}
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
		EXPECT(!pthread_create(&second, NULL, follow, &workers[1]));
	lead(workers);
	if (count > 1)
		pthread_join(second, NULL);
	if (fixed_rounds)
		count_rounds(&workers[0]);
	for (unsigned int i = 0; i < count; i++) {
		node_close(&workers[i].node);
		rig_close(&workers[i].rig);
	}
	return 0;
}
