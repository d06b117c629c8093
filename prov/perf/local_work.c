/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records what a process does besides communicating, which tells a slow job from a hung one.
 * /proc/self/io stays open, for the reason that cpu_wait.c gives.
 */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "prov/perf/symptom_parts.h"
#include "prov/perf/user_threads.h"
#include "src/record/mpi.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define WINDOW_NS (500 * NS_PER_MS)
/* An occasional line of output does not count as work. */
#define MIN_CHARACTERS 4096
/* The record's own pages count as written each time they are dirtied, in folios of 2 MiB. */
#define MIN_BLOCK_BYTES (4 << 20)

static struct {
	struct record_local_work *block;
	struct owned_fd io;
	uint64_t characters;
	uint64_t own_characters; /* fiscope itself has read this many, from /proc and /sys. */
	uint64_t block_bytes;
	uint64_t sleeps;
	uint64_t window_start;
} watch;

void local_work_open(void)
{
	if (!owned_fd_is_intact(&watch.io))
		owned_fd_adopt(&watch.io, fd_open("/proc/self/io", O_RDONLY));
}

void local_work_forked(void)
{
	owned_fd_close(&watch.io);
	memset(&watch, 0, sizeof(watch));
}

static uint64_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/*
 * rchar and wchar rise only when a call returns. read_bytes and write_bytes rise during a long one.
 */
static bool has_done_io(void)
{
	uint64_t characters = watch.characters, block_bytes = watch.block_bytes;
	uint64_t own_characters = watch.own_characters;
	char text[256] = "";

	local_work_open();
	if (!watch.io.number || pread(watch.io.number, text, sizeof(text) - 1, 0) <= 0)
		return false;
	watch.own_characters = small_file_bytes_read();
	characters += watch.own_characters - own_characters;
	watch.characters = number_after(text, "rchar:") + number_after(text, "wchar:");
	watch.block_bytes =
		number_after(text, "\nread_bytes:") + number_after(text, "\nwrite_bytes:");
	return elapsed(characters, watch.characters) >= MIN_CHARACTERS ||
	       elapsed(block_bytes, watch.block_bytes) >=
		       LOAD(writer_header()->used) + MIN_BLOCK_BYTES;
}

static bool is_in_mpi(const struct record_mpi_thread *thread, uint64_t now)
{
	uint64_t last = LOAD_ACQUIRE(thread->calls) - 1;
	uint64_t ended = LOAD(thread->latest[last % MPI_LATEST_CALLS].ended);

	return !ended || elapsed(ended, now) < WINDOW_NS;
}

static bool works_beside_mpi(uint64_t now)
{
	bool is_any_inside = false;

	WRITER_EACH (record_mpi_thread, thread, BLOCK_MPI_THREAD)
		is_any_inside |= LOAD(thread->tid) && is_in_mpi(thread, now);
	WRITER_EACH (record_mpi_thread, thread, BLOCK_MPI_THREAD)
		if (is_any_inside && LOAD(thread->tid) && !is_in_mpi(thread, now) &&
		    thread_may_work(LOAD(thread->tid)))
			return true;
	return false;
}

/* user_threads_are_blocked() is worth its cost only where its answer can prove a deadlock. */
static bool may_be_deadlocked_with_threads(uint64_t now)
{
	bool is_multiple = false, has_long_call = false;

	WRITER_EACH (record_mpi_layer, layer, BLOCK_MPI_LAYER)
		is_multiple = LOAD(layer->flags) & LAYER_THREAD_MULTIPLE;
	WRITER_EACH (record_mpi_thread, thread, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *call = mpi_latest_call(thread);

		has_long_call |=
			call && !LOAD(call->ended) && elapsed(LOAD(call->began), now) >= WINDOW_NS;
	}
	return is_multiple && has_long_call;
}

static uint64_t sleeps_of(int who)
{
	struct rusage usage;

	return getrusage(who, &usage) ? 0 : (uint64_t)usage.ru_nvcsw;
}

void local_work_tick(uint64_t now)
{
	static const struct record_local_work empty;
	uint64_t sleeps;

	if (elapsed(watch.window_start, now) < WINDOW_NS)
		return;
	watch.window_start = now;
	if (!watch.block && !(watch.block = writer_append(NEW_BLOCK(BLOCK_LOCAL_WORK, empty))))
		return;
	if (elapsed(LOAD(writer_header()->heartbeat), now) >= STOPPED_AFTER_NS &&
	    !(LOAD(writer_header()->flags) & RECORD_IDLE))
		STORE(watch.block->resumed, now);
	if (has_done_io())
		STORE(watch.block->file_io, now);
	if (works_beside_mpi(now))
		STORE(watch.block->thread_at_work, now);
	if (may_be_deadlocked_with_threads(now) && user_threads_are_blocked())
		STORE(watch.block->threads_blocked, now);
	if (is_sandboxed())
		return;
	sleeps = elapsed(sleeps_of(RUSAGE_THREAD), sleeps_of(RUSAGE_SELF));
	STORE(watch.block->window_sleeps, elapsed(watch.sleeps, sleeps));
	watch.sleeps = sleeps;
}
