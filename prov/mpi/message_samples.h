/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_MESSAGE_SAMPLES_H
#define PROV_MPI_MESSAGE_SAMPLES_H

/*
 * This samples the history of a few large messages. The sender and receiver choose the same ones.
 */

#include "prov/mpi/comm.h"
#include "src/record/progress.h"

/* A smaller message is sent eagerly, and needs no further call to arrive. */
#define MIN_SAMPLED_BYTES 2048

struct ended_message {
	const struct comm *comm;
	const struct record_mpi_channel *channel;
	const struct record_mpi_op *post;
	uint64_t bytes;
	int tag;
	bool is_sent;
};

void message_samples_add(const struct ended_message *message);

/* These are for a message that the thread's present call has completed and counted. */

static inline void message_samples_sent(const struct comm *comm,
					const struct record_mpi_channel *channel,
					const struct record_mpi_op *post, uint64_t bytes)
{
	if (unlikely(bytes >= MIN_SAMPLED_BYTES) && channel)
		message_samples_add(&(struct ended_message){ comm, channel, post, bytes,
							     post->send_tag, true });
}

static inline void message_samples_received(const struct comm *comm,
					    const struct record_mpi_channel *channel,
					    const struct record_mpi_op *post, uint64_t bytes,
					    int tag)
{
	if (unlikely(bytes >= MIN_SAMPLED_BYTES) && channel)
		message_samples_add(
			&(struct ended_message){ comm, channel, post, bytes, tag, false });
}

#endif
