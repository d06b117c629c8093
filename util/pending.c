/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope pending: what a running, hung or dead job has outstanding. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/report/pending.h"
#include "util/table.h"

#define RANKS_SHOWN 16
#define ROWS_SHOWN 10
#define VERDICTS_SHOWN 5

static const char usage[] =
	"Usage: fiscope pending [OPTION...] DIR\n\n"
	"Lists what each rank has outstanding, and says who waits for whom. The job may be\n"
	"running, hung, stopped or dead.\n\n"
	"  --all             every rank, every operation, and each rank's last ones\n"
	"  --json            all of it as JSON\n" FILTER_USAGE;

static struct phrase phrase_remarks(const struct transfer *transfer)
{
	struct phrase phrase = { "" };

	if (transfer->refused)
		phrase_append(&phrase, "refused with -FI_EAGAIN; ");
	else if (transfer->state == FISCOPE_FLIGHT_FAILED)
		phrase_append(&phrase, "%s; ", transfer->probe ? "found nothing" : "FAILED");
	else if (transfer->state == FISCOPE_FLIGHT_PENDING && is_pool(transfer))
		phrase_append(&phrase, "receive pool; ");
	if (transfer->mpi.known)
		phrase_append(&phrase, "MPI %s; ", phrase_envelope(&transfer->mpi).text);
	if (*phrase.text)
		*strrchr(phrase.text, ';') = '\0';
	return phrase;
}

static void add_row(struct table *table, const struct transfer *transfer)
{
	table_text(table, fiscope_op_name(transfer->code));
	table_text(table, words_of_count(transfer->count).text);
	table_text(table, phrase_peer(&transfer->peer).text);
	if (has_tag(transfer))
		table_cell(table, "0x%" PRIx64, transfer->tag);
	else
		table_text(table, "-");
	if (has_tag(transfer) && is_receive(transfer->code))
		table_cell(table, "0x%" PRIx64, transfer->ignore);
	else
		table_text(table, "-");
	table_cell(table, "%s%s", transfer->refused ? "<= " : "",
		   words_of_bytes(transfer->len).text);
	table_text(table, words_of_ns(transfer->age).text);
	table_text(table, phrase_remarks(transfer).text);
}

/* Returns how many rows the filter admits. */
static size_t print_transfers(const struct job *job, const struct process *process,
			      const char *heading, const struct transfer *transfers, size_t count)
{
	struct table table =
		TABLE(heading, "count", "<peer", "tag", "ignore", "length", "age", "<");
	size_t limit = job->options.detail ? SIZE_MAX : ROWS_SHOWN, rows = 0;

	for (size_t i = 0; i < count; i++)
		if (transfer_is_shown(job, process, &transfers[i]) && rows++ < limit)
			add_row(&table, &transfers[i]);
	table_print(&table, NULL, stdout);
	if (rows > limit)
		printf("  and %s more; --all lists them\n", words_of_count(rows - limit).text);
	return rows;
}

static bool ended_badly(const struct process *process, const struct backlog *backlog)
{
	return process->state == PROCESS_KILLED || process->stopped_for || backlog->has_failures;
}

static void print_process(const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];
	const struct backlog *backlog = &job->pending->backlogs[index];

	printf("\nRank %d (pid %d on %s): %s, ", process->rank, process->pid, process->host,
	       process_condition(process));
	if (backlog->blocked)
		printf("in a blocking wait for %s\n", words_of_ns(backlog->since_poll).text);
	else if (backlog->has_polled)
		printf("last poll %s %s\n", words_of_ns(backlog->since_poll).text,
		       process->state == PROCESS_RUNNING ? "ago" : "before the end");
	else
		puts("never polled");
	if (!print_transfers(job, process, "<outstanding  ", backlog->outstanding,
			     backlog->outstanding_count))
		puts("  nothing outstanding");
	if (backlog->untracked)
		printf("  %s were not tracked; raise FI_SCOPE_INFLIGHT to see them\n",
		       phrase_count(backlog->untracked, "transfer").text);
	if (job->options.detail || ended_badly(process, backlog))
		print_transfers(job, process, "<finished last", backlog->latest,
				backlog->latest_count);
}

/* With too many ranks to show, those that the verdicts blame come first. */
static bool *choose_processes(const struct job *job, size_t *left_out)
{
	bool *chosen = must_calloc(job->process_count, sizeof(*chosen));
	size_t room =
		job->options.detail || job->options.filter.ranks.count ? SIZE_MAX : RANKS_SHOWN;

	for (size_t i = 0; i < job->pending->verdict_count; i++) {
		const struct verdict *verdict = &job->pending->verdicts[i];

		for (size_t step = 0; room && step < verdict->rank_count; step++) {
			const struct process *process = job_process_of(job, verdict->ranks[step]);

			chosen[process - job->processes] = job_shows(job, process);
			room--;
		}
	}
	*left_out = 0;
	for (int troubled = 1; troubled >= 0; troubled--) {
		for (size_t place = 0; place < job->process_count; place++) {
			size_t i = job->by_rank[place];

			if (chosen[i] || !job_shows(job, &job->processes[i]) ||
			    ended_badly(&job->processes[i], &job->pending->backlogs[i]) != troubled)
				continue;
			chosen[i] = room;
			*left_out += !room;
			room -= !!room;
		}
	}
	return chosen;
}

