/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file loads a report, and tells the user of progress and problems. */

#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/views/report.h"

#define PROGRESS_DELAY_NS (100 * NS_PER_MS)
#define PROGRESS_STEP_NS (100 * NS_PER_MS)

static uint64_t bar_due;
static bool bar_drawn;

static void draw_bar(size_t done, size_t total)
{
	static const char full[] = "##############################";
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	size_t width = sizeof(full) - 1;

	if (now < bar_due || !total || done > total)
		return;
	bar_due = now + PROGRESS_STEP_NS;
	bar_drawn = true;
	fprintf(stderr, "\rMerging records [%-*.*s] %3zu%%", (int)width,
		(int)(done * width / total), full, done * 100 / total);
}

static int load_with_messages(struct job *job, const char *dir, struct job_options options)
{
	int count;

	options.progress = isatty(STDERR_FILENO) ? draw_bar : NULL;
	bar_due = clock_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY_NS;
	bar_drawn = false;
	count = job_load(job, dir, &options);
	if (bar_drawn)
		fputs("\r\033[K", stderr);
	for (size_t i = 0; i < job->damaged_count; i++)
		say("skipping %s: %s", job->damaged[i].path, job->damaged[i].problem);
	return count;
}

static bool shows_any_rank(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			return true;
	return false;
}

static void explain_failure(const struct job *job, const char *dir, int count)
{
	if (count < 0)
		say("cannot read the job directory %s: %s", dir, strerror(-count));
	else if (job->process_count)
		say("%s holds no record of a rank that --rank names", dir);
	else
		say("%s holds no %srecords", dir, count ? "readable " : "");
	if (!count)
		fputs("An MPI that opens no fabric loads no hook. Start the job with 'fiscope run', "
		      "which records its MPI calls whatever carries them.\n",
		      stderr);
}

int report_load(struct report *report, const char *dir, const struct job_options *options,
		bool quiet)
{
	struct job *job = &report->job;
	int count = quiet ? job_load(job, dir, options) : load_with_messages(job, dir, *options);

	if (!shows_any_rank(job)) {
		if (!quiet)
			explain_failure(job, dir, count);
		job_free(job);
		return -1;
	}
	report->log_scale = false;
	findings_find(&report->findings, job);
	if (!quiet && findings_get(&report->findings, "mixed-jobs"))
		say("warning: these records come from different jobs, and are added together");
	return 0;
}

void report_free(struct report *report)
{
	findings_free(&report->findings);
	job_free(&report->job);
}
