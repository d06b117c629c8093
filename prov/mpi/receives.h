/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_RECEIVES_H
#define PROV_MPI_RECEIVES_H

#include "prov/mpi/channels.h"
#include "prov/mpi/message_samples.h"

/*
 * Counts the message that the receive or matched probe in op has taken, and returns its length.
 * from holds the totals for its source and tag, or is NULL if op had a wildcard. status is NULL if
 * MPI gave none.
 */
static inline uint64_t receives_count(struct comm *comm, struct record_mpi_channel *from,
				      const struct record_mpi_op *op, const void *status)
{
	bool has_source = op->source != RANK_NONE;
	uint64_t bytes = status && (has_source || !comm) ? query_status_bytes(status) : 0;
	int tag = op->receive_tag;

	if (!comm || !has_source)
		return bytes;
	if (!from && status && abi_envelope(status)->tag >= 0) {
		tag = abi_envelope(status)->tag;
		from = channels_get(comm, abi_envelope(status)->source, tag);
		if (from && op->source == RANK_ANY)
			from->any_source_site = op->site;
		if (from && op->receive_tag == TAG_ANY)
			from->any_tag_site = op->site;
	}
	if (likely(from))
		channel_count_receive(from, tag, bytes, op->site);
	else
		comm_set_flag(comm, COMM_UNBALANCED, true);
	message_samples_received(comm, from, op, bytes, tag);
	return bytes;
}

#endif
