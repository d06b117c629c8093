/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/trace/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fiscope/hook.h>
#include <lttng/ust-ctl.h>
#include <lttng/ust-events.h>

#include "src/system/system.h"

#define LIBRARY "liblttng-ust.so.1"
#define LOOK_EVERY_NS NS_PER_S

static const struct lttng_ust_probe_desc *probes;
static struct fork_calls fork_calls;
static char own_socket[PATH_MAX];
static bool was_tried, is_loaded;

static void load(void *unused UNUSED)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	__typeof__(lttng_ust_probe_register) *register_probes;

	if (!library) {
		fiscope_warn("no-lttng", "the trace hook cannot record: %s", dlerror());
		return;
	}
	*(void **)&fork_calls.before = dlsym(library, "lttng_ust_before_fork");
	*(void **)&fork_calls.in_parent = dlsym(library, "lttng_ust_after_fork_parent");
	*(void **)&fork_calls.in_child = dlsym(library, "lttng_ust_after_fork_child");
	*(void **)&register_probes = dlsym(library, "lttng_ust_probe_register");
	STORE_RELEASE(is_loaded, true);
	register_probes(probes);
}

const struct fork_calls *library_fork_calls(void)
{
	return LOAD_ACQUIRE(is_loaded) ? &fork_calls : NULL;
}

/* This looks where lttng-ust itself would. */
static bool has_daemon_socket(void)
{
	struct stat socket;

	return !stat("/var/run/lttng/" LTTNG_UST_SOCK_FILENAME, &socket) ||
	       !stat(own_socket, &socket);
}

/*
 * A session daemon sets a word in these files in /dev/shm to wake lttng-ust. Unlike the socket in
 * the home directory, they are cheap to check often.
 */
static bool is_daemon_announced(void)
{
	char system[sizeof(int) + 1] = "", own[sizeof(int) + 1] = "";

	read_small_file(system, sizeof(system), "/dev/shm/" LTTNG_UST_WAIT_FILENAME);
	read_small_file(own, sizeof(own), "/dev/shm/" LTTNG_UST_WAIT_FILENAME "-%u", getuid());
	return memchr(system, 1, sizeof(int)) || memchr(own, 1, sizeof(int));
}

struct lttng_ust_registered_probe *library_take_probes(const struct lttng_ust_probe_desc *ours)
{
	const char *home = getenv("LTTNG_HOME") ? getenv("LTTNG_HOME") : getenv("HOME");

	snprintf(own_socket, sizeof(own_socket), "%s/.lttng/" LTTNG_UST_SOCK_FILENAME,
		 home ? home : "");
	probes = ours;
	/* From version 2.14, LTTNG_UST_APP_PATH names another place for the socket. */
	was_tried = has_daemon_socket() || getenv("LTTNG_UST_APP_PATH") ||
		    dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	if (was_tried)
		load(NULL);
	return (struct lttng_ust_registered_probe *)&probes;
}

/*
 * The probes are never unregistered, since other threads may still be tracing while one of them
 * runs the destructors.
 */
void library_keep_probes(struct lttng_ust_registered_probe *registered UNUSED)
{
}

/* Loading waits for the daemon, and so has a thread of its own. */
void library_tick(uint64_t now)
{
	static uint64_t due;

	if (was_tried || now < due)
		return;
	due = now + LOOK_EVERY_NS;
	was_tried = is_daemon_announced() && has_daemon_socket() &&
		    !fiscope_spawn("fiscope-trace", load, NULL);
}
