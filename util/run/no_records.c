/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Explains why a job left no record, or sent nothing through libfabric. It uses the start log, in
 * which the job's processes note libfabric's start and its warnings (see src/record/setup.h).
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/record/setup.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/install.h"
#include "util/system/probe.h"

#define WARNINGS_QUOTED 5

static int start_log_fd = -1;
static char *start_log; /* This is the log's text after the job, or NULL if there is none. */

static void print_word(const char *word)
{
	size_t size = TEXT_QUOTED_BYTE * strlen(word) + sizeof("''");
	char *quoted = must_calloc(size, 1);

	text_quote(quoted, size, word);
	fprintf(stderr, " %s", quoted);
	free(quoted);
}

/* Prints the user's command with the option added, and a new directory if the old one is in use. */
static void print_line_to_paste(const struct run *run)
{
	bool is_taken = run->dir_was_chosen && !access(run->dir, F_OK);

	fputs(" ", stderr);
	print_word(program_invocation_name);
	fputs(" run --via-libfabric", stderr);
	for (size_t i = 0; i < run->option_word_count; i++)
		print_word(run->words[i]);
	if (is_taken) {
		char *dir = must_format("%s-via-libfabric", run->dir);

		print_word("-o");
		print_word(dir);
		free(dir);
	}
	print_word("--");
	for (char **word = run->words + (run->command - run->argv); *word; word++)
		print_word(*word);
	putc('\n', stderr);
}

void run_advise_libfabric(const struct run *run)
{
	if (getenv(VIA_LIBFABRIC_VARIABLE)) {
		fputs("An MPI that was built without libfabric cannot use it, and a libfabric that is "
		      "linked statically loads no hook. To check this machine:\n  fiscope doctor\n",
		      stderr);
	} else if (run->wraps_a_rank) {
		fputs("MPI bypasses libfabric within a node, and some builds always do. To route it "
		      "through libfabric, add --via-libfabric after 'fiscope run'.\n",
		      stderr);
	} else {
		fputs("MPI bypasses libfabric within a node, and some builds always do. To route it "
		      "through libfabric:\n",
		      stderr);
		print_line_to_paste(run);
	}
}

struct start {
	char *programs; /* These programs started libfabric. It is NULL if none did. */
	const char **warnings;
	size_t warning_count;
};

static struct start parse_start_log(void)
{
	struct start start = { 0 };

	for (char *rest = start_log, *line; (line = strsep(&rest, "\n"));) {
		const char *kind = strsep(&line, "\t");

		if (!line)
			continue;
		text_make_printable(line);
		if (!strcmp(kind, "program"))
			word_list_add(&start.programs, line);
		else
			*PUSH(start.warnings, start.warning_count) = line;
	}
	return start;
}

/* Only the program knows its fi_getinfo() hints, but we can test FI_PROVIDER ourselves. */
static void list_providers(void)
{
	const char *chosen = getenv("FI_PROVIDER");
	struct fabric_probe probe;
	char *names;

	probe_domains(&probe);
	if (chosen && !probe.domain_count && !probe.problem) {
		say("no provider matches FI_PROVIDER=%s", chosen);
		probe_free(&probe);
		probe_all_domains(&probe);
		chosen = NULL;
	} else {
		say("if it needed one, no provider matched what it asked fi_getinfo() for; "
		    "FI_LOG_LEVEL=info tells why each declined");
	}
	names = probe_provider_names(&probe);
	if (names)
		say("the providers of %s on this host%s%s: %s", probe.path,
		    chosen ? ", under FI_PROVIDER=" : "", chosen ? chosen : "", names);
	else if (!probe.problem)
		say("no provider of %s finds a device on this host", probe.path);
	free(names);
	probe_free(&probe);
}

/*
 * Providers that find no device warn in every job, so a warning counts only if its provider was
 * asked for.
 */
static bool was_asked_for(const struct start *start, const char *warning)
{
	char *provider = must_format("%.*s", (int)strcspn(warning, ":"), warning);
	char *refusal = must_format("core: fi_getinfo: provider %s returned", provider);
	bool was = !strcmp(provider, "core") ||
		   text_list_find(getenv("FI_PROVIDER"), ',', provider) >= 0;

	for (size_t i = 0; i < start->warning_count; i++)
		was |= !strncmp(start->warnings[i], refusal, strlen(refusal));
	free(refusal);
	free(provider);
	return was;
}

static void explain_no_fabric(const struct start *start)
{
	say("nothing was recorded: %s started libfabric, but opened no fabric", start->programs);
	for (size_t i = 0, quoted = 0; i < start->warning_count && quoted < WARNINGS_QUOTED; i++) {
		if (was_asked_for(start, start->warnings[i])) {
			say("libfabric had warned: %s", start->warnings[i]);
			quoted++;
		}
	}
	list_providers();
}

static void explain_no_start(const struct run *run)
{
	if (!setting_value(SETTING_PERF_MPI)) {
		say("nothing was recorded: no process opened a libfabric fabric, and FI_PERF_MPI=0 "
		    "leaves MPI's calls alone");
		run_advise_libfabric(run);
		return;
	}
	say("nothing was recorded: no process called MPI_Init or opened a libfabric fabric with the "
	    "hook loaded");
	if (run->status)
		say("the command ended with status %d, perhaps before it got that far",
		    run->status);
	else
		say("a program that is linked statically loads no hook, nor does one that is not handed "
		    "FI_HOOK and LD_PRELOAD; 'fiscope doctor' checks this machine");
}

void run_explain_no_records(const struct run *run)
{
	char *problem = install_check_hook("perf");
	struct start start = parse_start_log();

	if (!run->wraps_a_rank)
		rmdir(run->dir);
	if (problem) {
		say("nothing was recorded, because the perf hook did not load: %s", problem);
		say("run 'fiscope doctor' for the fix");
	} else if (start.programs) {
		explain_no_fabric(&start);
	} else {
		explain_no_start(run);
	}
	free(start.warnings);
	free(start.programs);
	free(problem);
}

/* The log has no name on any file system, so not even SIGKILL can leave it behind. */
static int make_start_log(struct run *run, const struct run_option *options UNUSED)
{
	char *path;

	if (!run->wraps_a_rank || !run->launcher.rank)
		start_log_fd = fd_off_stdio(memfd_create(START_LOG_NAME, MFD_CLOEXEC));
	/* A failure here is ignored, since the job runs just as well without the log. */
	if (start_log_fd < 0)
		return 0;
	path = must_format("/proc/%d/fd/%d", getpid(), start_log_fd);
	setenv(START_LOG_VARIABLE, path, 1);
	free(path);
	return 0;
}

static void take_start_log(struct run *run UNUSED)
{
	if (start_log_fd < 0)
		return;
	start_log = must_calloc(START_LOG_LIMIT, 1);
	read_small_file(start_log, START_LOG_LIMIT, "/proc/self/fd/%d", start_log_fd);
	close(start_log_fd);
}

RUN_STEP(.prepare = make_start_log, .finish = take_start_log)
