/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CHANNELS_H
#define PROV_MPI_CHANNELS_H

/* A channel holds the totals of the traffic with one peer and tag of a communicator or window. */

#include "prov/mpi/comm.h"

struct channel {
	struct node node;
	struct record_mpi_channel *record;
	/* In a peer's TAG_ANY entry, this counts the peer's tags that have a channel. */
	uint32_t tag_count;
	int32_t peer;
};

static inline uint64_t channel_key(int rank, int tag)
{
	return (uint64_t)(uint32_t)tag << 32 | (uint32_t)rank;
}

struct record_mpi_channel *channels_add(struct comm *comm, int rank, int tag);

/* Returns NULL if the communicator has no such rank, or if the record is full. */
static inline struct record_mpi_channel *channels_get(struct comm *comm, int rank, int tag)
{
	const struct channel *channel = table_find(&comm->channels, channel_key(rank, tag));

	return likely(channel) ? channel->record : channels_add(comm, rank, tag);
}

/* Translates a rank argument to a world rank or to one of the RANK_ constants. */
int32_t channels_world_rank(struct comm *comm, int rank);
/* Adds the communicator's traffic to that of the earlier freed ones, and frees its channels. */
void channels_retire(struct comm *comm);

/* Returns the send's number in the channel. */
static inline uint64_t channel_count_send(struct record_mpi_channel *channel,
					  const struct record_mpi_op *op, uint32_t site)
{
	uint64_t number = channel->sent + 1;

	channel->last_send_time = op->began;
	channel->last_send_bytes = op->bytes;
	channel->last_send_site = site;
	channel->last_send_tag = op->send_tag;
	channel->sent_tag_sum += (uint32_t)op->send_tag;
	channel->sent = number;
	return number;
}

/* Takes a send that failed or was cancelled out of the totals. */
static inline void channel_uncount_send(struct record_mpi_channel *channel, int32_t tag)
{
	channel->sent--;
	channel->sent_tag_sum -= (uint32_t)tag;
}

static inline void channel_count_receive(struct record_mpi_channel *channel, int tag,
					 uint64_t bytes, uint32_t site)
{
	channel->last_receive_site = site;
	channel->received_tag_sum += (uint32_t)tag;
	channel->received_bytes += bytes;
	channel->received++;
}

#endif
