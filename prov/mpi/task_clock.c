/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/task_clock.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define RING_SIZE (32 << 10)
#define MAX_HELD 128
/* Opening an event takes too long for a program that starts a thread for each message. */
#define MAX_STARTS 64

/* The kernel gives the registers in the order of their bits. */
#ifdef __aarch64__
#define SAMPLED_REGISTERS                                                                     \
	(1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP | \
	 1ULL << PERF_REG_ARM64_PC)
enum { FP, LR, SP, PC, REGISTER_COUNT };
#else
#define SAMPLED_REGISTERS (1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP)
enum { FP, SP, PC, REGISTER_COUNT, LR = FP };
#endif

struct kernel_sample {
	struct perf_event_header header;
	uint64_t abi;
	uint64_t registers[REGISTER_COUNT];
	uint64_t stack_size;
	uint8_t stack[STACK_COPY_SIZE];
	uint64_t stack_copied;
};

enum { SAMPLE_NEVER, SAMPLE_ALWAYS, SAMPLE_AUTO };

static const struct perf_event_mmap_page no_page;
static struct task_clock *clocks;
static uint64_t setting;

void task_clock_init(struct task_clock *clock)
{
	if (!clocks)
		setting = is_sandboxed() ? SAMPLE_NEVER : setting_value(SETTING_PERF_FUNCTIONS);
	*clock = (struct task_clock){ .page = &no_page,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .next = clocks };
	STORE_RELEASE(clocks, clock);
}

/*
 * A seccomp filter may kill the process for perf_event_open(), and nothing tells whether it would.
 */
static bool may_have_seccomp_filter(char *status, size_t size)
{
	return read_small_file_at(status, size, "/proc/thread-self/status") <= 0 ||
	       !strstr(status, "\nSeccomp:\t0");
}

static size_t ring_size(void)
{
	return max_u64(RING_SIZE, (size_t)getpagesize());
}

static void replace_ring(struct task_clock *clock, void *ring, uint32_t period_level)
{
	pthread_mutex_lock(&clock->lock);
	if (clock->ring)
		munmap(clock->ring, (size_t)getpagesize() + ring_size());
	clock->ring = ring;
	clock->page = ring ? ring : &no_page;
	clock->period_level = period_level;
	clock->count = clock->level = 0;
	pthread_mutex_unlock(&clock->lock);
}

static enum function_sampling open_ring(struct task_clock *clock, uint32_t period_level)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = COMPUTING_PERIOD_NS << period_level,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = SAMPLED_REGISTERS,
		.sample_stack_user = STACK_COPY_SIZE,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	void *ring;
	int fd;

	clock->wanted_level = period_level;
	if (setting == SAMPLE_AUTO &&
	    may_have_seccomp_filter((char *)clock->held, MAX_HELD * sizeof(*clock->held)))
		return FUNCTIONS_UNDER_SECCOMP;
	fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return errno == EACCES ? FUNCTIONS_FORBIDDEN : FUNCTIONS_UNAVAILABLE;
	ring = mmap(NULL, (size_t)getpagesize() + ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
		    fd, 0);
	close(fd);
	if (ring == MAP_FAILED)
		return FUNCTIONS_UNAVAILABLE;
	replace_ring(clock, ring, period_level);
	return FUNCTIONS_SAMPLED;
}

enum function_sampling task_clock_start(struct task_clock *clock)
{
	static unsigned int starts;

	if (setting == SAMPLE_NEVER)
		return FUNCTIONS_TURNED_OFF;
	if (ATOMIC_ADD(starts, 1) > MAX_STARTS)
		return FUNCTIONS_UNAVAILABLE;
	if (!clock->held && !(clock->held = calloc(MAX_HELD, sizeof(*clock->held))))
		return FUNCTIONS_UNAVAILABLE;
	return open_ring(clock, 0);
}

/* Changing the period in place would take a descriptor. If no event opens, the old one goes on. */
void task_clock_lengthen(struct task_clock *clock, uint32_t period_level)
{
	if (clock->ring && period_level > clock->wanted_level)
		open_ring(clock, period_level);
}

void task_clock_stop(struct task_clock *clock)
{
	replace_ring(clock, NULL, 0);
}

void task_clock_forked(struct task_clock *clock)
{
	clock->ring = NULL;
	clock->page = &no_page;
}

static void hold(struct task_clock *clock, const struct kernel_sample *sample)
{
	struct stack_copy *copy;

	if (clock->count >> clock->level == MAX_HELD) {
		clock->level++;
		for (size_t i = 0; i < MAX_HELD / 2; i++)
			clock->held[i] = clock->held[kept_half(i, clock->level)];
	}
	copy = &clock->held[clock->count >> clock->level];
	if (clock->count++ % (1ULL << clock->level))
		return;
	copy->pc = sample->registers[PC];
	copy->sp = sample->registers[SP];
	copy->fp = sample->registers[FP];
	copy->lr = LR == FP ? 0 : sample->registers[LR];
	copy->size = min_u64(sample->stack_copied, STACK_COPY_SIZE);
	memcpy(copy->bytes, sample->stack, copy->size);
}

static void empty_ring(struct task_clock *clock)
{
	const char *data = (const char *)clock->ring + getpagesize();
	uint64_t head = LOAD_ACQUIRE(clock->ring->data_head);
	struct kernel_sample sample;

	for (uint64_t at = clock->ring->data_tail; at < head; at += sample.header.size) {
		size_t offset = at % ring_size();
		size_t before_end = min_u64(sizeof(sample), ring_size() - offset);

		memcpy(mempcpy(&sample, data + offset, before_end), data,
		       sizeof(sample) - before_end);
		if (!sample.header.size)
			break;
		if (sample.header.type == PERF_RECORD_SAMPLE &&
		    sample.header.size == sizeof(sample))
			hold(clock, &sample);
	}
	STORE_RELEASE(clock->ring->data_tail, head);
}

void task_clock_take(struct task_clock *clock,
		     void (*take)(const struct stack_copy *copy, uint64_t weight, void *arg),
		     void *arg)
{
	if (!clock->ring)
		return;
	pthread_mutex_lock(&clock->lock);
	empty_ring(clock);
	for (uint64_t first = 0; take && first < clock->count; first += 1ULL << clock->level)
		take(&clock->held[first >> clock->level],
		     min_u64(clock->count - first, 1ULL << clock->level) << clock->period_level,
		     arg);
	clock->count = clock->level = 0;
	pthread_mutex_unlock(&clock->lock);
}

void task_clocks_tick(void)
{
	for (struct task_clock *clock = LOAD_ACQUIRE(clocks); clock; clock = clock->next) {
		if (pthread_mutex_trylock(&clock->lock))
			continue;
		if (LOAD(clock->page->data_head) - clock->page->data_tail > RING_SIZE / 2)
			empty_ring(clock);
		pthread_mutex_unlock(&clock->lock);
	}
}
