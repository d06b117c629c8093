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

static bool ended_badly(const struct process *process, const struct backlog *backlog)
{
	return process->state == PROCESS_KILLED || process->stopped_for || backlog->has_failures;
}

static void print_process(const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];
	const struct backlog *backlog = &job->processes[index].backlog;

	/* A rank that never polled libfabric has nothing to add to the tables of its MPI calls. */
	if (job->processes[index].liveness.has_mpi_calls && !backlog->has_polled)
		return;
	printf("\nRank %d (pid %d on %s): %s, ", process->rank, process->pid, process->host,
	       process_condition(process));
	if (backlog->blocked)
		printf("in a blocking wait for %s\n", format_ns(backlog->since_poll).text);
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
	if (job->options.detail || ended_badly(process, backlog))
		print_table(&latest_list_table, &(struct rank_row){ job, process }, job);
}

/* With too many ranks to show, those that are blamed for a hang are chosen first. */
static bool *choose_processes(const struct report *report, size_t *left_out)
{
	const struct job *job = &report->job;
	bool *chosen = must_calloc(job->process_count, sizeof(*chosen));
	size_t room =
		job->options.detail || job->options.filter.ranks.count ? SIZE_MAX : RANKS_SHOWN;

	for (size_t i = 0; i < report->findings.verdict_count; i++) {
		const struct verdict *verdict = &report->findings.verdicts[i];

		for (size_t step = 0; room && step < verdict->rank_count; step++) {
			const struct process *process = job_process_of(job, verdict->ranks[step]);

			if (!process || chosen[process - job->processes])
				continue;
			chosen[process - job->processes] = job_shows(job, process);
			room--;
		}
	}
	*left_out = 0;
	for (int bad = 1; bad >= 0; bad--) {
		for (size_t i = 0; i < job->process_count; i++) {
			if (chosen[i] || !job_shows(job, &job->processes[i]) ||
			    ended_badly(&job->processes[i], &job->processes[i].backlog) != bad)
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

	puts(summary);
	places_print_text(job, stdout);
	print_causes(report, stdout);
	print_table(&requests_table, report, job);
	print_table(&mpi_unreceived_table, report, job);
	print_table(&unreceived_table, report, job);
	for (size_t i = 0; i < job->process_count; i++)
		if (chosen[i])
			print_process(job, i);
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
