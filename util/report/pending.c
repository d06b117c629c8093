/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope pending: what a running, hung or dead job has outstanding. */

#include <stdlib.h>
#include <string.h>

#include "util/report/attach.h"
#include "util/table/formats.h"
#include "util/views/causes.h"
#include "util/views/places.h"
#include "util/views/prose.h"
#include "util/views/tables.h"

#define RANKS_SHOWN 16
#define ROWS_SHOWN 10

static const char usage[] =
	"Usage: fiscope pending [OPTION...] DIR\n\n"
	"Says where each rank is, who waits for whom and why, and lists what is outstanding.\n"
	"The job may be running, hung, stopped or dead.\n\n"
	"  --attach          take the real stack of this host's threads that wait in no call\n"
	"  --all             every rank, every operation, and each rank's last ones\n"
	"  --json            all of it as JSON\n" FILTER_USAGE;

static struct phrase phrase_remarks(const struct transfer *transfer)
{
	struct phrase phrase = { "" };

	if (transfer->refused)
		phrase_append(&phrase, "refused with -FI_EAGAIN; ");
	else if (transfer->state == TRANSFER_FAILED)
		phrase_append(&phrase, "%s; ", transfer->probe ? "found nothing" : "FAILED");
	else if (transfer->state == TRANSFER_PENDING && transfer->probe)
		phrase_append(&phrase, "probing; ");
	else if (transfer->owed)
		phrase_append(&phrase, "owed by a counter; ");
	else if (transfer->state == TRANSFER_PENDING && is_pool(transfer))
		phrase_append(&phrase, "receive pool; ");
	if (transfer->mpi.known)
		phrase_append(&phrase, "%s%s; ", transfer->mpi.internal ? "" : "MPI ",
			      phrase_envelope(&transfer->mpi).text);
	if (*phrase.text)
		*strrchr(phrase.text, ';') = '\0';
	return phrase;
}

/* The source of the tables that are about one process. */
struct listing {
	const struct job *job;
	const struct process *process;
	const struct transfer *transfers;
	size_t count;
};

#define LISTING_COLUMNS(heading)                                                      \
	COLUMN(NULL, heading, UNIT_TEXT), COLUMN(NULL, "count", UNIT_COUNT),          \
		COLUMN(NULL, "peer", UNIT_TEXT), COLUMN(NULL, "tag", UNIT_HEX),       \
		COLUMN(NULL, "ignore", UNIT_HEX), COLUMN(NULL, "length", UNIT_BYTES), \
		COLUMN(NULL, "age", UNIT_NS), COLUMN(NULL, "", UNIT_TEXT)

static const struct column outstanding_columns[] = { LISTING_COLUMNS("outstanding  ") };
static const struct column latest_columns[] = { LISTING_COLUMNS("finished last") };

static void add_listing(struct rows *rows, const void *source)
{
	const struct listing *listing = source;

	for (size_t i = 0; i < listing->count; i++) {
		const struct transfer *transfer = &listing->transfers[i];
		struct phrase length = { "" };

		if (!transfer_is_shown(listing->job, listing->process, transfer))
			continue;
		phrase_append(&length, "%s%s", transfer->refused ? "<= " : "",
			      words_of_bytes(transfer->len).text);
		ROW(rows, as_text(fiscope_op_name(transfer->code)), as_uint(transfer->count),
		    as_text(phrase_peer(&transfer->peer).text),
		    known_if(has_tag(transfer), as_uint(transfer->tag)),
		    known_if(has_tag(transfer) && is_receive(transfer->code),
			     as_uint(transfer->ignore)),
		    as_text(length.text), as_uint(transfer->age),
		    as_text(phrase_remarks(transfer).text));
	}
}

/* Returns how many rows the filter admits. */
static size_t print_listing(const struct column *columns, struct listing listing)
{
	struct table table = { .columns = columns,
			       .column_count = ARRAY_SIZE(latest_columns),
			       .rows = add_listing,
			       .most_rows = ROWS_SHOWN };

	return table_print_text(&table, &listing, listing.job->options.detail ? NULL : "--all",
				stdout);
}

static bool ended_badly(const struct process *process, const struct backlog *backlog)
{
	return process->state == PROCESS_KILLED || process->stopped_for || backlog->has_failures;
}

static void print_process(const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];
	const struct backlog *backlog = &job->processes[index].backlog;

	/* A rank that has left libfabric alone has said all in its MPI calls. */
	if (job->processes[index].liveness.has_mpi_calls && !backlog->has_polled)
		return;
	printf("\nRank %d (pid %d on %s): %s, ", process->rank, process->pid, process->host,
	       process_condition(process));
	if (backlog->blocked)
		printf("in a blocking wait for %s\n", words_of_ns(backlog->since_poll).text);
	else if (backlog->has_polled)
		printf("last poll %s %s\n", words_of_ns(backlog->since_poll).text,
		       process->state == PROCESS_RUNNING ? "ago" : "before the end");
	else
		puts("never polled");
	if (!print_listing(outstanding_columns,
			   (struct listing){ job, process, backlog->outstanding,
					     backlog->outstanding_count }))
		puts("  nothing outstanding");
	if (backlog->owed)
		printf("  its counters have yet to count up to %s\n",
		       phrase_count(backlog->owed, "transfer").text);
	if (backlog->untracked)
		printf("  %s were not tracked; raise FI_SCOPE_INFLIGHT to see them\n",
		       phrase_count(backlog->untracked, "transfer").text);
	if (job->options.detail || ended_badly(process, backlog))
		print_listing(latest_columns, (struct listing){ job, process, backlog->latest,
								backlog->latest_count });
}

