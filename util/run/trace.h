/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RUN_TRACE_H
#define UTIL_RUN_TRACE_H

/* The LTTng recording that `fiscope run --hooks trace` makes on one node. */

#include <limits.h>

#include "util/run/run.h"

/* A directory that several processes use: the first sets something up, and the last removes it. */
struct share {
	char *path;
	int directory; /* locked by whoever is joining or leaving */
	int members; /* each holds a shared lock, which ends with its holder */
};

struct recording {
	const struct run *run;
	uint32_t mark; /* tells the job's events from others', and names the session */
	uint64_t buffer_size; /* for each CPU; 0 to choose */
	const char *relay;
	bool snapshot;
	struct share home; /* LTTNG_HOME for our lttng commands, and for a daemon of our own */
	struct share system_daemon; /* root's daemon is one for the whole machine */
};

/* trace_share.c */

/* Returns 1 to the first, 0 to the others, or -1 after a message. Call share_admit() next. */
int share_join(struct share *share, const char *name);
void share_admit(const struct share *share);
/* Returns true to the last, which calls share_remove() next. */
bool share_leave(struct share *share);
void share_remove(struct share *share);
bool share_has(const struct share *share, const char *file);
void share_put(const struct share *share, const char *file, const char *text);

/* trace_lttng.c */

struct outcome {
	bool succeeded;
	char text[16384]; /* the start of what the program printed */
};

/* Runs one of lttng-tools' programs in this LTTNG_HOME. */
bool lttng_tool(const char *home, struct outcome *outcome, const char *const *argv);
/* Says what failed, in the program's words. */
void lttng_complain(const char *what, struct outcome *outcome);

#define LTTNG(recording, outcome, ...)              \
	lttng_tool((recording)->home.path, outcome, \
		   (const char *[]){ "lttng", "--no-sessiond", __VA_ARGS__, NULL })

/* trace_daemon.c */

/* Every member calls these two; one that is not first or last only keeps the daemon alive. */
bool daemon_acquire(struct recording *recording, bool first);
void daemon_release(struct recording *recording, bool last);
bool daemon_is_ours(const struct recording *recording);
/* Whether only a process with our LTTNG_HOME can reach the daemon. */
bool daemon_is_private(const struct recording *recording);

/* trace_session.c */

bool session_start(const struct recording *recording);
void session_finish(const struct recording *recording);

#endif
