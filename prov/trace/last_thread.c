/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A process whose main() ends with pthread_exit() ends with its last thread, but lttng-ust's
 * threads never end. So a watcher thread calls exit() once only those are left.
 */

#include <dirent.h>
#include <pthread.h>
#include <string.h>

#include "prov/trace/ust.h"
#include "src/system/system.h"

#define LOOK_EVERY_NS (100 * NS_PER_MS)

/* The line is "tid (name) state ...". */
static bool keeps_process_alive(const char *tid)
{
	char stat[128];
	const char *name, *end;

	if (read_small_file(stat, sizeof(stat), "/proc/self/task/%s/stat", tid) <= 0)
		return true;
	name = strchr(stat, '(');
	end = strrchr(stat, ')');
	if (!name || !end)
		return true;
	return strncmp(end, ") Z", 3) != 0 && !strstr(name, "-ust) ") &&
	       strncmp(name, "(fiscope-trace)", strlen("(fiscope-trace)")) != 0;
}

/* A thread that starts while the list is read may be missed, so the caller looks twice. */
static bool only_lttng_is_left(void)
{
	DIR *tasks = opendir("/proc/self/task");
	const struct dirent *task;
	bool alone = tasks;

	while (alone && (task = readdir(tasks)))
		alone = task->d_name[0] == '.' || !keeps_process_alive(task->d_name);
	if (tasks)
		closedir(tasks);
	return alone;
}

static void watch(void *unused UNUSED)
{
	for (int in_a_row = 0; in_a_row < 2; in_a_row = only_lttng_is_left() ? in_a_row + 1 : 0)
		sleep_ns(LOOK_EVERY_NS);
	exit(EXIT_SUCCESS);
}

static void thread_ends(void *unused UNUSED)
{
	fiscope_spawn("fiscope-trace", watch, NULL);
}

/*
 * The watcher starts only when the calling thread ends. Until then the process must live anyway,
 * and main() rarely ends with pthread_exit().
 */
void last_thread_watch(void)
{
	static pthread_key_t key;

	if (!pthread_key_create(&key, thread_ends))
		pthread_setspecific(key, &key);
}
