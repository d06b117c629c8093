/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has each rank's transfers by peer, operation and size class. */

#include "util/model/peers.h"
#include "util/views/tables.h"

/* The code_count entries that follow *link in its array count the link's errors by code. */
struct link_row {
	const struct link_detail *link;
	size_t code_count;
};

#define CODE_COLUMNS(COLUMN)                                         \
	COLUMN(name, NULL, UNIT_TEXT, format_error(row->error).text) \
	COLUMN(count, NULL, UNIT_COUNT, row->errors)
DEFINE_COLUMNS(code_columns, struct link_detail, CODE_COLUMNS);

static void add_codes(struct rows *rows, const void *source)
{
	const struct link_row *row = source;

	for (size_t i = 1; i <= row->code_count; i++)
		rows_add(rows, &row->link[i]);
}

static const struct table codes_table = {
	.columns = &code_columns,
	.rows = add_codes,
	.layout = LAYOUT_MAP,
};

static struct value as_errors(const struct link_row *row)
{
	struct phrase codes = { "" };

	for (size_t i = 1; i <= row->code_count; i++)
		phrase_append(&codes, "%s%s %s", i > 1 ? ", " : "",
			      format_count(row->link[i].errors).text,
			      format_error(row->link[i].error).text);
	return SHOWN_AS(codes.text, row->link->errors);
}

static struct value as_bytes_moved(const struct link_detail *link)
{
	return as_moved(link->code, &link->totals, link->lengths_unknown);
}

#define LINK_COLUMNS(COLUMN)                                                                  \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, row->link->from)                               \
	COLUMN(peer, "peer", UNIT_TEXT | KEY,                                                 \
	       as_shown(phrase_peer(&row->link->to).text, as_rank(row->link->to.rank)))       \
	COLUMN(address, NULL, UNIT_TEXT | RUN_KEY, as_address(&row->link->to))                \
	COLUMN(op, "operation", UNIT_TEXT | KEY, fiscope_op_name(row->link->code))            \
	COLUMN(max_len, "size <=", UNIT_BYTES | KEY, size_class_limit(row->link->size_class)) \
	COLUMN(count, "count", UNIT_COUNT | TOTAL, row->link->totals.count)                   \
	COLUMN(bytes, NULL, UNIT_BYTES | TOTAL, row->link->totals.bytes)                      \
	COLUMN(completed, NULL, UNIT_COUNT | TOTAL, row->link->totals.completed)              \
	COLUMN(received_bytes, NULL, UNIT_BYTES | TOTAL,                                      \
	       PRESENT_IF(is_receive(row->link->code), as_bytes_moved(row->link)))            \
	COLUMN(moved_bytes, "bytes", UNIT_BYTES | TOTAL | EXTRA, as_bytes_moved(row->link))   \
	COLUMN(eagain, "EAGAIN", UNIT_COUNT | TOTAL | DASH, row->link->eagain)                \
	COLUMN(completion_mean_ns, "mean completion", UNIT_NS | DASH,                         \
	       scaled(row->link->latency_sum, 1, row->link->latency_weight))                  \
	COLUMN(errors, "errors", UNIT_COUNT | TOTAL | LEFT, as_errors(row))                   \
	COLUMN(errors_by_code, NULL, UNIT_TABLE, as_table(row), .nested = &codes_table)       \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA,                                       \
	       clock_of(job_of(source), job_process_of(job_of(source), row->link->from)))
DEFINE_COLUMNS(link_columns, struct link_row, LINK_COLUMNS);

static void add_links(struct rows *rows, const void *report)
{
	const struct peers *peers = job_of(report)->peers;

	for (size_t i = 0; i < peers->detail_count; i++)
		if (!peers->details[i].error)
			rows_add(rows, &(struct link_row){ &peers->details[i],
							   link_detail_errors(peers, i) });
}

const struct table links_table = {
	.name = "links",
	.title = "Transfers by peer",
	.columns = &link_columns,
	.rows = add_links,
};
