/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Transfers that are outstanding. */

#include "util/views/tables.h"

static const struct column envelope_columns[] = {
	COLUMN("communicator", NULL, UNIT_PLAIN),
	COLUMN("source", NULL, UNIT_PLAIN),
	COLUMN("tag", NULL, UNIT_PLAIN),
	COLUMN("collective", NULL, UNIT_TEXT),
};

static void add_envelope(struct rows *rows, const void *source)
{
	const struct mpi_envelope *mpi = source;

	if (mpi->known)
		ROW(rows, known_if(mpi->has_communicator, as_int(mpi->communicator)),
		    known_if(mpi->has_source && mpi->source != MPI_ANY, as_int(mpi->source)),
		    known_if(!mpi->any_tag, as_int(mpi->tag)), as_bool(mpi->internal));
}

static const struct table envelope_table = {
	COLUMNS(envelope_columns),
	.rows = add_envelope,
	.layout = LAYOUT_OBJECT,
};

const struct column transfer_columns[] = {
	COLUMN("rank", NULL, UNIT_PLAIN),
	COLUMN("op", NULL, UNIT_TEXT),
	COLUMN("tag", NULL, UNIT_HEX),
	COLUMN("ignore", NULL, UNIT_HEX),
	COLUMN("len", NULL, UNIT_BYTES),
	COLUMN("peer", NULL, UNIT_PLAIN),
	COLUMN("address", NULL, UNIT_TEXT),
	COLUMN("age_ns", NULL, UNIT_NS),
	COLUMN("count", NULL, UNIT_COUNT),
	COLUMN("mpi", NULL, UNIT_TABLE, .nested = &envelope_table),
	COLUMN("failed", NULL, UNIT_TEXT),
	COLUMN("pool", NULL, UNIT_TEXT),
};

void add_transfer_row(struct rows *rows, int rank, const struct transfer *transfer)
{
	bool finished = transfer->state != TRANSFER_PENDING;

	ROW(rows, as_int(rank), as_text(fiscope_op_name(transfer->code)),
	    known_if(has_tag(transfer), as_uint(transfer->tag)),
	    known_if(has_tag(transfer), as_uint(transfer->ignore)), as_uint(transfer->len),
	    as_rank(transfer->peer.rank), as_address(&transfer->peer), as_uint(transfer->age),
	    as_uint(transfer->count), as_table(&transfer->mpi),
	    present_if(finished, as_bool(transfer->state == TRANSFER_FAILED)),
	    present_if(!finished && !transfer->refused, as_bool(is_pool(transfer))));
}

static void add_pending(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		const struct process *process = &job->processes[place];
		const struct backlog *backlog = &job->processes[place].backlog;

		for (size_t i = 0; i < backlog->outstanding_count; i++)
			if (!backlog->outstanding[i].refused &&
			    transfer_is_shown(job, process, &backlog->outstanding[i]))
				add_transfer_row(rows, process->rank, &backlog->outstanding[i]);
	}
}

const struct table pending_table = {
	.name = "pending",
	COLUMNS(transfer_columns),
	.rows = add_pending,
};

static const struct column outstanding_columns[] = {
	COLUMN("count", NULL, UNIT_COUNT),
	COLUMN("oldest", NULL, UNIT_NS),
};

static void add_outstanding(struct rows *rows, const void *report)
{
	uint64_t oldest, count = outstanding_in_job(job_of(report), &oldest);

	if (!rows->for_people)
		ROW(rows, as_uint(count), as_uint(oldest));
	else if (oldest)
		rows_note(rows, "Outstanding: %s, the oldest for %s. 'fiscope pending' lists them.",
			  phrase_count(count, "operation").text, words_of_ns(oldest).text);
}

static const struct family families[] = {
	{ "pending_operations", "count", "", "Transfers that are outstanding." },
	{ "oldest_pending_seconds", "oldest", "",
	  "Age of the oldest of them outside receive pools." },
};

const struct table outstanding_table = {
	COLUMNS(outstanding_columns),
	.rows = add_outstanding,
	FAMILIES(families),
};
