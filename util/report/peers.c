/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/peers.h"

#include <stdlib.h>

#include "util/report/phrases.h"
#include "util/table.h"

#define LARGEST_MATRIX 8
#define BUSIEST_SHOWN 5

static int by_ranks(const void *left, const void *right)
{
	const struct link *a = left, *b = right;

	return compare_u64(rank_pair(a->from, a->to), rank_pair(b->from, b->to));
}

static void fold(void *into, const void *from)
{
	struct link *sum = into;
	const struct link *link = from;

	sum->count += link->count;
	sum->bytes += link->bytes;
	sum->receives += link->receives;
	sum->receive_ns += link->receive_ns;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct peers *peers = job->peers = job->peers ? job->peers : must_calloc(1, sizeof(*peers));
	size_t first = peers->link_count;

	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL) {
		bool receives = is_receive(cell->subject.code);
		struct link *link;

		if (!is_own_transfer(cell->subject) || !cell_is_used(cell) ||
		    (!receives && !cell->subject.peer))
			continue;
		link = PUSH(peers->links, peers->link_count);
		link->from = job->processes[process].rank;
		link->to = job_peer(job, cell->subject.peer)->rank;
		if (receives) {
			link->receives = cell->tally.completed;
			link->receive_ns = cell->latency_sum;
		} else if (job_admits(job, process, cell->subject)) {
			link->count = cell->tally.count;
			link->bytes = cell->tally.bytes;
		}
	}
	if (peers->link_count > first)
		peers->link_count =
			first + coalesce(&peers->links[first], peers->link_count - first,
					 sizeof(struct link), by_ranks, fold);
	if (job->options.detail)
		link_details_merge(job, record, process);
}

static void finish(struct job *job)
{
	struct peers *peers = job->peers;

	peers->link_count =
		coalesce(peers->links, peers->link_count, sizeof(struct link), by_ranks, fold);
	link_details_finish(peers);
}

const struct link *peers_link(const struct peers *peers, int from, int to)
{
	struct link wanted = { .from = from, .to = to };

	if (!peers->link_count)
		return NULL;
	return bsearch(&wanted, peers->links, peers->link_count, sizeof(wanted), by_ranks);
}

static bool fits_matrix(const struct job *job, int highest)
{
	for (size_t i = 0; i < job->peers->link_count; i++)
		if (job->peers->links[i].count && job->peers->links[i].to == NO_RANK)
			return false;
	return highest < LARGEST_MATRIX && !filter_is_set(&job->options.filter);
}

static void print_matrix(const struct peers *peers, int ranks, FILE *out)
{
	const char *headings[LARGEST_MATRIX + 2] = { "from", "to 0", "1", "2", "3",
						     "4",    "5",    "6", "7" };
	struct table table = { .headings = headings };

	headings[ranks + 1] = NULL;
	for (int from = 0; from < ranks; from++) {
		table_cell(&table, "%d", from);
		for (int to = 0; to < ranks; to++) {
			const struct link *link = peers_link(peers, from, to);

			table_text(&table,
				   link && link->count ? words_of_bytes(link->bytes).text : "-");
		}
	}
	table_print(&table, "Bytes between ranks", out);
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

static void print_busiest(const struct link *busiest[BUSIEST_SHOWN], size_t used, FILE *out)
{
	struct table table = TABLE("from", "to", "count", "bytes");
	char title[64];

	for (size_t i = 0; i < BUSIEST_SHOWN && busiest[i]; i++) {
		table_cell(&table, "%d", busiest[i]->from);
		if (busiest[i]->to == NO_RANK)
			table_text(&table, "(no record)");
		else
			table_cell(&table, "%d", busiest[i]->to);
		table_text(&table, words_of_count(busiest[i]->count).text);
		table_text(&table, words_of_bytes(busiest[i]->bytes).text);
	}
	snprintf(title, sizeof(title), "Busiest links, of %s", words_of_count(used).text);
	table_print(&table, title, out);
}

static void print_text(const struct job *job, FILE *out)
{
	int highest = job->processes[job->by_rank[job->process_count - 1]].rank;
	const struct link *busiest[BUSIEST_SHOWN] = { 0 };
	size_t used = find_busiest(job->peers, busiest);

	if (job->options.detail)
		link_details_print_text(job->peers, out);
	else if (!fits_matrix(job, highest))
		print_busiest(busiest, used, out);
	else if (used && highest)
		print_matrix(job->peers, highest + 1, out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "peers");
	for (size_t i = 0; i < job->peers->link_count; i++) {
		const struct link *link = &job->peers->links[i];

		if (!link->count)
			continue;
		json_open_object(json, NULL);
		json_int(json, "from", link->from);
		json_rank(json, "to", link->to);
		json_uint(json, "count", link->count);
		json_uint(json, "bytes", link->bytes);
		json_close_object(json);
	}
	json_close_array(json);
	if (job->options.detail)
		link_details_print_json(job->peers, json);
}

static void free_peers(struct job *job)
{
	if (!job->peers)
		return;
	free(job->peers->links);
	free(job->peers->details);
	free(job->peers);
}

const struct section peers_section = { merge, finish, print_text, print_json, free_peers };
