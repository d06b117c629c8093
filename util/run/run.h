/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RUN_RUN_H
#define UTIL_RUN_RUN_H

#include <sys/types.h>
#include <time.h>

#include "src/job/launcher.h"
#include "util/command/command.h"

struct run {
	char **argv; /* from the first option on */
	char **words; /* a copy of argv as it was typed */
	size_t option_word_count;
	char **command; /* the end of argv */
	char *dir; /* absolute */
	bool dir_was_chosen;
	int status; /* the job's, once it has ended */
	char *hooks; /* as in FI_HOOK */
	struct launcher launcher;
	bool wraps_a_rank; /* a launcher started us, once for each rank */
	char **exported; /* names of the variables that we set */
	size_t exported_count;
};

struct run_option {
	const char *name;
	const char *argument; /* its name in --help; NULL for a switch */
	const char *help;
	const char *value; /* as given, or "" for a switch; NULL if absent */
};

/* Something that a feature does around the job. Steps run whether their options are given or not. */
struct run_step {
	struct run_option options[4];
	/* Before the job directory exists. Nonzero, after a message, refuses to start the job. */
	int (*check)(struct run *run, const struct run_option *options);
	int (*prepare)(struct run *run, const struct run_option *options);
	/* After the job, however it ended, and before the report; only if prepare succeeded. */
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

/* environment.c */

bool run_has_hook(const struct run *run, const char *name);
void run_add_hook(struct run *run, const char *name);
/* Sets a variable for the job, on other nodes too. */
void run_export(struct run *run, const char *name, const char *value);
/* Turns the hooks on, and asks the launchers to pass the variables along. */
void run_publish_environment(struct run *run);

/* forward.c */

void run_forward_environment(struct run *run);

/* silence.c */

void run_explain_no_records(const struct run *run);
void run_advise_libfabric(const struct run *run);

/* hang.c */

/* Looks at the job if that is due. Returns how long to wait before the next call. */
const struct timespec *run_watch_for_hang(pid_t child);
/* The job was sent this signal, by us or by the terminal. */
void run_note_signal(int number);
int run_status_after_hang(int status);

/* child.c */

/* From here on signals wait for run_child(), so that every step gets to finish. */
void run_hold_signals(void);
/* Returns the command's exit status, as a shell would give it. */
int run_child(const struct run *run, bool *started);

#endif
