/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RUN_TRACE_H
#define UTIL_RUN_TRACE_H

/* Manages the LTTng recording that 'fiscope run --hooks trace' makes on one node. */

#include <limits.h>

#include "util/run/run.h"

/*
 * A share is a directory that several processes, its members, use together. The first member sets
 * it up, and the last removes it.
 */
struct share {
	char *path;
	int directory; /* A process locks this while it joins or leaves. */
	int members; /* Each member holds a shared lock on this file. */
};

struct recording {
	const struct run *run;
	uint32_t mark; /* This tells the job's events from others', and names the session. */
	uint64_t buffer_size; /* This is the size for each CPU, or 0 for the default. */
	const char *relay;
	bool snapshot;
	struct share home; /* This is LTTNG_HOME for our lttng commands and our own daemon. */
	struct share system_daemon; /* As root, there is one daemon for the whole machine. */
};

/* trace_share.c */

/*
 * Returns 1 to the first member, 0 to others, or -1 after a message. Other processes cannot join
 * until the caller calls share_admit().
 */
int share_join(struct share *share, const char *name);
void share_admit(const struct share *share);
/* Returns true to the last member, which calls share_remove() next. */
bool share_leave(struct share *share);
void share_remove(struct share *share);
bool share_has(const struct share *share, const char *file);
void share_put(const struct share *share, const char *file, const char *text);

/* trace_lttng.c */

struct outcome {
	bool succeeded;
	char text[16384]; /* This is the start of the program's output. */
};

/* Runs one of lttng-tools' programs in this LTTNG_HOME. */
bool lttng_tool(const char *home, struct outcome *outcome, const char *const *argv);
/* Reports what failed, with the program's own error message. */
void lttng_report_error(const char *what, struct outcome *outcome);

#define LTTNG(recording, outcome, ...)              \
	lttng_tool((recording)->home.path, outcome, \
		   (const char *[]){ "lttng", "--no-sessiond", __VA_ARGS__, NULL })

/* trace_daemon.c */

/*
 * Every member of recording->home calls both. The first finds or starts the daemon, the last may
 * stop it, and the others only keep it alive.
 */
bool daemon_acquire(struct recording *recording, bool first);
void daemon_release(struct recording *recording, bool last);
bool daemon_is_ours(const struct recording *recording);
/* Returns whether only a process with our LTTNG_HOME can reach the daemon. */
bool daemon_is_private(const struct recording *recording);

/* trace_session.c */

bool session_start(const struct recording *recording);
void session_finish(const struct recording *recording);

#endif
