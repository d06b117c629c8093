/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements FI_PERF_CNTR, which counts user-space instructions or cycles in each timed call. */

#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/base/heap.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/text/text.h"

struct thread_counter {
	struct owned_fd fd;
	uint64_t id; /* This is the kernel's id of the event, or 0 until the first reading. */
	bool unavailable;
	uint64_t before[2]; /* Index 1 is for a stacked provider's nested call. */
};

static uint64_t event_config;
static pthread_key_t counter_key;

static int open_counter(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = event_config,
		.read_format = PERF_FORMAT_ID,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The id is checked, since the job may have closed our descriptor and another counter reused it. */
static bool read_counter(struct thread_counter *counter, uint64_t *value)
{
	struct {
		uint64_t value;
		uint64_t id;
	} reading;

	if (!owned_fd_is_intact(&counter->fd) ||
	    read(counter->fd.number, &reading, sizeof(reading)) != sizeof(reading) ||
	    (counter->id && counter->id != reading.id))
		return false;
	counter->id = reading.id;
	*value = reading.value;
	return true;
}

static void close_counter(void *state)
{
	struct thread_counter *counter = state;
	uint64_t value;

	if (counter && read_counter(counter, &value))
		owned_fd_close(&counter->fd);
	heap_free(counter);
}

const char *pmu_start(void)
{
	const char *wanted = secure_getenv("FI_PERF_CNTR");
	bool cycles = wanted && text_list_find("cpu_cycles", '|', wanted) == 0;
	int fd;

	if (!wanted)
		return NULL;
	if (is_sandboxed()) {
		say("FI_PERF_CNTR is ignored under FI_SCOPE_SANDBOX; calls are still counted and timed");
		return NULL;
	}
	if (!cycles && text_list_find("cpu_instr", '|', wanted) < 0)
		say("FI_PERF_CNTR=\"%s\" is not valid: it takes cpu_instr or cpu_cycles; "
		    "using cpu_instr",
		    wanted);
	event_config = cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_HW_INSTRUCTIONS;
	fd = open_counter();
	if (fd < 0) {
		say("FI_PERF_CNTR is set, but %s; calls are still counted and timed",
		    errno == EACCES || errno == EPERM ?
			    "kernel.perf_event_paranoid forbids the use of the PMU" :
		    errno == EMFILE ? "the process has no descriptor to spare" :
				      "this machine offers no PMU");
		return NULL;
	}
	close(fd);
	if (pthread_key_create(&counter_key, close_counter))
		return NULL;
	return cycles ? "cpu_cycles" : "cpu_instr";
}

static void reopen_counter(struct thread_counter *counter)
{
	*counter = (struct thread_counter){ 0 };
	counter->unavailable = owned_fd_adopt(&counter->fd, open_counter()) < 0;
	if (counter->unavailable)
		fiscope_warn(
			"no-pmu-counter",
			"cannot open a PMU counter (%s), so FI_PERF_CNTR leaves some threads out",
			strerror(errno));
}

void pmu_call_begins(struct fiscope_op *op)
{
	struct thread_counter *counter = pthread_getspecific(counter_key);

	if (!counter) {
		counter = heap_alloc(sizeof(*counter));
		if (!counter || pthread_setspecific(counter_key, counter)) {
			heap_free(counter);
			return;
		}
	}
	if (counter->unavailable)
		return;
	if (!read_counter(counter, &counter->before[op->obj->inner])) {
		reopen_counter(counter);
		read_counter(counter, &counter->before[op->obj->inner]);
	}
	/* The clock restarts, so that these system calls do not count in the call's time. */
	op->start = fiscope_now();
}

void pmu_call_ends(const struct fiscope_op *op, struct record_counts *counts)
{
	struct thread_counter *counter = pthread_getspecific(counter_key);
	uint64_t *before = counter ? &counter->before[op->obj->inner] : NULL;
	uint64_t after;

	if (before && *before && !op->failed && read_counter(counter, &after)) {
		ATOMIC_ADD(counts->pmu_weight, op->weight);
		ATOMIC_ADD(counts->pmu_sum, (after - *before) * op->weight);
	}
	if (before)
		*before = 0;
}

/* The inherited descriptor counts the parent's thread. */
void pmu_forked(void)
{
	close_counter(pthread_getspecific(counter_key));
	pthread_setspecific(counter_key, NULL);
}
