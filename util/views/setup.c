/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the processes' settings, limits and start-up, and the providers' warnings. */

#include <stdlib.h>

#include "util/model/limits.h"
#include "util/model/variables.h"
#include "util/model/warnings.h"
#include "util/views/tables.h"

#define WARNINGS_SHOWN 10

/* A row lists only the ranks that the filter admits. */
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

/* Adds the row if it has any rank, and frees the ranks, which are part of it. */
static void add_with_ranks(struct rows *rows, const void *row, struct ranks *ranks)
{
	ranks->count = coalesce(ranks->list, ranks->count, sizeof(int), by_number, keep_first);
	if (ranks->count)
		rows_add(rows, row);
	free(ranks->list);
}

static struct value as_site(const struct stack *stack)
{
	return KNOWN_IF(stack && stack->site, stack->site->text);
}

struct setting_row {
	const struct variable *variable;
	struct ranks ranks;
};

#define SETTING_COLUMNS(COLUMN)                                                        \
	COLUMN(name, "variable", UNIT_TEXT | KEY, row->variable->name)                 \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks.list, row->ranks.count)) \
	COLUMN(defined, "defined", UNIT_BOOL,                                          \
	       KNOWN_IF(row->variable->status != SETTING_UNCHECKED,                    \
			row->variable->status == SETTING_DEFINED))                     \
	COLUMN(value, "value", UNIT_TEXT | RUN_KEY, row->variable->value)              \
	COLUMN(values, NULL, UNIT_TEXT | EXTRA, row->variable->value)
DEFINE_COLUMNS(setting_columns, struct setting_row, SETTING_COLUMNS);

static void add_settings(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->variables->count; i++) {
		struct setting_row row = { .variable = job->variables->list[i] };

		for (size_t j = 0; j < row.variable->process_count; j++)
			add_rank(&row.ranks, job, row.variable->processes[j]);
		add_with_ranks(rows, &row, &row.ranks);
	}
}

const struct table settings_table = {
	.name = "settings",
	.title = "Settings",
	.columns = &setting_columns,
	.rows = add_settings,
};

/* FI_SCOPE_DIR names the job directory, so it differs between any two runs. */
static bool is_comparable(const void *row)
{
	return strcmp(((const struct setting_row *)row)->variable->name, "FI_SCOPE_DIR") != 0;
}

const struct table setting_values_table = {
	.columns = &setting_columns,
	.rows = add_settings,
	.includes = is_comparable,
	.pick = PICK("values=value"),
};

struct limit_row {
	const struct limit_set *set;
	const struct queue_peak *tx;
	const struct queue_peak *rx;
	struct ranks ranks;
};

#define LIMIT_COLUMNS(COLUMN)                                                                     \
	COLUMN(provider, "provider", UNIT_TEXT | KEY, row->set->given.provider)                   \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks.list, row->ranks.count))            \
	COLUMN(inject_size, "inject", UNIT_BYTES, row->set->given.inject_size)                    \
	COLUMN(max_msg_size, NULL, UNIT_BYTES, row->set->given.max_message_size)                  \
	COLUMN(tx_size, "transmit queue", UNIT_COUNT, row->set->given.queue_size[QUEUE_TRANSMIT]) \
	COLUMN(tx_peak, "peak", UNIT_COUNT, row->tx->pending)                                     \
	COLUMN(tx_peak_rank, NULL, UNIT_PLAIN, job_of(source)->processes[row->tx->process].rank)  \
	COLUMN(tx_peak_site, NULL, UNIT_TEXT, as_site(row->tx->stack))                            \
	COLUMN(rx_size, "receive queue", UNIT_COUNT, row->set->given.queue_size[QUEUE_RECEIVE])   \
	COLUMN(rx_peak, "peak", UNIT_COUNT, row->rx->pending)                                     \
	COLUMN(rx_peak_rank, NULL, UNIT_PLAIN, job_of(source)->processes[row->rx->process].rank)  \
	COLUMN(rx_peak_site, NULL, UNIT_TEXT, as_site(row->rx->stack))
