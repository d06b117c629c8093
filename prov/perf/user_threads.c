/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/user_threads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "prov/perf/writer.h"
#include "src/record/mpi.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define MAX_THREADS 512
/* Locks, joins and barriers between threads all sleep in futex(). */
#define FUTEX_TIMEOUT_ARGUMENT 3

struct system_call {
	bool is_known;
	long number; /* The system call's number is 0 for a running thread. */
	uint64_t arguments[FUTEX_TIMEOUT_ARGUMENT + 1];
};

struct thread_list {
	size_t count;
	int tids[MAX_THREADS];
};

static struct thread_list before_init, after_init;
static bool knows_library_threads;

/* Returns whether the list is complete. The calling thread is always there, so none is empty. */
static bool list_threads(struct thread_list *list)
{
	struct directory tasks = { .fd = -1 };
	size_t count = 0;

	if (!is_sandboxed())
		tasks.fd = fd_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
	for (const char *name; (name = directory_next(&tasks));)
		if (*name != '.' && count++ < MAX_THREADS)
			list->tids[count - 1] = (int)strtol(name, NULL, 10);
	list->count = count <= MAX_THREADS ? count : 0;
	return list->count;
}

static bool is_listed(const struct thread_list *list, int tid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->tids[i] == tid)
			return true;
	return false;
}

void user_threads_init_began(void)
{
	if (!before_init.count)
		list_threads(&before_init);
}

void user_threads_init_ended(void)
{
	if (before_init.count && !after_init.count)
		STORE_RELEASE(knows_library_threads, list_threads(&after_init));
}

/* The kernel shows the number of the call in which a thread sleeps, and then its arguments. */
static struct system_call system_call_of(int tid)
{
	struct system_call call;
	char text[160] = "", *rest = text;

	call.is_known = read_small_file(text, sizeof(text), "/proc/self/task/%d/syscall", tid) > 0;
	call.number = strtol(rest, &rest, 10);
	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] = strtoull(rest, &rest, 16);
	return call;
}

bool thread_may_work(int tid)
{
	struct system_call call = system_call_of(tid);

	return call.is_known && call.number != SYS_futex;
}

static bool only_another_thread_can_wake(int tid)
{
	struct system_call call = system_call_of(tid);

	return call.number == SYS_futex && !call.arguments[FUTEX_TIMEOUT_ARGUMENT];
}

static bool is_in_mpi_call(int tid)
{
	WRITER_EACH (record_mpi_thread, thread, BLOCK_MPI_THREAD)
		if (LOAD(thread->tid) == tid && LOAD_ACQUIRE(thread->calls))
			return !LOAD(mpi_latest_call(thread)->ended);
	return false;
}

static bool belongs_to_library(int tid)
{
	return LOAD_ACQUIRE(knows_library_threads) && is_listed(&after_init, tid) &&
	       !is_listed(&before_init, tid);
}

bool user_threads_are_blocked(void)
{
	static struct thread_list threads;
	int self;

	if (!list_threads(&threads))
		return false;
	self = (int)syscall(SYS_gettid);
	for (size_t i = 0; i < threads.count; i++) {
		int tid = threads.tids[i];

		if (tid != self && !belongs_to_library(tid) && !is_in_mpi_call(tid) &&
		    !only_another_thread_can_wake(tid))
			return false;
	}
	return true;
}