/* With too many ranks to show, those that the verdicts blame come first. */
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
	for (int troubled = 1; troubled >= 0; troubled--) {
		for (size_t place = 0; place < job->process_count; place++) {
			size_t i = place;

			if (chosen[i] || !job_shows(job, &job->processes[i]) ||
			    ended_badly(&job->processes[i], &job->processes[i].backlog) != troubled)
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
	table_print_text(&requests_table, report, job->options.detail ? NULL : "--all", stdout);
	table_print_text(&mpi_unreceived_table, report, job->options.detail ? NULL : "--all",
			 stdout);
	table_print_text(&unreceived_table, report, job->options.detail ? NULL : "--all", stdout);
	for (size_t place = 0; place < job->process_count; place++)
		if (chosen[place])
			print_process(job, place);
	if (left_out)
		printf("\n%s not shown; use --rank or --all.\n",
		       phrase_count(left_out, "rank").text);
	free(summary);
	free(chosen);
}

static const struct column verdict_columns[] = {
	COLUMN("kind", NULL, UNIT_TEXT),     COLUMN("ranks", NULL, UNIT_TEXT),
	COLUMN("waiting", NULL, UNIT_COUNT), COLUMN("text", NULL, UNIT_TEXT),
	COLUMN("certain", NULL, UNIT_TEXT),  COLUMN("proven", NULL, UNIT_TEXT),
};

static void add_verdicts(struct rows *rows, const void *report)
{
	const struct findings *findings = &((const struct report *)report)->findings;

	for (size_t i = 0; i < findings->verdict_count; i++) {
		const struct verdict *verdict = &findings->verdicts[i];
		char *text = verdict_text(verdict);

		ROW(rows, as_text(verdict->id), as_ranks(verdict->ranks, verdict->rank_count),
		    as_uint(verdict->waiting), as_text(text), as_bool(verdict->is_certain),
		    as_bool(verdict->is_proven));
		free(text);
	}
}

static const struct table waits_table = {
	.name = "waits",
	COLUMNS(verdict_columns),
	.rows = add_verdicts,
};

/* Those that are merely pending are in pending_table. */
static void add_other_transfers(struct rows *rows, const void *source)
{
	const struct listing *listing = source;

	for (size_t i = 0; i < listing->count; i++) {
		const struct transfer *transfer = &listing->transfers[i];

		if ((transfer->refused || transfer->state != TRANSFER_PENDING) &&
		    transfer_is_shown(listing->job, listing->process, transfer))
			add_transfer_row(rows, listing->process->rank, transfer);
	}
}

static const struct table other_transfers_table = {
	COLUMNS(transfer_columns),
	.rows = add_other_transfers,
};

static const struct column process_columns[] = {
	COLUMN("rank", NULL, UNIT_PLAIN),
	COLUMN("host", NULL, UNIT_TEXT),
	COLUMN("pid", NULL, UNIT_PLAIN),
	COLUMN("state", NULL, UNIT_TEXT),
	COLUMN("stopped", NULL, UNIT_TEXT),
	COLUMN("blocked", NULL, UNIT_TEXT),
	COLUMN("since_poll_ns", NULL, UNIT_NS),
	COLUMN("untracked", NULL, UNIT_COUNT),
	COLUMN("owed", NULL, UNIT_COUNT),
	COLUMN("refused", NULL, UNIT_TABLE, .nested = &other_transfers_table),
	COLUMN("latest", NULL, UNIT_TABLE, .nested = &other_transfers_table),
};

static void add_processes(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		const struct process *process = &job->processes[place];
		const struct backlog *backlog = &job->processes[place].backlog;
		struct listing refused = { job, process, backlog->outstanding,
					   backlog->outstanding_count };
		struct listing latest = { job, process, backlog->latest, backlog->latest_count };

		if (job_shows(job, process))
			ROW(rows, as_int(process->rank), as_text(process->host),
			    as_int(process->pid), as_text(process_state_name(process->state)),
			    as_bool(process->stopped_for), as_bool(backlog->blocked),
			    known_if(backlog->has_polled, as_uint(backlog->since_poll)),
			    as_uint(backlog->untracked), as_uint(backlog->owed), as_table(&refused),
			    as_table(&latest));
	}
}

static const struct table processes_table = {
	.name = "ranks",
	COLUMNS(process_columns),
	.rows = add_processes,
};

static void print_json(const struct report *report)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	places_print_json(&report->job, &json);
	table_print_json(&waits_table, report, &json);
	table_print_json(&processes_table, report, &json);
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
	struct job_options wishes = { 0 };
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
			filter_add(&wishes.filter, option, optarg);
	}
	if (optind != argc - 1)
		usage_error("pending takes one job directory");
	failed = report_load(&report, argv[optind], &wishes, false);
	if (!failed) {
		report.job.options.detail = all;
		if (attaches)
			attach_to_processes(&report.job);
		print(&report);
		report_free(&report);
	}
	filter_free(&wishes.filter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "pending", .summary = "show what is outstanding, and who waits for whom",
	.usage = usage, .main = pending_main)
