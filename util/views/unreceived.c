/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have libfabric's messages that were sent and not received. */

#include "util/analysis/depth.h"
#include "util/analysis/messages.h"
#include "util/views/tables.h"

#define ROWS_SHOWN 10
#define TAGS_SHOWN 3

static const char *const kind_names[MESSAGE_KINDS] = { "tagged", "untagged", "write with data" };

static struct phrase phrase_tags(const struct job *job, const struct account *total)
{
	struct message *end, *message = messages_between(job, total->from, total->to, &end);
	struct phrase phrase = { "" };

	for (int count = 0; total->kind == MESSAGE_TAGGED && message != end && count < TAGS_SHOWN;
	     message++)
		if (!message->envelope.comm && message->envelope.is_tagged)
			phrase_append(
				&phrase, "%s%s", count++ ? "; " : "",
				phrase_tag(&message->envelope.decoded, message->envelope.tag).text);
	return *phrase.text ? phrase : phrase_of("%s", kind_names[total->kind]);
}

#define SHORTFALL_COLUMNS(COLUMN)                                                    \
	COLUMN(from, "from", UNIT_PLAIN | KEY, as_rank(row->total.from))             \
	COLUMN(to, "to", UNIT_PLAIN | KEY, row->total.to)                            \
	COLUMN(count, "messages", UNIT_COUNT, row->count)                            \
	COLUMN(bytes, "bytes", UNIT_BYTES,                                           \
	       KNOWN_IF(!row->total.sums_are_void && (int64_t)row->total.bytes >= 0, \
			row->total.bytes))                                           \
	COLUMN(kind, "", UNIT_TEXT | KEY,                                            \
	       SHOWN_AS(phrase_tags(job_of(source), &row->total).text,               \
			kind_names[row->total.kind]))
DEFINE_COLUMNS(shortfall_columns, struct shortfall, SHORTFALL_COLUMNS);

static void add_unreceived(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct filter *filter = &job->options.filter;

	/*
	 * If MPI's calls were recorded, these only repeat its table, and add MPI's internal
	 * messages.
	 */
	if (rows->for_text && job->communicators->count)
		return;
	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct shortfall *shortfall = &job->balance->shortfalls[i];

		if (!shortfall->total.comm &&
		    filter_admits_pair(filter, shortfall->total.from, shortfall->total.to))
			rows_add(rows, shortfall);
	}
}

const struct table unreceived_table = {
	.name = "unreceived",
	.title = "Sent and not received in libfabric",
	.columns = &shortfall_columns,
	.rows = add_unreceived,
	.most_rows = ROWS_SHOWN,
};

#define PEAK_COLUMNS(COLUMN)                                        \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, row->rank)           \
	COLUMN(estimated_count, "messages", UNIT_COUNT, row->count) \
	COLUMN(at_ns, "at", UNIT_NS, elapsed(job_of(source)->start, row->time))
DEFINE_COLUMNS(peak_columns, struct peak, PEAK_COLUMNS);

static void add_peaks(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->depth->peak_count; i++)
		if (rank_set_admits(&job->options.filter.ranks, job->depth->peaks[i].rank))
			rows_add(rows, &job->depth->peaks[i]);
}

const struct table unreceived_peaks_table = {
	.name = "unreceived_peaks",
	.columns = &peak_columns,
	.rows = add_peaks,
};
