/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/awaited.h"

#include "prov/perf/writer.h"
#include "src/job/mpi_tags.h"

#define MAX_ENTRIES_READ 4096
#define NOT_AWAITED (TRANSFER_INNER | TRANSFER_SILENT | TRANSFER_MULTI_RECV | TRANSFER_PROBE)

/* Some MPIs receive from any address, and put the source in the tag. */
static uint32_t peer_of(const struct record_transfer *transfer)
{
	const struct tag_layout *layout;
	struct mpi_envelope envelope;

	if (transfer->peer_id || !(fiscope_op_traits(transfer->code) & FISCOPE_RECV))
		return transfer->peer_id;
	layout = tag_layout_find(LOAD(writer_header()->mpi), SOURCING_IN_TAG, transfer->ignore);
	envelope = tag_envelope(layout, transfer->code, transfer->tag, transfer->ignore);
	if (!envelope.has_source || envelope.source == MPI_ANY || !envelope.has_communicator ||
	    envelope.communicator)
		return 0;
	return SAMPLE_PEER_IS_RANK | (uint32_t)envelope.source;
}

/* Prefers the newest transfer with a peer or a tag. Wildcard buffers are reposted all the time. */
static bool is_better(const struct record_transfer *transfer, const struct record_transfer *best)
{
	bool is_specific = transfer->peer_id || fiscope_op_traits(transfer->code) & FISCOPE_TAGGED;

	return is_specific && (transfer->posted != best->posted ? transfer->posted > best->posted :
								  transfer->stamp > best->stamp);
}

/* Other threads may be writing the entry. One that changes during the copy is no longer pending. */
__attribute__((no_sanitize("thread"))) static bool
copy_if_pending(struct record_transfer *copy, const struct record_transfer *entry)
{
	*copy = (struct record_transfer){ .stamp = LOAD_ACQUIRE(entry->stamp) };
	if (transfer_state(copy) != TRANSFER_PENDING)
		return false;
	copy->tag = LOAD(entry->tag);
	copy->ignore = LOAD(entry->ignore);
	copy->posted = LOAD(entry->posted);
	copy->description = LOAD_ACQUIRE(entry->description);
	return LOAD(entry->stamp) == copy->stamp && !(copy->flags & NOT_AWAITED);
}

struct record_sample awaited_transfer(void)
{
	struct record_transfer best = { 0 }, copy;
	size_t left = MAX_ENTRIES_READ;

	WRITER_EACH (record_transfers, block, BLOCK_TRANSFERS)
		for (size_t i = 0, count = record_transfer_count(block); i < count && left;
		     i++, left--)
			if (copy_if_pending(&copy, &block->entries[i]) && is_better(&copy, &best))
				best = copy;
	if (!best.stamp)
		return (struct record_sample){ .state = SAMPLE_WAITING };
	return (struct record_sample){ .peer = peer_of(&best),
				       .state = fiscope_op_traits(best.code) & FISCOPE_RECV ?
							SAMPLE_AWAITING_RECEIVE :
							SAMPLE_AWAITING_TRANSMIT };
}
