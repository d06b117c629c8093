/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who exchanged what with whom. */

#include "util/model/peers.h"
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
	return job_nth(job, job->process_count - 1)->rank;
}

static bool fits_matrix(const struct job *job)
{
	for (size_t i = 0; i < job->peers->link_count; i++)
		if (job->peers->links[i].count && job->peers->links[i].to == NO_RANK)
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

static void add_square(struct rows *rows, const struct job *job,
		       struct value (*value_of)(const struct peers *peers, int from, int to))
{
	const struct link *busiest[BUSIEST_SHOWN] = { 0 };
	int highest = highest_rank(job);

	if (job->options.detail || !highest || !fits_matrix(job) ||
	    !find_busiest(job->peers, busiest))
		return;
	for (int from = 0; from <= highest; from++) {
		struct value values[1 + LARGEST_MATRIX] = { as_int(from) };

		for (int to = 0; to <= highest; to++)
			values[1 + to] = value_of(job->peers, from, to);
		rows_add(rows, values, ARRAY_SIZE(values));
	}
}

static void add_matrix(struct rows *rows, const void *report)
{
	if (peers_have_reads(job_of(report)->peers))
		rows_retitle(rows, "%s, from the rank that posted the transfer",
			     rows->table->title);
	add_square(rows, job_of(report), as_posted);
}

static void add_flows(struct rows *rows, const void *report)
{
	if (peers_have_reads(job_of(report)->peers))
		add_square(rows, job_of(report), as_flow);
}

const struct table matrix_table = {
	.title = "Bytes between ranks",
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

	if (job->options.detail || fits_matrix(job))
		return;
	rows_retitle(rows, "Busiest links, of %s",
		     words_of_count(find_busiest(job->peers, busiest)).text);
	for (size_t i = 0; i < BUSIEST_SHOWN && busiest[i]; i++)
		add_link(rows, busiest[i]);
}

const struct table busiest_links_table = {
	COLUMNS(peer_columns),
	.rows = add_busiest,
};
