/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the processes were set up and started, and what their providers warned of. */

#include <stdlib.h>

#include "util/model/job.h"
#include "util/model/limits.h"
#include "util/model/variables.h"
#include "util/model/warnings.h"
#include "util/views/tables.h"

#define WARNINGS_SHOWN 10

/* The ranks of a row, less those that the filter hides. */
struct ranks {
	int *list;
	size_t count;
};

static void add_rank(struct ranks *ranks, const struct job *job, size_t process)
{
	if (job_shows(job, &job->processes[process]))
		*PUSH(ranks->list, ranks->count) = job->processes[process].rank;
}

static int by_number(const void *left, const void *right)
{
	return (*(const int *)left > *(const int *)right) -
	       (*(const int *)left < *(const int *)right);
}

static void keep_first(void *into UNUSED, const void *from UNUSED)
{
}

static struct value as_sorted(struct ranks *ranks)
{
	ranks->count = coalesce(ranks->list, ranks->count, sizeof(int), by_number, keep_first);
	return as_ranks(ranks->list, ranks->count);
}

static struct value as_site(const struct stack *stack)
{
	return as_text(stack && stack->site ? stack->site->text : NULL);
}

static const struct column setting_columns[] = {
	COLUMN("name", "variable", UNIT_TEXT),
	COLUMN("ranks", "ranks", UNIT_TEXT),
	COLUMN("defined", "defined", UNIT_TEXT),
	COLUMN("value", "value", UNIT_TEXT),
};

static void add_settings(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->variables->count; i++) {
		const struct variable *variable = job->variables->list[i];
		struct ranks ranks = { 0 };

		for (size_t j = 0; j < variable->process_count; j++)
			add_rank(&ranks, job, variable->processes[j]);
		if (ranks.count)
			ROW(rows, as_text(variable->name), as_sorted(&ranks),
			    known_if(variable->status != SETTING_UNCHECKED,
				     as_bool(variable->status == SETTING_DEFINED)),
			    as_text(variable->value));
		free(ranks.list);
	}
}

const struct table settings_table = {
	.name = "settings",
	.title = "Settings",
	COLUMNS(setting_columns),
	.rows = add_settings,
};

static const struct column limit_columns[] = {
	COLUMN("provider", "provider", UNIT_TEXT),	 COLUMN("ranks", "ranks", UNIT_TEXT),
	COLUMN("inject_size", "inject", UNIT_BYTES),	 COLUMN("max_msg_size", NULL, UNIT_BYTES),
	COLUMN("tx_size", "transmit queue", UNIT_COUNT), COLUMN("tx_peak", "peak", UNIT_COUNT),
	COLUMN("tx_peak_rank", NULL, UNIT_PLAIN),	 COLUMN("tx_peak_site", NULL, UNIT_TEXT),
	COLUMN("rx_size", "receive queue", UNIT_COUNT),	 COLUMN("rx_peak", "peak", UNIT_COUNT),
	COLUMN("rx_peak_rank", NULL, UNIT_PLAIN),	 COLUMN("rx_peak_site", NULL, UNIT_TEXT),
};

static const struct queue_peak *highest_peak(const struct job *job, const struct limit_set *set,
					     enum queue queue)
{
	const struct queue_peak *highest = NULL;

	for (size_t i = 0; i < set->counts[queue]; i++) {
		const struct queue_peak *peak = &set->peaks[queue][i];

		if (job_shows(job, &job->processes[peak->process]) &&
		    (!highest || peak->pending > highest->pending))
			highest = peak;
	}
	return highest;
}

static void add_limits(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->limits->count; i++) {
		const struct limit_set *set = job->limits->list[i];
		const struct queue_peak *tx = highest_peak(job, set, QUEUE_TRANSMIT);
		const struct queue_peak *rx = highest_peak(job, set, QUEUE_RECEIVE);
		struct ranks ranks = { 0 };

		if (!tx || !rx)
			continue;
		for (size_t j = 0; j < set->counts[QUEUE_TRANSMIT]; j++)
			add_rank(&ranks, job, set->peaks[QUEUE_TRANSMIT][j].process);
		ROW(rows, as_text(set->given.provider), as_sorted(&ranks),
		    as_uint(set->given.inject_size), as_uint(set->given.max_message_size),
		    as_uint(set->given.queue_size[QUEUE_TRANSMIT]), as_uint(tx->pending),
		    as_int(job->processes[tx->process].rank), as_site(tx->stack),
		    as_uint(set->given.queue_size[QUEUE_RECEIVE]), as_uint(rx->pending),
		    as_int(job->processes[rx->process].rank), as_site(rx->stack));
		free(ranks.list);
	}
	if (rows->count)
		rows_note(rows,
			  "A size is one endpoint's. A peak is a whole process's, and is sampled.");
}

