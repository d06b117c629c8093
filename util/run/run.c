/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/run/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/mounts.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/collect/collect.h"
#include "util/model/ops.h"
#include "util/views/report.h"

#define MAX_OPTIONS 32
/* Rank 0 sleeps up to this many times for the other ranks to end before it reports. */
#define WAIT_STEPS 25
#define WAIT_STEP_NS (200 * NS_PER_MS)

enum { OPTION_HOOKS = 256, OPTION_NO_REPORT, OPTION_OF_STEP };

static const char usage[] =
	"Usage: fiscope run [OPTION...] [--] COMMAND...\n\n"
	"Runs COMMAND with the hooks on, prints the report on stderr, and returns COMMAND's status.\n"
	"Put it before the launcher, or after it to wrap each rank.\n\n"
	"  -o, --output DIR      the job directory (default: fiscope-DATE-TIME)\n"
	"  --hooks LIST          hooks besides perf: trace, steer, sniff or your own\n"
	"  --no-report           leave the report for 'fiscope report'\n";

static struct run_step *steps;

struct request {
	const char *dir;
	bool reports;
};

void run_step_register(struct run_step *step)
{
	step->next = steps;
	steps = step;
}

static void add_hooks(struct run *run, const char *list)
{
	char *names = must_format("%s", list), *rest = names, *name;

	while ((name = strsep(&rest, ",; ")))
		run_add_hook(run, name);
	free(names);
}

static _Noreturn void print_help(struct run_option **extra, size_t count)
{
	fputs(usage, stdout);
	for (size_t i = 0; i < count; i++)
		printf("  --%s %-*s%s\n", extra[i]->name, (int)(19 - strlen(extra[i]->name)),
		       extra[i]->argument ? extra[i]->argument : "", extra[i]->help);
	exit(EXIT_SUCCESS);
}

static void parse(int argc, char **argv, struct run *run, struct request *request)
{
	struct option options[MAX_OPTIONS] = {
		{ "output", required_argument, NULL, 'o' },
		{ "hooks", required_argument, NULL, OPTION_HOOKS },
		{ "no-report", no_argument, NULL, OPTION_NO_REPORT },
		{ "help", no_argument, NULL, 'h' },
	};
	struct run_option *extra[MAX_OPTIONS];
	size_t count = 0, own = 4;
	int option;

	for (struct run_step *step = steps; step; step = step->next) {
		for (size_t i = 0; i < ARRAY_SIZE(step->options) && step->options[i].name; i++) {
			extra[count] = &step->options[i];
			options[own + count] =
				(struct option){ extra[count]->name, !!extra[count]->argument, NULL,
						 OPTION_OF_STEP + (int)count };
			count++;
		}
	}
	while ((option = next_option(argc, argv, "+o:h", options)) != -1) {
		if (option == 'o')
			request->dir = optarg;
		else if (option == OPTION_HOOKS)
			add_hooks(run, optarg);
		else if (option == OPTION_NO_REPORT)
			request->reports = false;
		else if (option == 'h')
			print_help(extra, count);
		else
			extra[option - OPTION_OF_STEP]->value = optarg ? optarg : "";
	}
	if (optind == argc)
		usage_error("run needs a command");
	run->command = argv + optind;
	run->argv = argv + 1;
	run->words = memcpy(must_calloc((size_t)argc, sizeof(*argv)), run->argv,
			    (size_t)argc * sizeof(*argv));
	run->option_word_count = (size_t)(optind - 1 - !strcmp(argv[optind - 1], "--"));
}

static int check_hooks(const struct run *run)
{
	static const char *const ours[] = { "perf", "trace", "steer", "sniff" };
	char *names = must_format("%s", run->hooks), *rest = names, *name;

	while ((name = strsep(&rest, ";"))) {
		struct suggestion suggestion = { .typed = name };

		for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
			suggestion_offer(&suggestion, ours[i]);
		if (suggestion.best && suggestion.distance)
			say("there is no hook '%s' in fiscope; did you mean '%s'?", name,
			    suggestion.best);
	}
	free(names);
	return 0;
}

static char *default_dir(const struct run *run)
{
	time_t now = time(NULL);
	char stamp[32], *name;

	if (run->wraps_a_rank) {
		name = must_format("fiscope-%s", run->launcher.job);
		text_make_file_name(name);
		return name;
	}
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime(&now));
	return must_format("fiscope-%s-%d", stamp, getpid());
}

struct job_records {
	const struct launcher *launcher;
	int of_other_jobs; /* These records belong to other jobs. */
	int running;
	int finished;
	int size; /* This is the largest job size in any record. */
};

static bool is_of_another_job(const struct record_header *header, const struct launcher *launcher)
{
	if (launcher->job_is_per_host && strcmp(header->host, launcher->host) != 0)
		return false;
	return strcmp(header->job, launcher->job) != 0;
}

