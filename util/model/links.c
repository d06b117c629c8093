/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/links.h"

#include <stdlib.h>

#include "util/model/job.h"

int links_by_ranks(const void *left, const void *right)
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

size_t links_coalesce(struct link *list, size_t count)
{
	return coalesce(list, count, sizeof(*list), links_by_ranks, fold);
}

/* numbers maps a destination rank to its link's index in links->list, plus 1. */
static void add(struct links *links, struct map *numbers, const struct link *link)
{
	size_t number = (uintptr_t)map_get(numbers, (uint32_t)link->to);

	if (number) {
		fold(&links->list[number - 1], link);
	} else {
		*PUSH(links->list, links->count) = *link;
		must_put(numbers, (uint32_t)link->to, (void *)(uintptr_t)links->count);
	}
}

static void read_libfabric(struct links *links, struct map *numbers, const struct job *job,
			   const struct record *record, const struct process *process)
{
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		struct link link = { .from = process->rank,
				     .to = peer_of(process, counts->category.peer)->rank };
		bool receives = is_receive(counts->category.code);
		bool reads = fiscope_op_traits(counts->category.code) & FISCOPE_READ;

		if (!is_own_transfer(counts->category) || !counts_are_used(counts) ||
		    (!receives && !counts->category.peer))
			continue;
		if (receives) {
			link.receives = counts->totals.completed;
			link.receive_ns = counts->latency_sum;
		} else if (job_admits_category(job, process, counts->category)) {
			link.count = counts->totals.count;
			link.bytes = counts->totals.bytes;
			link.reads = reads ? link.count : 0;
			link.read_bytes = reads ? link.bytes : 0;
		}
		add(links, numbers, &link);
	}
}

static void read_mpi(struct links *links, struct map *numbers, const struct job *job,
		     const struct record *record, const struct process *process)
{
	const struct filter *filter = &job->options.filter;

	/* --op names libfabric's operations, and a spawned process has another world's ranks. */
	if (filter->chooses_ops || !job_shows(job, process) ||
	    process->mpi_layer_flags & LAYER_SPAWNED)
		return;
	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL) {
		struct link link = { .from = process->rank,
				     .to = channel->peer >= 0 ? channel->peer : NO_RANK };

		if (channel->tag == TAG_ONE_SIDED) {
			link.reads = channel->received;
			link.read_bytes = channel->received_bytes;
		}
		link.count = channel->sent + link.reads;
		link.bytes = channel->sent_bytes + link.read_bytes;
		if (link.count && channel->peer != RANK_NONE &&
		    rank_set_admits(&filter->peers, link.to))
			add(links, numbers, &link);
	}
}

void links_read(struct links *links, enum link_layer layer, const struct job *job,
		const struct record *record, const struct process *process)
{
	struct map numbers = { 0 };

	(layer == LINKS_OF_MPI ? read_mpi : read_libfabric)(links, &numbers, job, record, process);
	map_free(&numbers);
}

/* The link to any source comes first, since it stands for many. */
static int busiest_first(const void *left, const void *right)
{
	const struct link *a = left, *b = right;
	int order = (b->to == NO_RANK) - (a->to == NO_RANK);

	order = order ? order : compare_u64(b->bytes, a->bytes);
	order = order ? order : !!b->count - !!a->count;
	return order ? order : links_by_ranks(a, b);
}

/*
 * Keeps the busiest limit links, sorted at the front of the list. Busier ones collect behind those,
 * and are sorted in whenever there are limit of them.
 */
static void keep_busiest(struct links *links, size_t limit)
{
	struct link *list = links->list;
	size_t count = limit;

	qsort(list, count, sizeof(*list), busiest_first);
	for (size_t i = limit; i < links->count; i++) {
		if (busiest_first(&list[i], &list[limit - 1]) < 0)
			list[count++] = list[i];
		if (count == 2 * limit || i + 1 == links->count) {
			qsort(list, count, sizeof(*list), busiest_first);
			count = limit;
		}
	}
	links->count = limit;
}

void links_summarize(struct links *links, const struct job *job, const struct process *process)
{
	struct link_totals *totals = &links->totals;

	for (size_t i = 0; i < links->count; i++) {
		const struct link *link = &links->list[i];
		const char *host = job_host_of(job, link->to);
		bool is_local = host && !strcmp(host, process->host);

		totals->count += link->count;
		totals->bytes += link->bytes;
		totals->bytes_within_nodes += is_local ? link->bytes : 0;
		totals->omitted += !!link->count;
		totals->has_reads |= !!link->reads;
		totals->has_local_links |= is_local && link->to != process->rank;
	}
	if (links->count > job_max_peers(job) && !job->options.detail)
		keep_busiest(links, job_max_peers(job));
	links->count = links_coalesce(links->list, links->count);
	for (size_t i = 0; i < links->count; i++)
		totals->omitted -= !!links->list[i].count;
}
