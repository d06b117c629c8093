/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads how long a thread has waited for a CPU. The main thread's file stays open, because
 * reopening it would briefly take the lowest free descriptor, and a single-threaded job may rely on
 * getting that number.
 */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"

static struct owned_fd main_schedstat;

/* owned_fd_get() cannot be used, since a reopened file in /proc may have another inode. */
void cpu_wait_open(void)
{
	if (!owned_fd_is_intact(&main_schedstat))
		owned_fd_adopt(&main_schedstat, fd_open("/proc/self/schedstat", O_RDONLY));
}

void cpu_wait_forked(void)
{
	owned_fd_close(&main_schedstat);
}

static ssize_t read_main_schedstat(char *text, size_t size)
{
	cpu_wait_open();
	return main_schedstat.number ? pread(main_schedstat.number, text, size - 1, 0) : -1;
}

static uint64_t parse_delay(const char *schedstat)
{
	const char *second_field = strchr(schedstat, ' ');

	return second_field ? strtoull(second_field, NULL, 10) : 0;
}

uint64_t cpu_wait_of(pid_t tid)
{
	char text[96] = "";

	if (tid == getpid())
		read_main_schedstat(text, sizeof(text));
	else
		read_small_file(text, sizeof(text), "/proc/self/task/%d/schedstat", tid);
	return parse_delay(text);
}

uint64_t cpu_wait_of_this_thread(void)
{
	char text[96];

	read_small_file_at(text, sizeof(text), "/proc/thread-self/schedstat");
	return parse_delay(text);
}
