/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds a session daemon or starts one. For a normal user it starts in our own LTTNG_HOME, for this
 * job alone. Root can have only one on the machine, so concurrent runs share it.
 */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/system/system.h"
#include "util/run/trace.h"

#define RUN_DIR ".lttng"
#define SYSTEM_RUN_DIR "/var/run/lttng"
/* This file in a shared directory (struct share) holds the daemon's pid, if we started it. */
#define STARTED "started"
#define STOP_STEPS 1000
#define STOP_STEP_NS (10 * NS_PER_MS)

static bool daemon_answers(const struct recording *recording)
{
	struct outcome outcome;

	return LTTNG(recording, &outcome, "list");
}

/*
 * The user's daemon is reached through a symlink in our LTTNG_HOME, so that the user's current
 * session does not change.
 */
static bool borrow_users_daemon(const struct recording *recording)
{
	const char *home = getenv("LTTNG_HOME") ? getenv("LTTNG_HOME") : getenv("HOME");
	char *wanted = must_format("%s/" RUN_DIR, home ? home : "");
	char *run_dir = realpath(wanted, NULL);
	bool linked = run_dir && !symlinkat(run_dir, recording->home.directory, RUN_DIR);
	bool answers = daemon_answers(recording);

	if (linked && !answers)
		unlinkat(recording->home.directory, RUN_DIR, 0);
	free(run_dir);
	free(wanted);
	return answers;
}

/* Loading from an empty directory keeps the user's saved sessions from starting. */
static bool start_daemon(const struct share *owner)
{
	char *nothing = must_format("%s/no-sessions", owner->path);
	const char *argv[] = { "lttng-sessiond", "--daemonize", "--no-kernel",
			       "--load",	 nothing,	NULL };
	struct outcome outcome;
	char pid[32];

	mkdir(nothing, 0700);
	/* We reap the daemon ourselves, since a container's init may never do so. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!lttng_tool(owner->path, &outcome, argv))
		lttng_report_error("start lttng-sessiond", &outcome);
	else if (read_small_file(pid, sizeof(pid), "%s/%s/lttng-sessiond.pid",
				 getuid() ? owner->path : "",
				 getuid() ? RUN_DIR : SYSTEM_RUN_DIR) > 0)
		share_put(owner, STARTED, pid);
	free(nothing);
	return outcome.succeeded;
}

static bool is_running_daemon(pid_t pid)
{
	static const char name[] = "(lttng-sessiond) ";
	char stat[512];
	const char *found;

	read_small_file(stat, sizeof(stat), "/proc/%d/stat", pid);
	found = strstr(stat, name);
	return found && found[strlen(name)] != 'Z';
}

static void stop_daemon(const struct share *owner)
{
	char text[32];
	pid_t pid;

	if (read_small_file(text, sizeof(text), "%s/" STARTED, owner->path) <= 0)
		return;
	pid = (pid_t)strtol(text, NULL, 10);
	if (pid <= 0 || !is_running_daemon(pid) || kill(pid, SIGTERM))
		return;
	for (int i = 0; i < STOP_STEPS && is_running_daemon(pid); i++)
		sleep_ns(STOP_STEP_NS);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
}

bool daemon_acquire(struct recording *recording, bool first)
{
	bool ready;

	/* From lttng-tools 2.14 these variables move a daemon's sockets, which we must find. */
	unsetenv("LTTNG_UST_CTL_PATH");
	if (getenv("LTTNG_RUNDIR") && !daemon_answers(recording))
		unsetenv("LTTNG_RUNDIR");
	if (getuid())
		return !first || daemon_answers(recording) || borrow_users_daemon(recording) ||
		       start_daemon(&recording->home);
	if (share_join(&recording->system_daemon, "daemon") < 0)
		return false;
	ready = !first || daemon_answers(recording) || start_daemon(&recording->system_daemon);
	share_admit(&recording->system_daemon);
	return ready;
}

static bool holds_sessions(const struct recording *recording)
{
	struct outcome outcome;

	return LTTNG(recording, &outcome, "--mi", "xml", "list") &&
	       strstr(outcome.text, "<session>");
}

void daemon_release(struct recording *recording, bool last)
{
	struct share *system = &recording->system_daemon;

	if (last)
		stop_daemon(&recording->home);
	if (!system->path || !share_leave(system))
		return;
	/* Another user of the machine may have begun to use the daemon. */
	if (share_has(system, STARTED) && !holds_sessions(recording))
		stop_daemon(system);
	share_remove(system);
}

bool daemon_is_ours(const struct recording *recording)
{
	return daemon_is_private(recording) ||
	       (recording->system_daemon.path && share_has(&recording->system_daemon, STARTED));
}

bool daemon_is_private(const struct recording *recording)
{
	return share_has(&recording->home, STARTED);
}