static void count_record(const char *path, void *arg)
{
	struct job_records *counts = arg;
	struct record record;

	if (record_load(&record, path))
		return;
	if (is_of_another_job(record.header, counts->launcher))
		counts->of_other_jobs++;
	else if (record.state == PROCESS_RUNNING)
		counts->running++;
	else
		counts->finished++;
	if (record.header->size > counts->size)
		counts->size = record.header->size;
	record_free(&record);
}

/*
 * The ranks of one job share the directory, so under a launcher only the records of another job
 * count. One rank on each node looks for them.
 */
static bool holds_old_records(const struct run *run)
{
	struct job_records counts = { .launcher = &run->launcher };

	if (!run->wraps_a_rank)
		return record_dir_each(run->dir, NULL, NULL) > 0;
	if (run->launcher.local_rank <= 0)
		record_dir_each(run->dir, count_record, &counts);
	return counts.of_other_jobs;
}

static int make_dir(struct run *run, const char *wanted)
{
	char *name = wanted ? must_format("%s", wanted) : default_dir(run);
	int error;

	run->dir = must_calloc(PATH_MAX, 1);
	path_locate(name, run->dir);
	/* The hooks make a stalled directory once it answers. */
	if (!run_dir_answers(run)) {
		free(name);
		return 0;
	}
	error = private_dir_make(name);
	if (!error && (access(name, W_OK) || !realpath(name, run->dir)))
		error = -errno;
	if (error)
		say("cannot use the job directory %s: %s", name, private_dir_strerror(error));
	else if ((error = holds_old_records(run)))
		say("%s already holds records; remove them, or choose another directory with -o",
		    name);
	free(name);
	return error;
}

static void wait_for_other_ranks(const struct run *run)
{
	for (int i = 0; i < WAIT_STEPS; i++) {
		struct job_records counts = { .launcher = &run->launcher };

		if (record_dir_each(run->dir, count_record, &counts) <= 0 ||
		    (!counts.running && counts.finished >= counts.size))
			return;
		sleep_ns(WAIT_STEP_NS);
	}
}

static bool sent_anything(const struct job *job)
{
	for (size_t i = 0; i < job->ops->count; i++)
		if (fiscope_op_is_transfer(job->ops->list[i]->code) &&
		    (!is_receive(job->ops->list[i]->code) ||
		     job->ops->list[i]->all.totals.completed))
			return true;
	return false;
}

static void report(const struct run *run)
{
	struct report loaded;

	if (!run_dir_answers(run)) {
		say("there is no report yet; once %s answers, run 'fiscope report' on it",
		    run->dir);
		return;
	}
	if (run->wraps_a_rank)
		wait_for_other_ranks(run);
	if (record_dir_each(run->dir, NULL, NULL) <= 0) {
		run_explain_no_records(run);
	} else if (!report_load(&loaded, run->dir, &(struct job_options){ 0 }, false)) {
		putc('\n', stderr);
		report_print_text(&loaded, stderr);
		fprintf(stderr, "\nThe records are in %s\n", text_printable(run->dir).text);
		/* The hooks besides perf see only what goes through libfabric. */
		if (strcmp(run->hooks, "perf") != 0 && loaded.job.processes->mpi &&
		    !sent_anything(&loaded.job))
			run_advise_libfabric(run);
		report_free(&loaded);
	}
}

/* Prepares this step and the later ones, runs the job, and finishes them in reverse order. */
static int run_within(struct run *run, struct run_step *step, bool *started)
{
	int status;

	if (!step) {
		run_publish_environment(run);
		run->status = run_child(run, started);
		collect_records(run->dir);
		return run->status;
	}
	if (step->prepare && step->prepare(run, step->options))
		return EXIT_FAILURE;
	status = run_within(run, step->next, started);
	if (step->finish)
		step->finish(run);
	return status;
}

static int check_steps(struct run *run)
{
	for (struct run_step *step = steps; step; step = step->next)
		if (step->check && step->check(run, step->options))
			return -1;
	return check_hooks(run);
}

static int run_main(int argc, char **argv)
{
	static struct run run;
	const char *users_hooks = getenv("FI_HOOK"), *users_dir = getenv("FI_SCOPE_DIR");
	struct request request = { users_dir && *users_dir ? users_dir : NULL, true };
	bool started = false;
	int status;

	add_hooks(&run, users_hooks ? users_hooks : "");
	run_add_hook(&run, "perf");
	parse(argc, argv, &run, &request);
	launcher_read(&run.launcher);
	run.wraps_a_rank = run.launcher.has_siblings;
	run.dir_was_chosen = request.dir;
	if (check_steps(&run) || make_dir(&run, request.dir))
		return EXIT_FAILURE;
	run_hold_signals();
	status = run_within(&run, steps, &started);
	if (!started && !run.wraps_a_rank)
		rmdir(run.dir);
	else if (request.reports && (!run.wraps_a_rank || !run.launcher.rank))
		report(&run);
	return status;
}

COMMAND(.name = "run", .summary = "run a job under the hooks and report on it", .usage = usage,
	.main = run_main)