static void print_verdicts(const struct job *job)
{
	const struct pending *pending = job->pending;
	size_t limit = job->options.detail ? SIZE_MAX : VERDICTS_SHOWN;

	puts("\nWho waits for whom");
	for (size_t i = 0; i < pending->verdict_count && i < limit; i++)
		print_bullet(pending->verdicts[i].text, stdout);
	if (pending->verdict_count > limit)
		printf("  and %zu more; --all lists them\n", pending->verdict_count - limit);
	if (!pending->verdict_count)
		puts("  No rank is known to have waited a second for another.");
	for (size_t i = 0; i < job->finding_count; i++)
		if (text_list_find("stopped-rank,missing-ranks", ',', job->findings[i].id) >= 0)
			print_bullet(job->findings[i].text, stdout);
}

static void print_text(const struct job *job)
{
	size_t left_out;
	bool *chosen = choose_processes(job, &left_out);
	char *summary = job_summary(job);

	puts(summary);
	print_verdicts(job);
	for (size_t place = 0; place < job->process_count; place++)
		if (chosen[job->by_rank[place]])
			print_process(job, job->by_rank[place]);
	if (left_out)
		printf("\n%s not shown; use --rank or --all.\n",
		       phrase_count(left_out, "rank").text);
	free(summary);
	free(chosen);
}

static void json_verdict(struct json *json, const struct verdict *verdict)
{
	json_open_object(json, NULL);
	json_string(json, "kind", verdict->id ? verdict->id : "waited-on");
	json_open_array(json, "ranks");
	for (size_t i = 0; i < verdict->rank_count; i++)
		json_int(json, NULL, verdict->ranks[i]);
	json_close_array(json);
	json_uint(json, "waiting", verdict->waiting);
	json_string(json, "text", verdict->text);
	json_close_object(json);
}

static void json_process(struct json *json, const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];
	const struct backlog *backlog = &job->pending->backlogs[index];

	json_open_object(json, NULL);
	json_int(json, "rank", process->rank);
	json_string(json, "host", process->host);
	json_int(json, "pid", process->pid);
	json_string(json, "state", process_state_name(process->state));
	json_bool(json, "stopped", process->stopped_for);
	json_bool(json, "blocked", backlog->blocked);
	if (backlog->has_polled)
		json_uint(json, "since_poll_ns", backlog->since_poll);
	else
		json_null(json, "since_poll_ns");
	json_uint(json, "untracked", backlog->untracked);
	json_open_array(json, "refused");
	for (size_t i = 0; i < backlog->outstanding_count; i++)
		if (backlog->outstanding[i].refused &&
		    transfer_is_shown(job, process, &backlog->outstanding[i]))
			json_transfer(json, process->rank, &backlog->outstanding[i]);
	json_close_array(json);
	json_open_array(json, "latest");
	for (size_t i = 0; i < backlog->latest_count; i++)
		if (transfer_is_shown(job, process, &backlog->latest[i]))
			json_transfer(json, process->rank, &backlog->latest[i]);
	json_close_array(json);
	json_close_object(json);
}

static void print_json(const struct job *job)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	json_open_array(&json, "waits");
	for (size_t i = 0; i < job->pending->verdict_count; i++)
		json_verdict(&json, &job->pending->verdicts[i]);
	json_close_array(&json);
	json_open_array(&json, "ranks");
	for (size_t place = 0; place < job->process_count; place++)
		if (job_shows(job, &job->processes[job->by_rank[place]]))
			json_process(&json, job, job->by_rank[place]);
	json_close_array(&json);
	pending_section.json(job, &json);
	json_close_object(&json);
}

static int pending_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		FILTER_OPTIONS,
		{ 0 },
	};
	void (*print)(const struct job *job) = print_text;
	struct job_options wishes = { 0 };
	int option, failed;
	bool all = false;
	struct job job;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'a')
			all = true;
		else if (option == 'j')
			print = print_json;
		else
			filter_add(&wishes.filter, option, optarg);
	}
	if (optind != argc - 1)
		usage_error("pending takes one job directory");
	failed = job_load_with(&job, argv[optind], &wishes);
	if (!failed) {
		job.options.detail = all;
		print(&job);
		job_free(&job);
	}
	filter_free(&wishes.filter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "pending", .summary = "show what is outstanding, and who waits for whom",
	.usage = usage, .main = pending_main)
