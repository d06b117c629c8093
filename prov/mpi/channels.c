/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/channels.h"

#include <stdlib.h>

/* Some programs use a new tag for each step, so the number of channels per peer is limited. */
#define TAGS_PER_PEER 16
#define MAX_EXTRA_TAGS 4096

static size_t extra_tags;
/* This holds the traffic of freed communicators, by world rank and by whether it was one-sided. */
static struct table retired;
/* The record blocks of these channels can be reused. */
static struct channel *free_list;

static bool has_rank(const struct comm *comm, int rank)
{
	return rank >= 0 && rank < comm->peer_count;
}

static int32_t translate(const struct comm *comm, int rank)
{
	enum group_source source = comm->shape.kind == COMM_WINDOW ? GROUP_OF_WINDOW :
				   comm->shape.kind == COMM_INTER  ? GROUP_REMOTE :
								     GROUP_LOCAL;
	int world_rank = RANK_UNKNOWN;

	if (comm->has_world_ranks)
		return rank;
	if (layer.has_world && !comm->is_freed)
		query_world_ranks(comm->node.key, source, 1, &rank, &world_rank);
	return world_rank;
}

static struct channel *add_to(struct table *table, uint64_t key, int32_t peer)
{
	struct channel *channel = layer_allocate(sizeof(*channel));

	if (channel && table_add(table, &channel->node, key)) {
		channel->peer = peer;
		return channel;
	}
	free(channel);
	return NULL;
}

/*
 * Returns the peer's own entry, which caches its world rank and counts the tags that have no
 * channel. Its key has TAG_ANY, which no message has.
 */
static struct channel *peer_of(struct comm *comm, int rank)
{
	uint64_t key = channel_key(rank, TAG_ANY);
	struct channel *peer = table_find(&comm->channels, key);

	return peer ? peer : add_to(&comm->channels, key, translate(comm, rank));
}

static struct record_mpi_channel *open_block(struct channel *channel, uint32_t comm, int rank,
					     int tag)
{
	struct record_mpi_channel fresh = {
		.comm = comm, .peer = channel->peer, .peer_in_comm = rank, .tag = tag
	};
	struct channel *spare = free_list;

	if (!spare)
		return channel->record = layer_append(BLOCK_MPI_CHANNEL, &fresh, sizeof(fresh));
	free_list = (struct channel *)spare->node.next;
	channel->record = spare->record;
	free(spare);
	layer_rewrite(&channel->record->block, &fresh, sizeof(fresh));
	return channel->record;
}

static bool may_add_tag(struct channel *peer)
{
	if (peer->tag_count && (peer->tag_count == TAGS_PER_PEER || extra_tags == MAX_EXTRA_TAGS))
		return false;
	extra_tags += peer->tag_count++ > 0;
	return true;
}

struct record_mpi_channel *channels_add(struct comm *comm, int rank, int tag)
{
	struct channel *peer = has_rank(comm, rank) ? peer_of(comm, rank) : NULL, *channel;

	if (!peer)
		return NULL;
	if (!may_add_tag(peer))
		return peer->record ? peer->record : open_block(peer, comm->id, rank, TAG_OTHERS);
	channel = add_to(&comm->channels, channel_key(rank, tag), peer->peer);
	return channel ? open_block(channel, comm->id, rank, tag) : NULL;
}

int32_t channels_world_rank(struct comm *comm, int rank)
{
	const struct channel *peer;

	if (rank == abi.proc_null)
		return RANK_NONE;
	if (rank == abi.any_source)
		return RANK_ANY;
	peer = comm && has_rank(comm, rank) ? peer_of(comm, rank) : NULL;
	return peer ? peer->peer : RANK_UNKNOWN;
}

static struct record_mpi_channel *totals_of_retired(int32_t peer, int tag)
{
	struct channel *totals = table_find(&retired, channel_key(peer, tag));

	if (!totals && (totals = add_to(&retired, channel_key(peer, tag), peer)))
		open_block(totals, 0, RANK_NONE, tag);
	return totals ? totals->record : NULL;
}

static void retire(void *node)
{
	struct channel *channel = node;
	struct record_mpi_channel *old = channel->record, *totals;

	extra_tags -= channel->tag_count ? channel->tag_count - 1 : 0;
	if (!old) {
		free(channel);
		return;
	}
	old->peer = RANK_NONE;
	totals = totals_of_retired(channel->peer,
				   old->tag == TAG_ONE_SIDED ? TAG_ONE_SIDED : TAG_OTHERS);
	if (totals) {
		totals->sent += old->sent;
		totals->sent_bytes += old->sent_bytes;
		totals->received += old->received;
		totals->received_bytes += old->received_bytes;
	}
	channel->node.next = (struct node *)free_list;
	free_list = channel;
}

void channels_retire(struct comm *comm)
{
	table_clear(&comm->channels, retire);
}
