/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has the causes of waiting in MPI. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/delay_phrases.h"
#include "util/views/tables.h"

struct cause_row {
	const struct delay *delay;
	struct frame frame;
	int *ranks;
};

static const char *call_text(const struct stack *stack)
{
	return stack ? stack->site->text : NULL;
}

/*
 * Without a sampled function, this names the MPI call before the delay. The call after it is
 * usually the one in the next column, "the others wait in".
 */
static struct phrase where_text(const struct delay *delay)
{
	if (delay->code.frame && delay->code.frame->function)
		return phrase_delay_code(delay);
	if (delay->code.after)
		return phrase_of("after %s", call_text(delay->code.after));
	return delay->code.before ? phrase_of("before %s", call_text(delay->code.before)) :
				    phrase_of("outside MPI");
}

#define CAUSE_COLUMNS(COLUMN)                                                          \
	COLUMN(rank, NULL, UNIT_PLAIN | KEY, row->delay->processes[0]->rank)           \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks, row->delay->count))     \
	COLUMN(kind, "state", UNIT_TEXT | KEY, delay_kind(row->delay))                 \
	COLUMN(caused_ns, "costs", UNIT_NS | TOTAL, row->delay->ns)                    \
	COLUMN(share, "of the run", UNIT_SHARE,                                        \
	       as_share(row->delay->ns, job_of(source)->delays->run_ns))               \
	COLUMN(balancing_ns, NULL, UNIT_NS | TOTAL, row->delay->balancing_ns)          \
	COLUMN(function, NULL, UNIT_TEXT | KEY, row->frame.function)                   \
	COLUMN(file, NULL, UNIT_TEXT, row->frame.file)                                 \
	COLUMN(line, NULL, UNIT_PLAIN, KNOWN_IF(row->frame.line, row->frame.line))     \
	COLUMN(sampled, NULL, UNIT_BOOL, row->delay->code.frame != NULL)               \
	COLUMN(in_turn, NULL, UNIT_BOOL, row->delay->all_turns_ns > 0)                 \
	COLUMN(after, NULL, UNIT_TEXT | RUN_KEY, call_text(row->delay->code.after))    \
	COLUMN(before, NULL, UNIT_TEXT | RUN_KEY, call_text(row->delay->code.before))  \
	COLUMN(code, "where", UNIT_TEXT | EXTRA | ELIDED, where_text(row->delay).text) \
	COLUMN(waits_in, "the others wait in", UNIT_TEXT | MINOR, call_text(row->delay->waits_in))
DEFINE_COLUMNS(cause_columns, struct cause_row, CAUSE_COLUMNS);

static int ascending(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void add_causes(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->delays->count; i++) {
		const struct delay *delay = &job->delays->list[i];
		struct cause_row row = { delay, .ranks = must_calloc(delay->count, sizeof(int)) };
		bool is_shown = false;

		for (size_t j = 0; j < delay->count; j++) {
			row.ranks[j] = delay->processes[j]->rank;
			is_shown |= job_shows(job, delay->processes[j]);
		}
		qsort(row.ranks, delay->count, sizeof(int), ascending);
		if (delay_frame(delay))
			row.frame = *delay_frame(delay);
		if (is_shown)
			rows_add(rows, &row);
		free(row.ranks);
	}
}

const struct table causes_table = {
	.name = "causes",
	.title = "What the ranks wait for",
	.columns = &cause_columns,
	.rows = add_causes,
	.most_rows = 6,
	.metrics = METRICS(METRIC("caused_wait_seconds", "caused_ns",
				  "How much shorter the run would be without this cause.")),
};