DEFINE_COLUMNS(limit_columns, struct limit_row, LIMIT_COLUMNS);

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
		struct limit_row row = { .set = set,
					 .tx = highest_peak(job, set, QUEUE_TRANSMIT),
					 .rx = highest_peak(job, set, QUEUE_RECEIVE) };

		for (size_t j = 0; row.tx && row.rx && j < set->counts[QUEUE_TRANSMIT]; j++)
			add_rank(&row.ranks, job, set->peaks[QUEUE_TRANSMIT][j].process);
		add_with_ranks(rows, &row, &row.ranks);
	}
	if (rows->count)
		rows_note(rows,
			  "A size is one endpoint's. A peak is a whole process's, and is sampled.");
}

const struct table limits_table = {
	.name = "limits",
	.title = "Limits from fi_info",
	.columns = &limit_columns,
	.rows = add_limits,
};

#define STARTUP_COLUMNS(COLUMN)                                                                    \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, row->rank)                                          \
	COLUMN(lifetime_ns, "lifetime", UNIT_NS, process_lifetime(row))                            \
	COLUMN(ns, "start-up", UNIT_NS, row->startup.ns)                                           \
	COLUMN(program_ns, "program", UNIT_NS, row->startup.phases[PHASE_PROGRAM])                 \
	COLUMN(providers_ns, "providers", UNIT_NS | DASH, row->startup.phases[PHASE_PROVIDERS])    \
	COLUMN(endpoint_ns, "first endpoint", UNIT_NS | DASH, row->startup.phases[PHASE_ENDPOINT]) \
	COLUMN(mpi_ns, "rest of MPI_Init", UNIT_NS,                                                \
	       PRESENT_IF(row->startup.has_mpi, row->startup.phases[PHASE_MPI]))                   \
	COLUMN(finished, NULL, UNIT_BOOL, row->startup.is_over)
DEFINE_COLUMNS(startup_columns, struct process, STARTUP_COLUMNS);

static void add_startups(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].startup.began && job_shows(job, &job->processes[i]))
			rows_add(rows, &job->processes[i]);
}

const struct table startup_table = {
	.name = "startup",
	.title = "Start-up",
	.columns = &startup_columns,
	.rows = add_startups,
};

struct warning_row {
	const struct warning *warning;
	const struct warned *first;
	uint64_t count;
	struct ranks ranks;
};

#define WARNING_COLUMNS(COLUMN)                                                        \
	COLUMN(provider, "provider", UNIT_TEXT | KEY, row->warning->provider)          \
	COLUMN(function, NULL, UNIT_TEXT | KEY, row->warning->function)                \
	COLUMN(line, NULL, UNIT_PLAIN | KEY, row->warning->line)                       \
	COLUMN(count, "count", UNIT_COUNT | TOTAL, row->count)                         \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks.list, row->ranks.count)) \
	COLUMN(during, "first during", UNIT_TEXT, as_site(row->first->stack))          \
	COLUMN(text, "warning", UNIT_TEXT, warned_text(row->warning, row->first))
DEFINE_COLUMNS(warning_columns, struct warning_row, WARNING_COLUMNS);

static void add_warning(struct rows *rows, const struct job *job, const struct warning *warning)
{
	struct warning_row row = { .warning = warning };

	for (size_t i = 0; i < warning->share_count; i++) {
		const struct warned *share = &warning->shares[i];

		if (!job_shows(job, &job->processes[share->process]))
			continue;
		add_rank(&row.ranks, job, share->process);
		row.count += share->count;
		row.first = row.first ? row.first : share;
	}
	add_with_ranks(rows, &row, &row.ranks);
}

/* The latest come first, since they are nearest to a failure and the earliest are routine. */
static void add_warnings(struct rows *rows, const void *source)
{
	const struct report *report = source;
	const struct warnings *warnings = report->job.warnings;

	if (rows->for_text && !report->job.options.detail && !report_has(report, KIND_FAILURE) &&
	    !findings_get(&report->findings, "provider-warning"))
		return;
	for (size_t i = warnings->count; i--;)
		add_warning(rows, &report->job, warnings->list[i]);
	if (warnings->lost)
		rows_note(rows, "There was no space for %s.",
			  phrase_count(warnings->lost, "other warning").text);
	if (warnings->unreachable)
		rows_note(rows, "The warnings of this libfabric's built-in providers could not be "
				"kept. To see them, run the job with FI_LOG_LEVEL=warn.");
}

const struct table warnings_table = {
	.name = "warnings",
	.title = "Providers' warnings",
	.columns = &warning_columns,
	.rows = add_warnings,
	.most_rows = WARNINGS_SHOWN,
};
