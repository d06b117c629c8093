/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who exchanged what with whom. */

#include "util/model/mpi_peers.h"
#include "util/views/tables.h"

#define LARGEST_MATRIX 8
#define BUSIEST_SHOWN 5

static const struct column peer_columns[] = {
	COLUMN("from", "from", UNIT_PLAIN),
	COLUMN("to", "to", UNIT_PLAIN),
	COLUMN("count", "count", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES),
	COLUMN("read_bytes", "of those, flowing back (reads)", UNIT_BYTES),
};

static void add_link(struct rows *rows, const struct link *link)
{
	ROW(rows, as_int(link->from),
	    shown_as(link->to == NO_RANK ? "(no record)" : NULL, as_rank(link->to)),
	    as_uint(link->count), as_uint(link->bytes),
	    present_if(link->reads, as_uint(link->read_bytes)));
}

static void add_peers(struct rows *rows, const void *report)
{
	const struct peers *peers = job_of(report)->peers;

	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].count)
			add_link(rows, &peers->links[i]);
}

const struct table peers_table = {
	.name = "peers",
	COLUMNS(peer_columns),
	.rows = add_peers,
};

static int highest_rank(const struct job *job)
{
	return job->processes[job->process_count - 1].rank;
}

static bool fits_matrix(const struct job *job, const struct peers *peers)
{
	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].count &&
		    (peers->links[i].to == NO_RANK || peers->links[i].to > highest_rank(job)))
			return false;
	return highest_rank(job) < LARGEST_MATRIX && !filter_is_set(&job->options.filter);
}

/* Fills busiest, most bytes first, and returns how many links carried anything. */
static size_t find_busiest(const struct peers *peers, const struct link *busiest[BUSIEST_SHOWN])
{
	size_t used = 0;

	for (size_t i = 0; i < peers->link_count; i++) {
		const struct link *link = &peers->links[i];

		if (!link->count)
			continue;
		used++;
		for (size_t place = 0; link && place < BUSIEST_SHOWN; place++) {
			const struct link *holder = busiest[place];

			if (!holder || link->bytes > holder->bytes) {
				busiest[place] = link;
				link = holder;
			}
		}
	}
	return used;
}

static const struct column matrix_columns[] = {
	COLUMN(NULL, "from", UNIT_PLAIN), COLUMN(NULL, "to 0", UNIT_BYTES),
	COLUMN(NULL, "1", UNIT_BYTES),	  COLUMN(NULL, "2", UNIT_BYTES),
	COLUMN(NULL, "3", UNIT_BYTES),	  COLUMN(NULL, "4", UNIT_BYTES),
	COLUMN(NULL, "5", UNIT_BYTES),	  COLUMN(NULL, "6", UNIT_BYTES),
	COLUMN(NULL, "7", UNIT_BYTES),
};

static struct value as_posted(const struct peers *peers, int from, int to)
{
	const struct link *link = peers_link(peers, from, to);

	return link && link->count ? as_uint(link->bytes) : as_null();
}

static struct value as_flow(const struct peers *peers, int from, int to)
{
	static const struct link none;
	const struct link *out = peers_link(peers, from, to), *back = peers_link(peers, to, from);

	out = out ? out : &none;
	back = back ? back : &none;
	return known_if(out->count > out->reads || back->reads,
			as_uint(out->bytes - out->read_bytes + back->read_bytes));
}

static void add_square(struct rows *rows, const struct job *job, const struct peers *peers,
		       struct value (*value_of)(const struct peers *peers, int from, int to))
{
	const struct link *busiest[BUSIEST_SHOWN] = { 0 };
	int highest = highest_rank(job);

	if (job->options.detail || !highest || !fits_matrix(job, peers) ||
	    !find_busiest(peers, busiest))
		return;
	for (int from = 0; from <= highest; from++) {
		struct value values[1 + LARGEST_MATRIX] = { as_int(from) };

		for (int to = 0; to <= highest; to++)
			values[1 + to] = value_of(peers, from, to);
		rows_add(rows, values, ARRAY_SIZE(values));
	}
}

/* In a job that has MPI's traffic too, a title says whose this is. */
static const char *fabric_suffix(const struct job *job)
{
	return job_has_mpi_layer(job) ? ", in libfabric" : "";
}

static void add_matrix(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	rows_retitle(rows, "Bytes between ranks%s%s", fabric_suffix(job),
		     peers_have_reads(job->peers) ? ", from the rank that posted the transfer" :
						    "");
	add_square(rows, job, job->peers, as_posted);
}

static void add_flows(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	if (peers_have_reads(job->peers))
		add_square(rows, job, job->peers, as_flow);
}

const struct table matrix_table = {
	COLUMNS(matrix_columns),
	.rows = add_matrix,
};

const struct table flows_table = {
	.title = "The same as the data flowed: a read's comes from its target",
	COLUMNS(matrix_columns),
	.rows = add_flows,
};

static void add_busiest(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct link *busiest[BUSIEST_SHOWN] = { 0 };

	if (job->options.detail || fits_matrix(job, job->peers))
		return;
	rows_retitle(rows, "Busiest links, of %s%s",
		     words_of_count(find_busiest(job->peers, busiest)).text, fabric_suffix(job));
	for (size_t i = 0; i < BUSIEST_SHOWN && busiest[i]; i++)
		add_link(rows, busiest[i]);
}

const struct table busiest_links_table = {
	COLUMNS(peer_columns),
	.rows = add_busiest,
};

static void add_mpi_matrix(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	add_square(rows, job, &job->mpi_peers->pairs, as_posted);
	if (rows->count && peers_have_reads(&job->mpi_peers->pairs))
		rows_note(rows, "A get counts from the rank that made the call.");
}

const struct table mpi_matrix_table = {
	.title = "Bytes between ranks, in MPI's point-to-point and one-sided calls",
	COLUMNS(matrix_columns),
	.rows = add_mpi_matrix,
};

static const struct column mpi_peer_columns[] = {
	COLUMN("from", "from", UNIT_PLAIN),
	COLUMN("to", "to", UNIT_PLAIN),
	COLUMN("count", "count", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES),
	COLUMN("read_bytes", "of those, in gets", UNIT_BYTES),
	COLUMN("same_node", "same node", UNIT_TEXT),
};

static void add_mpi_link(struct rows *rows, const struct job *job, const struct link *link)
{
	ROW(rows, as_int(link->from), as_rank(link->to), as_uint(link->count), as_uint(link->bytes),
	    present_if(link->reads, as_uint(link->read_bytes)),
	    known_if(job_process_of(job, link->to), as_bool(link_is_within_node(job, link))));
}

static void add_mpi_peers(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct peers *pairs = &job->mpi_peers->pairs;
	const struct link *busiest[BUSIEST_SHOWN] = { 0 };

	if (!rows->for_people || job->options.detail) {
		for (size_t i = 0; i < pairs->link_count; i++)
			add_mpi_link(rows, job, &pairs->links[i]);
	} else if (!fits_matrix(job, pairs)) {
		rows_retitle(rows, "Busiest pairs of ranks, of %s, in MPI",
			     words_of_count(find_busiest(pairs, busiest)).text);
		for (size_t i = 0; i < BUSIEST_SHOWN && busiest[i]; i++)
			add_mpi_link(rows, job, busiest[i]);
	}
}

const struct table mpi_peers_table = {
	.name = "mpi_peers",
	.title = "Pairs of ranks, in MPI's point-to-point and one-sided calls",
	COLUMNS(mpi_peer_columns),
	.rows = add_mpi_peers,
};
