/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages that were sent and not received. */

#include "util/analysis/balance.h"
#include "util/analysis/communicators.h"
#include "util/analysis/depth.h"
#include "util/views/tables.h"

#define ROWS_SHOWN 10

static const struct column unreceived_columns[] = {
	COLUMN("from", "from", UNIT_PLAIN),	 COLUMN("to", "to", UNIT_PLAIN),
	COLUMN("count", "messages", UNIT_COUNT), COLUMN("bytes", "bytes", UNIT_BYTES),
	COLUMN("kind", NULL, UNIT_TEXT),	 COLUMN(NULL, "", UNIT_TEXT),
};

static const char *const kind_names[MESSAGE_KINDS] = { "tagged", "untagged", "write with data" };

static struct phrase phrase_tags(const struct shortfall *shortfall)
{
	struct phrase phrase = { "" };

	if (!shortfall->tag_count)
		phrase_append(&phrase, "%s", kind_names[shortfall->kind]);
	for (size_t i = 0; i < shortfall->tag_count && i < 3; i++)
		phrase_append(&phrase, "%s%s", i ? "; " : "",
			      phrase_tag(&shortfall->tags[i].mpi, shortfall->tags[i].tag).text);
	return phrase;
}

static void add_unreceived(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct filter *filter = &job->options.filter;

	/* Beneath recorded MPI calls, these are the same messages again, and MPI's own. */
	if (rows->for_people && job->communicators->count)
		return;
	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct shortfall *shortfall = &job->balance->shortfalls[i];

		if (filter_admits_pair(filter, shortfall->from, shortfall->to))
			ROW(rows, as_rank(shortfall->from), as_int(shortfall->to),
			    as_uint(shortfall->count),
			    known_if(shortfall->bytes_are_known, as_uint(shortfall->bytes)),
			    as_text(kind_names[shortfall->kind]),
			    as_text(phrase_tags(shortfall).text));
	}
}

const struct table unreceived_table = {
	.name = "unreceived",
	.title = "Sent and not received in libfabric",
	COLUMNS(unreceived_columns),
	.rows = add_unreceived,
	.most_rows = ROWS_SHOWN,
};

static const struct column peak_columns[] = {
	COLUMN("rank", NULL, UNIT_PLAIN),
	COLUMN("estimated_count", NULL, UNIT_COUNT),
	COLUMN("at_ns", NULL, UNIT_NS),
};

static void add_peaks(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->depth->peak_count; i++) {
		const struct peak *peak = &job->depth->peaks[i];

		if (rank_set_admits(&job->options.filter.ranks, peak->rank))
			ROW(rows, as_int(peak->rank), as_uint(peak->count),
			    as_uint(elapsed(job->start, peak->time)));
	}
}

const struct table unreceived_peaks_table = {
	.name = "unreceived_peaks",
	COLUMNS(peak_columns),
	.rows = add_peaks,
};
