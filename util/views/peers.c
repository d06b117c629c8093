/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the traffic between pairs of ranks, in MPI and in libfabric. */

#include "util/model/peers.h"
#include "util/views/tables.h"

#define LARGEST_MATRIX 8
#define BUSIEST_SHOWN 5

static int highest_rank(const struct job *job)
{
	return job->processes[job->process_count - 1].rank;
}

static bool fits_matrix(const struct job *job, const struct peers *peers)
{
	if (highest_rank(job) >= LARGEST_MATRIX || filter_is_set(&job->options.filter))
		return false;
	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].count &&
		    (peers->links[i].to == NO_RANK || peers->links[i].to > highest_rank(job)))
			return false;
	return true;
}

/* If the report also has MPI's traffic, a title must say that its table is libfabric's. */
static const char *fabric_suffix(const struct job *job)
{
	return job_has_mpi_layer(job) ? ", in libfabric" : "";
}

#define PAIR_COLUMNS(COLUMN)                                                          \
	COLUMN(from, "from", UNIT_PLAIN | KEY, row->from)                             \
	COLUMN(to, "to", UNIT_PLAIN | KEY,                                            \
	       as_shown(row->to == NO_RANK ? "(no record)" : NULL, as_rank(row->to))) \
	COLUMN(count, "count", UNIT_COUNT | TOTAL, row->count)                        \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL, row->bytes)                        \
	COLUMN(read_bytes, "of those, in gets", UNIT_BYTES | TOTAL,                   \
	       PRESENT_IF(row->reads, row->read_bytes))                               \
	COLUMN(same_node, "same node", UNIT_BOOL,                                     \
	       KNOWN_IF(job_process_of(job_of(source), row->to),                      \
			link_is_within_node(job_of(source), row)))                    \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA,                               \
	       clock_of(job_of(source), job_process_of(job_of(source), row->from)))
DEFINE_COLUMNS(pair_columns, struct link, PAIR_COLUMNS);

static void add_pair(const struct link *link, void *rows)
{
	if (link->count)
		rows_add(rows, link);
}

/* peers->links always holds the busiest links, so a table of only those need not visit the rest. */
static void add_pairs(struct rows *rows, const struct job *job, const struct peers *peers)
{
	if (!rows->wants_highest) {
		peers_each(job, peers, add_pair, rows);
		return;
	}
	for (size_t i = 0; i < peers->link_count; i++)
		add_pair(&peers->links[i], rows);
	rows->count += peers->totals.omitted;
}

/* With --detail, the text has links_table instead. */
static void add_peers(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	if (!rows->for_text || (!job->options.detail && !fits_matrix(job, job->peers)))
		add_pairs(rows, job, job->peers);
	if (rows->for_text)
		rows_retitle(rows, "Busiest links, of %s%s", format_count(rows->count).text,
			     fabric_suffix(job));
}

const struct table peers_table = {
	.name = "peers",
	.title = "Pairs of ranks, in libfabric",
	.columns = &pair_columns,
	.rows = add_peers,
	.pick = PICK("from", "to", "count", "bytes", "read_bytes=of those, flowing back (reads)"),
	.most_rows = BUSIEST_SHOWN,
	.order = "bytes",
};

static void add_mpi_peers(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	if (!rows->for_text || job->options.detail || !fits_matrix(job, &job->mpi_peers->pairs))
		add_pairs(rows, job, &job->mpi_peers->pairs);
	if (rows->for_text && !job->options.detail)
		rows_retitle(rows, "Busiest pairs of ranks, of %s, in MPI",
			     format_count(rows->count).text);
}

const struct table mpi_peers_table = {
	.name = "mpi_peers",
	.title = "Pairs of ranks, in MPI's point-to-point and one-sided calls",
	.columns = &pair_columns,
	.rows = add_mpi_peers,
	.most_rows = BUSIEST_SHOWN,
	.order = "bytes",
};

/* A small job's text has a matrix instead, with a row for each sender. */
struct matrix_row {
	const struct peers *peers;
	int from;
	int highest;
	bool follows_data; /* A read counts from its target, and not from the rank that posted it. */
};

static struct value as_entry(const struct matrix_row *row, int to)
{
	static const struct link none;
	const struct link *out = peers_link(row->peers, row->from, to);
	const struct link *back = peers_link(row->peers, to, row->from);

	out = out ? out : &none;
	back = back ? back : &none;
	if (to > row->highest)
		return as_absent();
	if (!row->follows_data)
		return KNOWN_IF(out->count, out->bytes);
	return KNOWN_IF(out->count > out->reads || back->reads,
			out->bytes - out->read_bytes + back->read_bytes);
}

#define MATRIX_COLUMNS(COLUMN)                          \
	COLUMN(from, "from", UNIT_PLAIN, row->from)     \
	COLUMN(0, "to 0", UNIT_BYTES, as_entry(row, 0)) \
	COLUMN(1, "1", UNIT_BYTES, as_entry(row, 1))    \
	COLUMN(2, "2", UNIT_BYTES, as_entry(row, 2))    \
	COLUMN(3, "3", UNIT_BYTES, as_entry(row, 3))    \
	COLUMN(4, "4", UNIT_BYTES, as_entry(row, 4))    \
	COLUMN(5, "5", UNIT_BYTES, as_entry(row, 5))    \
	COLUMN(6, "6", UNIT_BYTES, as_entry(row, 6))    \
	COLUMN(7, "7", UNIT_BYTES, as_entry(row, 7))
DEFINE_COLUMNS(matrix_columns, struct matrix_row, MATRIX_COLUMNS);

static void add_senders(struct rows *rows, const struct job *job, const struct peers *peers)
{
	struct matrix_row row = { peers, 0, highest_rank(job), rows->table == &flows_table };
	bool has_traffic = false;

	if (job->options.detail || !row.highest || !fits_matrix(job, peers))
		return;
	for (size_t i = 0; i < peers->link_count; i++)
		has_traffic |= peers->links[i].count > 0;
	for (; has_traffic && row.from <= row.highest; row.from++)
		rows_add(rows, &row);
}

static void add_matrix(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	add_senders(rows, job, job->peers);
	if (rows->count)
		rows_retitle(rows, "Bytes between ranks%s%s", fabric_suffix(job),
			     peers_have_reads(job->peers) ?
				     ", from the rank that posted the transfer" :
				     "");
}

const struct table matrix_table = { .columns = &matrix_columns, .rows = add_matrix };

static void add_flows(struct rows *rows, const void *report)
{
	if (peers_have_reads(job_of(report)->peers))
		add_senders(rows, job_of(report), job_of(report)->peers);
}

const struct table flows_table = {
	.title = "The same as the data flowed: a read's comes from its target",
	.columns = &matrix_columns,
	.rows = add_flows,
};

static void add_mpi_matrix(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	add_senders(rows, job, &job->mpi_peers->pairs);
	if (rows->count && peers_have_reads(&job->mpi_peers->pairs))
		rows_note(rows, "A get counts from the rank that made the call.");
}

const struct table mpi_matrix_table = {
	.title = "Bytes between ranks, in MPI's point-to-point and one-sided calls",
	.columns = &matrix_columns,
	.rows = add_mpi_matrix,
};
