/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope run --hang-after TIME [--on-hang report|kill] */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/quantity.h"
#include "util/findings/standing.h"
#include "util/run/run.h"
#include "util/views/places.h"
#include "util/views/prose.h"

#define DIAGNOSIS_FILE "hang.txt"
/* As timeout(1) has it. */
#define EXIT_HUNG 124
#define GRACE_NS (10 * NS_PER_S)
#define SHORTEST_PAUSE_NS (250 * NS_PER_MS)
#define CHECKS_PER_LIMIT 8

enum { OPTION_HANG_AFTER, OPTION_ON_HANG };

static struct {
	const struct run *run;
	uint64_t limit; /* 0 if the job is not watched */
	bool kills;
	bool has_told; /* of the present standstill */
	bool has_killed;
	uint64_t due;
} watch;

static int check(struct run *run, const struct run_option *options)
{
	static const struct quantity time = { "a time of 2s or more, such as 5m", QUANTITY_NS,
					      2 * NS_PER_S, UINT64_MAX / 2 };
	const char *after = options[OPTION_HANG_AFTER].value;
	const char *action = options[OPTION_ON_HANG].value;

	if (action && !after)
		usage_error("--on-hang needs --hang-after");
	if (action && strcmp(action, "report") != 0 && strcmp(action, "kill") != 0)
		usage_error("--on-hang takes report or kill, not '%s'", action);
	watch.run = run;
	watch.limit = after ? parse_quantity("hang-after", after, time) : 0;
	watch.kills = action && !strcmp(action, "kill");
	watch.due = clock_ns(CLOCK_MONOTONIC) + watch.limit;
	return 0;
}

/* How long it is since any process that still lives got anywhere. */
static uint64_t standstill_of(const struct job *job)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING)
			least = min_u64(least, standing_at(job, i, job->end).quiet);
	return least == UINT64_MAX ? 0 : least;
}

static bool anyone_waits(const struct findings *findings)
{
	for (size_t i = 0; i < findings->verdict_count; i++)
		if (findings->verdicts[i].id)
			return true;
	return false;
}

static void print_diagnosis(const struct report *report, uint64_t standstill, FILE *out)
{
	fprintf(out, "\nfiscope: nothing has moved for %s\n", words_of_ns(standstill).text);
	places_print_text(&report->job, out);
	fputs("\nWhy\n", out);
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = report->findings.list[i];

		if (finding->kind == KIND_HANG || finding->kind == KIND_FAILURE)
			print_bullet(finding->text, out);
	}
	fprintf(out, "\nFor more, run: fiscope pending %s\n", watch.run->dir);
}

static void tell(const struct report *report, uint64_t standstill, const char *path)
{
	FILE *file = fopen(path, "we");

	print_diagnosis(report, standstill, stderr);
	if (file) {
		print_diagnosis(report, standstill, file);
		fclose(file);
	}
}

/* Returns how long the job has stood still, as far as that is known. */
static uint64_t inspect(const char *path)
{
	struct report report;
	uint64_t standstill;

	if (report_load(&report, watch.run->dir, &(struct job_options){ 0 }, true))
		return 0;
	standstill = standstill_of(&report.job);
	if (standstill < watch.limit) {
		watch.has_told = false;
	} else if (!watch.has_told && anyone_waits(&report.findings)) {
		tell(&report, standstill, path);
		watch.has_told = true;
	}
	report_free(&report);
	return standstill;
}

/* Where each rank has a wrapper, rank 0's reads the records and the others look for its file. */
static uint64_t look(pid_t child)
{
	uint64_t pause = max_u64(watch.limit / CHECKS_PER_LIMIT, SHORTEST_PAUSE_NS);
	char *path = must_format("%s/" DIAGNOSIS_FILE, watch.run->dir);
	bool leads = !watch.run->wraps_a_rank || !watch.run->launcher.rank;

	if (leads)
		pause = max_u64(pause, elapsed(inspect(path), watch.limit));
	else
		watch.has_told = !access(path, F_OK);
	free(path);
	if (!watch.kills || !watch.has_told)
		return pause;
	if (leads)
		say("ending the job, as --on-hang asks");
	kill(child, SIGTERM);
	kill(child, SIGCONT);
	watch.has_killed = true;
	return GRACE_NS;
}

const struct timespec *run_watch_for_hang(pid_t child)
{
	static struct timespec pause;
	uint64_t left;

	if (!watch.limit)
		return NULL;
	if (clock_ns(CLOCK_MONOTONIC) >= watch.due) {
		if (watch.has_killed)
			kill(child, SIGKILL);
		left = watch.has_killed ? GRACE_NS : look(child);
		watch.due = clock_ns(CLOCK_MONOTONIC) + left;
	}
	left = elapsed(clock_ns(CLOCK_MONOTONIC), watch.due);
	pause = (struct timespec){ (time_t)(left / NS_PER_S), (long)(left % NS_PER_S) };
	return &pause;
}

int run_status_after_hang(int status)
{
	return watch.has_killed ? EXIT_HUNG : status;
}

/* One that an earlier job left in the directory would end this one. */
static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	char *path = must_format("%s/" DIAGNOSIS_FILE, run->dir);

	if (watch.limit)
		unlink(path);
	free(path);
	return 0;
}

RUN_STEP(.options = { { "hang-after", "TIME",
			"print a diagnosis once nothing has moved for so long", NULL },
		      { "on-hang", "ACTION", "report (the default), or kill the job then", NULL } },
	 .check = check, .prepare = prepare)
