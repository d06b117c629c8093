/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RUN_RUN_H
#define UTIL_RUN_RUN_H

#include <sys/types.h>
#include <time.h>

#include "src/job/launcher.h"
#include "util/command/command.h"

struct run {
	char **argv; /* This starts at the first option. */
	char **words; /* This copy of argv stays as it was typed. */
	size_t option_word_count;
	char **command; /* This is the tail of argv. */
	char *dir; /* The path is absolute. */
	bool dir_was_chosen;
	int status; /* This is the job's exit status, once it has ended. */
	char *hooks; /* The list has the form of FI_HOOK. */
	struct launcher launcher;
	bool wraps_a_rank; /* A launcher started us, once for each rank. */
	char **exported; /* We set the variables with these names. */
	size_t exported_count;
};

struct run_option {
	const char *name;
	const char *argument; /* --help shows this name. It is NULL for a switch. */
	const char *help;
	const char *value; /* This is the value given, "" for a switch, or NULL if absent. */
};

/* A step is what one feature does around the job. It runs whether or not its options are given. */
struct run_step {
	struct run_option options[4];
	/*
	 * check runs before the job directory exists, and prepare after. Either may print a message
	 * and return nonzero, which stops the job from starting.
	 */
	int (*check)(struct run *run, const struct run_option *options);
	int (*prepare)(struct run *run, const struct run_option *options);
	/*
	 * This runs after the job, however it ended, and before the report, if prepare succeeded.
	 */
	void (*finish)(struct run *run);
	struct run_step *next;
};

void run_step_register(struct run_step *step);

#define RUN_STEP(...)                                                \
	__attribute__((constructor)) static void register_step(void) \
	{                                                            \
		static struct run_step step = { __VA_ARGS__ };       \
		run_step_register(&step);                            \
	}

/* stall.c */

/* Returns whether the job directory's server answers within AGENT_TIMEOUT_NS. */
bool run_dir_answers(const struct run *run);

/* environment.c */

bool run_has_hook(const struct run *run, const char *name);
void run_add_hook(struct run *run, const char *name);
/* Sets a variable for the job, on other nodes too. */
void run_export(struct run *run, const char *name, const char *value);
/* Turns the hooks on, and asks the launchers to pass the variables along. */
void run_publish_environment(struct run *run);

/* forward.c */

void run_forward_environment(struct run *run);

/* no_records.c */

void run_explain_no_records(const struct run *run);
void run_advise_libfabric(const struct run *run);

/* hang.c */

/* Checks the job for a hang if that is due. Returns how long to wait before the next call. */
const struct timespec *run_watch_for_hang(pid_t child);
/* Notes that we or the terminal sent the job this signal. */
void run_note_signal(int number);
int run_status_after_hang(int status);

/* child.c */

/* Blocks signals until run_child() forwards them, so that every step gets to finish. */
void run_hold_signals(void);
/* Returns the command's exit status, as a shell would give it. */
int run_child(const struct run *run, bool *started);

#endif
