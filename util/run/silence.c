/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What to tell the user of a job that sent nothing through libfabric. */

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/record/format.h"
#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/install.h"

static void print_word(const char *word)
{
	size_t size = TEXT_QUOTED_BYTE * strlen(word) + sizeof("''");
	char *quoted = must_calloc(size, 1);

	text_quote(quoted, size, word);
	fprintf(stderr, " %s", quoted);
	free(quoted);
}

/* The user's own line with the option added, and a new directory if the old one is now taken. */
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

void run_explain_no_records(const struct run *run)
{
	char *problem = install_check_hook("perf");

	if (!run->wraps_a_rank)
		rmdir(run->dir);
	if (problem) {
		say("nothing was recorded, because the perf hook did not load: %s", problem);
		say("run 'fiscope doctor' for the fix");
	} else {
		say("nothing was recorded: no process opened a libfabric fabric with the hook loaded");
		run_advise_libfabric(run);
	}
	free(problem);
}
