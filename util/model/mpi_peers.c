/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/mpi_peers.h"

#include <stdlib.h>

#include "src/record/mpi.h"

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct filter *filter = &job->options.filter;
	const struct process *self = &job->processes[process];
	struct peers *pairs = &job->mpi_peers->pairs;
	size_t first = pairs->link_count;

	/* --op names libfabric's operations, and a spawned process has another world's ranks. */
	if (filter->chooses_ops || !job_shows(job, self) || self->mpi_layer_flags & LAYER_SPAWNED)
		return;
	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL) {
		struct link link = { .from = self->rank,
				     .to = channel->peer >= 0 ? channel->peer : NO_RANK };

		if (channel->tag == TAG_ONE_SIDED) {
			link.reads = channel->received;
			link.read_bytes = channel->received_bytes;
		}
		link.count = channel->sent + link.reads;
		link.bytes = channel->sent_bytes + link.read_bytes;
		if (link.count && channel->peer != RANK_NONE &&
		    rank_set_admits(&filter->peers, link.to))
			*PUSH(pairs->links, pairs->link_count) = link;
	}
	peers_coalesce(pairs, first);
}

bool link_is_within_node(const struct job *job, const struct link *link)
{
	const struct process *from = job_process_of(job, link->from);
	const struct process *to = job_process_of(job, link->to);

	return from && to && !strcmp(from->host, to->host);
}

static void finish(struct job *job)
{
	struct mpi_peers *peers = job->mpi_peers;

	peers_coalesce(&peers->pairs, 0);
	for (size_t i = 0; i < peers->pairs.link_count; i++) {
		const struct link *link = &peers->pairs.links[i];

		peers->count += link->count;
		peers->bytes += link->bytes;
		peers->bytes_within_nodes += link_is_within_node(job, link) ? link->bytes : 0;
	}
}

static void free_mpi_peers(struct job *job)
{
	free(job->mpi_peers->pairs.links);
}

const struct part mpi_peers_part = {
	.size = sizeof(struct mpi_peers),
	.merge = merge,
	.finish = finish,
	.free = free_mpi_peers,
};
