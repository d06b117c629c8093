/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/peers.h"

#include <stdlib.h>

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
	sum->reads += link->reads;
	sum->read_bytes += link->read_bytes;
	sum->receives += link->receives;
	sum->receive_ns += link->receive_ns;
}

void peers_coalesce(struct peers *peers, size_t first)
{
	if (peers->link_count > first)
		peers->link_count =
			first + coalesce(&peers->links[first], peers->link_count - first,
					 sizeof(struct link), by_ranks, fold);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct peers *peers = job->peers;
	size_t first = peers->link_count;

	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		bool receives = is_receive(counts->category.code);
		bool reads = fiscope_op_traits(counts->category.code) & FISCOPE_READ;
		const struct peer *peer = peer_of(&job->processes[process], counts->category.peer);
		struct link *link;

		peers->has_local_links |=
			peer->on_same_host && peer->rank != job->processes[process].rank;
		if (!is_own_transfer(counts->category) || !counts_are_used(counts) ||
		    (!receives && !counts->category.peer))
			continue;
		link = PUSH(peers->links, peers->link_count);
		link->from = job->processes[process].rank;
		link->to = peer->rank;
		if (receives) {
			link->receives = counts->tally.completed;
			link->receive_ns = counts->latency_sum;
		} else if (job_admits_category(job, &job->processes[process], counts->category)) {
			link->count = counts->tally.count;
			link->bytes = counts->tally.bytes;
			link->reads = reads ? link->count : 0;
			link->read_bytes = reads ? link->bytes : 0;
		}
	}
	peers_coalesce(peers, first);
	if (job->options.detail)
		link_details_merge(job, record, process);
}

static void finish(struct job *job)
{
	peers_coalesce(job->peers, 0);
	link_details_finish(job->peers);
}

const struct link *peers_link(const struct peers *peers, int from, int to)
{
	struct link wanted = { .from = from, .to = to };

	if (!peers->link_count)
		return NULL;
	return bsearch(&wanted, peers->links, peers->link_count, sizeof(wanted), by_ranks);
}

bool peers_have_reads(const struct peers *peers)
{
	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].reads)
			return true;
	return false;
}

static void free_peers(struct job *job)
{
	free(job->peers->links);
	free(job->peers->details);
}

const struct part peers_part = {
	.size = sizeof(struct peers),
	.merge = merge,
	.finish = finish,
	.free = free_peers,
};
