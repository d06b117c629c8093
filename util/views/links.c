/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each rank's transfers by peer, operation and size class. */

#include "util/model/peers.h"
#include "util/views/tables.h"

struct link_errors {
	const struct link_detail *list;
	size_t count;
};

static const struct column code_columns[] = {
	COLUMN("name", NULL, UNIT_TEXT),
	COLUMN("count", NULL, UNIT_COUNT),
};

static void add_codes(struct rows *rows, const void *source)
{
	const struct link_errors *errors = source;

	for (size_t i = 0; i < errors->count; i++)
		ROW(rows, as_text(words_of_error(errors->list[i].error).text),
		    as_uint(errors->list[i].errors));
}

static const struct table codes_table = {
	COLUMNS(code_columns),
	.rows = add_codes,
	.layout = LAYOUT_MAP,
};

static uint64_t mean_of(const struct link_detail *detail)
{
	return detail->latency_weight ? detail->latency_sum / detail->latency_weight : 0;
}

static struct phrase phrase_errors(const struct link_detail *errors, size_t count)
{
	struct phrase phrase = { "" };

	for (size_t i = 0; i < count; i++)
		phrase_append(&phrase, "%s%s %s", i ? ", " : "",
			      words_of_count(errors[i].errors).text,
			      words_of_error(errors[i].error).text);
	return phrase;
}

static const struct column link_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("peer", "peer", UNIT_TEXT),
	COLUMN("address", NULL, UNIT_TEXT),
	COLUMN("op", "operation", UNIT_TEXT),
	COLUMN("max_len", "size <=", UNIT_BYTES),
	COLUMN("count", "count", UNIT_COUNT),
	COLUMN("bytes", NULL, UNIT_BYTES),
	COLUMN("completed", NULL, UNIT_COUNT),
	COLUMN("received_bytes", NULL, UNIT_BYTES),
	COLUMN(NULL, "bytes", UNIT_BYTES),
	COLUMN("eagain", "EAGAIN", UNIT_COUNT, .dash = true),
	COLUMN("completion_mean_ns", "mean completion", UNIT_NS, .dash = true),
	COLUMN("errors", "errors", UNIT_TEXT),
	COLUMN("errors_by_code", NULL, UNIT_TABLE, .nested = &codes_table),
};

static void add_links(struct rows *rows, const void *report)
{
	const struct peers *peers = job_of(report)->peers;

	for (size_t i = 0; i < peers->detail_count; i++) {
		const struct link_detail *link = &peers->details[i];
		struct link_errors errors = { link + 1, 0 };

		if (link->error)
			continue;
		errors.count = link_detail_errors(peers, i);
		ROW(rows, as_int(link->from),
		    shown_as(phrase_peer(&link->to).text, as_rank(link->to.rank)),
		    as_address(&link->to), as_text(fiscope_op_name(link->code)),
		    as_uint(size_class_limit(link->size_class)), as_uint(link->tally.count),
		    as_uint(link->tally.bytes), as_uint(link->tally.completed),
		    as_received(link->code, &link->tally, link->lengths_unknown),
		    as_moved(link->code, &link->tally, link->lengths_unknown),
		    as_uint(link->eagain), as_uint(mean_of(link)),
		    shown_as(phrase_errors(errors.list, errors.count).text, as_uint(link->errors)),
		    as_table(&errors));
	}
}

const struct table links_table = {
	.name = "links",
	.title = "Transfers by peer",
	COLUMNS(link_columns),
	.rows = add_links,
};
