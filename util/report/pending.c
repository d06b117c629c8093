/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope pending shows what a running, hung or dead job has outstanding. */

#include <stdlib.h>
#include <string.h>

#include "util/report/attach.h"
#include "util/table/formats.h"
#include "util/views/causes.h"
#include "util/views/places.h"
#include "util/views/prose.h"
#include "util/views/tables.h"

#define RANKS_SHOWN 16
/* MPI's calls explain a hang, and a long list of transfers would push that off the screen. */
#define MPI_RANKS_SHOWN 4

static const char usage[] =
	"Usage: fiscope pending [OPTION...] DIR\n\n"
	"Says where each rank is, who waits for whom and why, and lists what is outstanding.\n"
	"The job may be running, hung, stopped or dead.\n\n"
	"  --attach          take the real stack of this host's threads that wait in no call\n"
	"  --all             every rank, every operation, and each rank's last ones\n"
	"  --json            all of it as JSON\n" FILTER_USAGE;

static size_t print_table(const struct table *table, const void *source, const struct job *job)
{
	return table_print_text(table, source, job->options.detail ? NULL : "--all", stdout);
}

static bool ended_badly(const struct process *process)
{
	return process->state == PROCESS_KILLED || process->stopped_for ||
	       process->backlog.has_failures;
}

static bool shows_every_rank(const struct job *job)
{
	return job->options.detail || job->options.filter.ranks.count;
}

static bool lists_finished(const struct job *job, const struct process *process)
{
	if (process->liveness.has_mpi_calls && !shows_every_rank(job))
		return process->backlog.has_failures;
	return job->options.detail || ended_badly(process);
}

/* A rank whose MPI calls are recorded is listed only if libfabric has something to add to them. */
static bool is_listed(const struct job *job, const struct process *process)
{
	const struct backlog *backlog = &process->backlog;

	if (!job_shows(job, process))
		return false;
	if (!process->liveness.has_mpi_calls)
		return true;
	return backlog->has_polled &&
	       (shows_every_rank(job) || backlog->outstanding_count || backlog->owed ||
		backlog->untracked || backlog->has_failures);
}

static void print_process(const struct job *job, const struct process *process)
{
	const struct backlog *backlog = &process->backlog;

	printf("\nRank %d (pid %d on %s): %s, ", process->rank, process->pid, process->host,
	       process_condition(process));
	if (backlog->blocked)
		printf("in a blocking wait for %s\n", format_ns(backlog->since_poll).text);
	else if (backlog->has_polled && !backlog->since_poll)
		puts(process->state == PROCESS_RUNNING ? "polling" : "polling to the end");
	else if (backlog->has_polled)
		printf("last poll %s %s\n", format_ns(backlog->since_poll).text,
		       process->state == PROCESS_RUNNING ? "ago" : "before the end");
	else
		puts("never polled");
	if (!print_table(&outstanding_list_table, &(struct rank_row){ job, process }, job))
		puts("  nothing outstanding");
	if (backlog->owed)
		printf("  its counters have yet to count up to %s\n",
		       phrase_count(backlog->owed, "transfer").text);
	if (backlog->untracked)
		printf("  %s were not tracked; raise FI_SCOPE_INFLIGHT to see them\n",
		       phrase_count(backlog->untracked, "transfer").text);
	if (lists_finished(job, process))
		print_table(&latest_list_table, &(struct rank_row){ job, process }, job);
}

/* With too many ranks to show, those that are blamed for a hang are chosen first. */
static bool *choose_processes(const struct report *report, size_t *left_out)
{
	const struct job *job = &report->job;
	bool *chosen = must_calloc(job->process_count, sizeof(*chosen));
	size_t room = shows_every_rank(job)  ? SIZE_MAX :
		      job_has_mpi_layer(job) ? MPI_RANKS_SHOWN :
					       RANKS_SHOWN;

	for (size_t i = 0; i < report->findings.verdict_count; i++) {
		const struct verdict *verdict = &report->findings.verdicts[i];

		for (size_t step = 0; room && step < verdict->rank_count; step++) {
			const struct process *process = job_process_of(job, verdict->ranks[step]);

			if (!process || chosen[process - job->processes] ||
			    !is_listed(job, process))
				continue;
			chosen[process - job->processes] = true;
			room--;
		}
	}
	*left_out = 0;
	for (int bad = 1; bad >= 0; bad--) {
		for (size_t i = 0; i < job->process_count; i++) {
			if (chosen[i] || !is_listed(job, &job->processes[i]) ||
			    ended_badly(&job->processes[i]) != bad)
				continue;
			chosen[i] = room;
			*left_out += !room;
			room -= !!room;
		}
	}
	return chosen;
}

static void print_text(const struct report *report)
{
	const struct job *job = &report->job;
	size_t left_out;
	bool *chosen = choose_processes(report, &left_out);
	char *summary = job_summary(job);

	print_wrapped("", summary, terminal_width(stdout), stdout);
	places_print_text(job, stdout);
	print_causes(report, stdout);
	print_table(&requests_table, report, job);
	print_table(&mpi_unreceived_table, report, job);
	print_table(&unreceived_table, report, job);
	for (size_t i = 0; i < job->process_count; i++)
		if (chosen[i])
			print_process(job, &job->processes[i]);
	if (left_out)
		printf("\n%s not shown; use --rank or --all.\n",
		       phrase_count(left_out, "rank").text);
	free(summary);
	free(chosen);
}

static void print_json(const struct report *report)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	table_print_json(&stacks_table, &report->job, &json);
	table_print_json(&waits_table, report, &json);
	table_print_json(&rank_backlogs_table, report, &json);
	table_print_json(&pending_table, report, &json);
	table_print_json(&unreceived_table, report, &json);
	table_print_json(&requests_table, report, &json);
	table_print_json(&mpi_unreceived_table, report, &json);
	json_close_object(&json);
}

static int pending_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "attach", no_argument, NULL, 'A' },
		{ "json", no_argument, NULL, 'j' },
		FILTER_OPTIONS,
		{ 0 },
	};
	void (*print)(const struct report *report) = print_text;
	struct job_options job_options = { 0 };
	int option, failed;
	bool all = false, attaches = false;
	struct report report;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'a')
			all = true;
		else if (option == 'A')
			attaches = true;
		else if (option == 'j')
			print = print_json;
		else
			filter_add(&job_options.filter, option, optarg);
	}
	if (optind != argc - 1)
		usage_error("pending takes one job directory");
	job_options.keep_transfers = all || print == print_json;
	failed = report_load(&report, argv[optind], &job_options, false);
	if (!failed) {
		report.job.options.detail = all;
		if (attaches)
			attach_to_processes(&report.job);
		print(&report);
		report_free(&report);
	}
	filter_free(&job_options.filter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "pending", .summary = "show what is outstanding, and who waits for whom",
	.usage = usage, .main = pending_main)
