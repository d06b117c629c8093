/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is the watchdog. It always announces a proven deadlock. With --hang-after TIME it also
 * reports when the job makes no progress for that long, and with --on-hang kill it then ends the
 * job.
 */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/quantity.h"
#include "util/findings/rank_status.h"
#include "util/run/run.h"
#include "util/views/causes.h"
#include "util/views/places.h"

#define DIAGNOSIS_FILE "hang.txt"
/* timeout(1) exits with this status too. */
#define EXIT_HUNG 124
#define GRACE_NS (10 * NS_PER_S)
#define FIRST_PAUSE_NS NS_PER_S
#define MIN_PAUSE_NS (250 * NS_PER_MS)
#define MAX_PAUSE_NS (2 * NS_PER_S)
#define CHECKS_PER_LIMIT 8
/* A deadlock is announced once it has lasted this long. */
#define ANNOUNCE_AFTER_NS (3 * NS_PER_S)
/* A spot check reads this many records, in rotation. All are read only if one shows a long wait. */
#define RECORDS_PER_CHECK 16
/* Reading all records to check for a deadlock takes at most 1/READING_SHARE of the time. */
#define READING_SHARE 20
/* By this time a job's ranks have usually started, and their records are in the job directory. */
#define START_UP_NS (10 * NS_PER_S)
#define DYING_STEP_NS (20 * NS_PER_MS)
#define DYING_STEPS 150

enum { OPTION_HANG_AFTER, OPTION_ON_HANG };

static struct {
	const struct run *run;
	uint64_t limit; /* The limit is 0 without --hang-after. */
	bool kills;
	bool has_reported; /* The current lack of progress has been reported. */
	bool has_announced;
	bool has_killed;
	bool was_interrupted;
	const char *why_unseen; /* This is the latest reason why the job cannot be seen, or NULL. */
	size_t next_record;
	/* These are on the monotonic clock. */
	uint64_t began;
	uint64_t due;
	uint64_t limit_due;
	uint64_t deadlock_due;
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
	return 0;
}

/* Returns the time since any live process made progress, or 0 if the whole job is suspended. */
static uint64_t standstill_of(const struct job *job)
{
	uint64_t least = UINT64_MAX, moment = common_moment(job);
	bool any_runs = false;

	for (size_t i = 0; i < job->process_count; i++) {
		struct rank_status status = rank_status_at(&job->processes[i], moment);

		if (job->processes[i].state != PROCESS_RUNNING)
			continue;
		any_runs |= status.state != RANK_STOPPED;
		least = min_u64(least, status.state == RANK_COMPUTING ? 0 : status.quiet);
	}
	return any_runs ? least : 0;
}

/*
 * The hang analysis gives no verdict for a wait in MPI_Init, or for a wait for any of several ranks
 * of which none is communicating, so this looks for those too.
 */
static bool anyone_waits(const struct report *report)
{
	for (size_t i = 0; i < report->job.process_count; i++) {
		const struct thread_state *thread = first_thread(&report->job.processes[i]);

		if ((thread->position && mpi_calls[thread->call].kind == MPI_KIND_INIT) ||
		    rank_status_at(&report->job.processes[i], report->job.end).waits_in_mpi)
			return true;
	}
	return report->findings.verdict_count;
}

static bool is_deadlocked(const struct findings *findings)
{
	for (size_t i = 0; i < findings->verdict_count; i++)
		if (findings->verdicts[i].is_proven &&
		    findings->verdicts[i].waited_ns >= ANNOUNCE_AFTER_NS)
			return true;
	return false;
}

/* standstill is 0 for a deadlock, since other ranks may still be making progress. */
static void print_diagnosis(const struct report *report, uint64_t standstill, FILE *out)
{
	if (standstill)
		fprintf(out, "\nfiscope: nothing has moved for %s\n", format_ns(standstill).text);
	else
		fputs("\nfiscope: the job is deadlocked, and is left running\n", out);
	places_print_text(&report->job, out);
	print_causes(report, out);
	fprintf(out, "\nFor more, run: fiscope pending %s\n", text_printable(watch.run->dir).text);
}

static void report_hang(const struct report *report, uint64_t standstill, const char *path)
{
	FILE *file = fopen(path, "we");

	if (!watch.has_announced)
		print_diagnosis(report, standstill, stderr);
	watch.has_announced |= is_deadlocked(&report->findings);
	if (file) {
		print_diagnosis(report, standstill, file);
		fclose(file);
	}
}

/* Returns whether ranks could make progress unseen, and tells the user when that changes. */
static bool is_unseen(const struct report *report)
{
	const char *reason = NULL;

	if (!report)
		reason = "no process has left a record so far";
	else if (hides_local_traffic(&report->job))
		reason = "its MPI calls are not recorded, and ranks on one node bypass libfabric";
	else if (findings_get(&report->findings, "missing-ranks"))
		reason = "some ranks have left no record so far";
	if (watch.limit && reason && reason != watch.why_unseen)
		say("--hang-after cannot see the job, and does nothing until it can: %s", reason);
	else if (watch.limit && !reason && watch.why_unseen)
		say("--hang-after can now see the job");
	watch.why_unseen = reason;
	return reason;
}

