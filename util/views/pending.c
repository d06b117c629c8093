/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file has the table of transfers that are outstanding or have just finished, and its views. */

#include "util/views/tables.h"

#define ROWS_SHOWN 10

#define ENVELOPE_COLUMNS(COLUMN)                                                         \
	COLUMN(communicator, NULL, UNIT_PLAIN,                                           \
	       KNOWN_IF(row->has_communicator, as_int(row->communicator)))               \
	COLUMN(source, NULL, UNIT_PLAIN,                                                 \
	       KNOWN_IF(row->has_source && row->source != MPI_ANY, as_int(row->source))) \
	COLUMN(tag, NULL, UNIT_PLAIN, KNOWN_IF(!row->any_tag, as_int(row->tag)))         \
	COLUMN(collective, NULL, UNIT_BOOL, row->internal)
DEFINE_COLUMNS(envelope_columns, struct mpi_envelope, ENVELOPE_COLUMNS);

static void add_envelope(struct rows *rows, const void *envelope)
{
	rows_add(rows, envelope);
}

static const struct table envelope_table = {
	.columns = &envelope_columns,
	.rows = add_envelope,
	.layout = LAYOUT_OBJECT,
};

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

struct transfer_row {
	const struct transfer *transfer;
	int rank;
};

static bool is_posted(const void *row)
{
	return !((const struct transfer_row *)row)->transfer->refused;
}

static bool is_refused(const void *row)
{
	return !is_posted(row);
}

static struct value as_length(const struct transfer *transfer)
{
	struct phrase limit = { "" };

	phrase_append(&limit, "<= %s", format_bytes(transfer->len).text);
	return SHOWN_AS(transfer->refused ? limit.text : NULL, transfer->len);
}

#define TRANSFER_COLUMNS(COLUMN)                                                                   \
	COLUMN(rank, "rank", UNIT_PLAIN, row->rank)                                                \
	COLUMN(op, "operation", UNIT_TEXT, fiscope_op_name(row->transfer->code))                   \
	COLUMN(tag, "tag", UNIT_HEX | MINOR, KNOWN_IF(has_tag(row->transfer), row->transfer->tag)) \
	COLUMN(ignore, "ignore", UNIT_HEX | MINOR,                                                 \
	       SHOWN_AS(is_receive(row->transfer->code) ? NULL : "-",                              \
			KNOWN_IF(has_tag(row->transfer), row->transfer->ignore)))                  \
	COLUMN(len, "length", UNIT_BYTES, as_length(row->transfer))                                \
	COLUMN(peer, "peer", UNIT_TEXT,                                                            \
	       as_shown(phrase_peer(&row->transfer->peer).text,                                    \
			as_rank(row->transfer->peer.rank)))                                        \
	COLUMN(address, NULL, UNIT_TEXT, as_address(&row->transfer->peer))                         \
	COLUMN(age_ns, "age", UNIT_NS, row->transfer->age)                                         \
	COLUMN(count, "count", UNIT_COUNT, row->transfer->count)                                   \
	COLUMN(mpi, NULL, UNIT_TABLE,                                                              \
	       KNOWN_IF(row->transfer->mpi.known, as_table(&row->transfer->mpi)),                  \
	       .nested = &envelope_table)                                                          \
	COLUMN(failed, NULL, UNIT_BOOL,                                                            \
	       PRESENT_IF(row->transfer->state != TRANSFER_PENDING,                                \
			  row->transfer->state == TRANSFER_FAILED))                                \
	COLUMN(pool, NULL, UNIT_BOOL,                                                              \
	       PRESENT_IF(row->transfer->state == TRANSFER_PENDING && is_posted(row),              \
			  is_pool(row->transfer)))                                                 \
	COLUMN(remarks, "", UNIT_TEXT | EXTRA, phrase_remarks(row->transfer).text)
DEFINE_COLUMNS(transfer_columns, struct transfer_row, TRANSFER_COLUMNS);

static void add_transfers(struct rows *rows, const struct rank_row *rank,
			  const struct transfer *transfers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (transfer_is_shown(rank->job, rank->process, &transfers[i]))
			rows_add(rows,
				 &(struct transfer_row){ &transfers[i], rank->process->rank });
}

static void add_outstanding(struct rows *rows, const void *source)
{
	const struct rank_row *rank = source;
	const struct backlog *backlog = &rank->process->backlog;

	add_transfers(rows, rank, backlog->outstanding, backlog->outstanding_count);
}

static void add_latest(struct rows *rows, const void *source)
{
	const struct rank_row *rank = source;
	const struct backlog *backlog = &rank->process->backlog;

	add_transfers(rows, rank, backlog->latest, backlog->latest_count);
}

/* The report's text has only a summary. */
static void add_pending(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	uint64_t oldest, count = outstanding_in_job(job, &oldest);

	for (size_t i = 0; i < job->process_count && !rows->for_text; i++)
		add_outstanding(rows, &(struct rank_row){ job, &job->processes[i] });
	if (oldest && rows->for_text)
		rows_note(rows, "Outstanding: %s, the oldest for %s. 'fiscope pending' lists them.",
			  phrase_count(count, "operation").text, format_ns(oldest).text);
}

const struct table pending_table = {
	.name = "pending",
	.columns = &transfer_columns,
	.rows = add_pending,
	.includes = is_posted,
};

const struct table refused_table = {
	.columns = &transfer_columns,
	.rows = add_outstanding,
	.includes = is_refused,
};

const struct table latest_table = { .columns = &transfer_columns, .rows = add_latest };

#define LIST_PICK "count", "peer", "tag", "ignore", "len", "age_ns", "remarks"

const struct table outstanding_list_table = {
	.columns = &transfer_columns,
	.rows = add_outstanding,
	.pick = PICK("op=outstanding  ", LIST_PICK),
	.most_rows = ROWS_SHOWN,
};

const struct table latest_list_table = {
	.columns = &transfer_columns,
	.rows = add_latest,
	.pick = PICK("op=finished last", LIST_PICK),
	.most_rows = ROWS_SHOWN,
};