const struct table limits_table = {
	.name = "limits",
	.title = "Limits from fi_info",
	COLUMNS(limit_columns),
	.rows = add_limits,
};

static const struct column startup_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("lifetime_ns", "lifetime", UNIT_NS),
	COLUMN("ns", "start-up", UNIT_NS),
	COLUMN("program_ns", "program", UNIT_NS),
	COLUMN("providers_ns", "providers", UNIT_NS, .dash = true),
	COLUMN("endpoint_ns", "first endpoint", UNIT_NS, .dash = true),
	COLUMN("mpi_ns", "rest of MPI_Init", UNIT_NS),
	COLUMN("finished", NULL, UNIT_TEXT),
};

static void add_startups(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		size_t process = place;
		const struct startup *startup = &job->processes[process].startup;

		if (startup->began && job_shows(job, &job->processes[process]))
			ROW(rows, as_int(job->processes[process].rank),
			    as_uint(process_lifetime(&job->processes[process])),
			    as_uint(startup->ns), as_uint(startup->phases[PHASE_PROGRAM]),
			    as_uint(startup->phases[PHASE_PROVIDERS]),
			    as_uint(startup->phases[PHASE_ENDPOINT]),
			    present_if(startup->has_mpi, as_uint(startup->phases[PHASE_MPI])),
			    as_bool(startup->is_over));
	}
}

const struct table startup_table = {
	.name = "startup",
	.title = "Start-up",
	COLUMNS(startup_columns),
	.rows = add_startups,
};

static const struct column warning_columns[] = {
	COLUMN("provider", "provider", UNIT_TEXT), COLUMN("function", NULL, UNIT_TEXT),
	COLUMN("line", NULL, UNIT_PLAIN),	   COLUMN("count", "count", UNIT_COUNT),
	COLUMN("ranks", "ranks", UNIT_TEXT),	   COLUMN("during", "first during", UNIT_TEXT),
	COLUMN("text", "warning", UNIT_TEXT),
};

static bool has_gone_wrong(const struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->list[i]->kind <= KIND_FAILURE)
			return true;
	return findings_get(findings, "provider-warning");
}

static void add_warning(struct rows *rows, const struct job *job, const struct warning *warning)
{
	const struct warned *first = NULL;
	struct ranks ranks = { 0 };
	uint64_t count = 0;

	for (size_t i = 0; i < warning->share_count; i++) {
		const struct warned *share = &warning->shares[i];

		if (!job_shows(job, &job->processes[share->process]))
			continue;
		add_rank(&ranks, job, share->process);
		count += share->count;
		first = first ? first : share;
	}
	if (first)
		ROW(rows, as_text(warning->provider), as_text(warning->function),
		    as_uint(warning->line), as_uint(count), as_sorted(&ranks),
		    as_site(first->stack), as_text(warned_text(warning, first)));
	free(ranks.list);
}

/* The latest come first, since they are nearest to a failure and the earliest are routine. */
static void add_warnings(struct rows *rows, const void *source)
{
	const struct report *report = source;
	const struct warnings *warnings = report->job.warnings;

	if (rows->for_people && !report->job.options.detail && !has_gone_wrong(&report->findings))
		return;
	for (size_t i = warnings->count; i--;)
		add_warning(rows, &report->job, warnings->list[i]);
	if (warnings->lost)
		rows_note(rows, "There was no room for %s.",
			  phrase_count(warnings->lost, "other warning").text);
	if (warnings->unreachable)
		rows_note(rows, "The warnings of this libfabric's built-in providers could not be "
				"kept. To see them, run the job with FI_LOG_LEVEL=warn.");
}

const struct table warnings_table = {
	.name = "warnings",
	.title = "Providers' warnings",
	COLUMNS(warning_columns),
	.rows = add_warnings,
	.most_rows = WARNINGS_SHOWN,
};