static void inspect(const char *path, uint64_t now)
{
	struct report report;
	uint64_t standstill;

	if (report_load(&report, watch.run->dir, &(struct job_options){ 0 }, true)) {
		is_unseen(NULL);
		return;
	}
	standstill = is_unseen(&report) ? 0 : standstill_of(&report.job);
	if (!watch.limit || standstill < watch.limit) {
		watch.has_reported = false;
	} else if (!watch.has_reported && anyone_waits(&report)) {
		report_hang(&report, standstill, path);
		watch.has_reported = true;
	}
	if (!watch.has_announced && is_deadlocked(&report.findings)) {
		print_diagnosis(&report, 0, stderr);
		watch.has_announced = true;
	}
	report_free(&report);
	watch.deadlock_due = now + READING_SHARE * (clock_ns(CLOCK_MONOTONIC) - now);
	/*
	 * Checks stay frequent at first, since ranks that start late may yet make is_unseen() true.
	 */
	if (watch.why_unseen || now - watch.began < START_UP_NS)
		watch.limit_due = watch.deadlock_due;
	else
		watch.limit_due = now + elapsed(standstill, watch.limit);
}

struct spot_check {
	size_t index;
	bool has_long_wait;
	bool any_runs;
};

static void check_record(const char *path, void *arg)
{
	struct spot_check *check = arg;
	struct record record;

	if (check->index++ - watch.next_record >= RECORDS_PER_CHECK || record_load(&record, path))
		return;
	check->any_runs |= record.state == PROCESS_RUNNING;
	RECORD_EACH (record_mpi_thread, thread, record.header, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *call = mpi_latest_call(thread);

		check->has_long_wait |= call && !call->ended &&
					elapsed(call->began, record.now) >= ANNOUNCE_AFTER_NS;
	}
	record_free(&record);
}

static struct spot_check check_next_records(void)
{
	struct spot_check check = { 0 };

	record_dir_each(watch.run->dir, check_record, &check);
	watch.next_record += RECORDS_PER_CHECK;
	if (watch.next_record >= check.index)
		watch.next_record = 0;
	return check;
}

static uint64_t usual_pause(void)
{
	return watch.limit ? min_u64(max_u64(watch.limit / CHECKS_PER_LIMIT, MIN_PAUSE_NS),
				     MAX_PAUSE_NS) :
			     MAX_PAUSE_NS;
}

/*
 * Returns the time until the next check. If each rank has its own 'fiscope run', rank 0's reads the
 * records, and the others watch for its DIAGNOSIS_FILE.
 */
static uint64_t check_job(pid_t child, uint64_t now)
{
	bool leads = !watch.run->wraps_a_rank || !watch.run->launcher.rank;
	char *path;

	if ((!leads && !watch.kills) || !run_dir_answers(watch.run))
		return usual_pause();
	path = must_format("%s/" DIAGNOSIS_FILE, watch.run->dir);
	if (!leads)
		watch.has_reported = !access(path, F_OK);
	else if ((watch.limit && now >= watch.limit_due) ||
		 (!watch.has_announced && now >= watch.deadlock_due &&
		  check_next_records().has_long_wait))
		inspect(path, now);
	free(path);
	if (!watch.kills || !watch.has_reported)
		return usual_pause();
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
	uint64_t now = clock_ns(CLOCK_MONOTONIC), left;

	if (now >= watch.due) {
		if (watch.has_killed)
			kill(child, SIGKILL);
		left = watch.has_killed ? GRACE_NS : check_job(child, now);
		watch.due = clock_ns(CLOCK_MONOTONIC) + left;
	}
	left = elapsed(clock_ns(CLOCK_MONOTONIC), watch.due);
	pause = timespec_of(left);
	return &pause;
}

void run_note_signal(int number)
{
	watch.was_interrupted |= number != SIGUSR1 && number != SIGUSR2;
}

int run_status_after_hang(int status)
{
	return watch.has_killed ? EXIT_HUNG : status;
}

/* Removes an earlier job's files, which would be mistaken for this job's. */
static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	static const char *const names[] = { DIAGNOSIS_FILE, LAUNCHER_STATUS_FILE };
	bool removes = (watch.limit || !run->wraps_a_rank) && run_dir_answers(run);

	for (size_t i = 0; i < ARRAY_SIZE(names) && removes; i++) {
		char *path = must_format("%s/%s", run->dir, names[i]);

		unlink(path);
		free(path);
	}
	watch.began = clock_ns(CLOCK_MONOTONIC);
	watch.due = watch.began + FIRST_PAUSE_NS;
	return 0;
}

static void finish(struct run *run)
{
	int status = watch.was_interrupted || run->status == EXIT_HUNG ? LAUNCHER_INTERRUPTED :
									 run->status;
	char *path = must_format("%s/" LAUNCHER_STATUS_FILE, run->dir);
	char *text = must_format("%d\n", status);

	if (!run->wraps_a_rank && status && run_dir_answers(run) &&
	    record_dir_each(run->dir, NULL, NULL) > 1) {
		file_replace(path, text, strlen(text));
		/* A launcher that fails may return before the ranks that it has killed are gone. */
		for (int i = 0; i < DYING_STEPS && check_next_records().any_runs; i++)
			sleep_ns(DYING_STEP_NS);
	}
	free(path);
	free(text);
}

RUN_STEP(.options = { { "hang-after", "TIME",
			"print a diagnosis once nothing has moved for so long", NULL },
		      { "on-hang", "ACTION", "report (the default), or kill the job then", NULL } },
	 .check = check, .prepare = prepare, .finish = finish)
