/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/signatures.h"

#include <stdlib.h>

#include "src/base/map.h"

struct signature_count {
	struct node node;
	struct record_mpi_signature_count *record;
};

/*
 * These counters were those of freed communicators, and their record blocks can be
 * reused.
 */
static struct signature_count *free_list;

static uint64_t hash_signature(const struct mpi_signature *signature)
{
	return hash_u64(signature->bytes) ^
	       ((uint64_t)(uint32_t)signature->root << 32 | (uint64_t)signature->call << 16 |
		signature->reduction);
}

static NOINLINE struct signature_count *add(struct comm *comm,
					    struct record_mpi_signature_count fresh)
{
	struct signature_count *counter;

	if (comm->signatures.count >= MPI_SIGNATURES_PER_COMM) {
		fresh.signature = (struct mpi_signature){ SIZE_UNKNOWN, RANK_UNKNOWN,
							  fresh.signature.call, REDUCTION_NONE };
		counter = table_find(&comm->signatures, hash_signature(&fresh.signature));
		if (counter)
			return counter;
	}
	if ((counter = free_list)) {
		free_list = (struct signature_count *)counter->node.next;
		layer_rewrite(&counter->record->block, &fresh, sizeof(fresh));
	} else if ((counter = layer_allocate(sizeof(*counter)))) {
		counter->record = layer_append(BLOCK_MPI_SIGNATURE_COUNT, &fresh, sizeof(fresh));
	}
	if (counter && counter->record &&
	    table_add(&comm->signatures, &counter->node, hash_signature(&fresh.signature)))
		return counter;
	free(counter);
	return NULL;
}

uint64_t signatures_begin(struct comm *comm, const struct record_mpi_op *op, uint32_t counts_sum)
{
	struct mpi_signature signature = { op->bytes, op->root, op->call, (uint16_t)op->reduction };
	struct record_mpi_comm *record = comm->record;
	uint64_t number = record->collectives + 1, hash = hash_signature(&signature);
	uint64_t digest = record->latest[(number - 1) % MPI_LATEST_COLLECTIVES].digest;
	struct signature_count *counter = table_find(&comm->signatures, hash);

	record->latest[number % MPI_LATEST_COLLECTIVES] = (struct record_mpi_collective){
		.signature = signature,
		.digest = hash_u64(digest + hash),
		.began = op->began,
		.site = op->site,
		.counts_sum = counts_sum,
	};
	if (unlikely(!counter))
		counter = add(comm, (struct record_mpi_signature_count){ .comm = comm->id,
									 .first_site = op->site,
									 .signature = signature,
									 .first_number = number });
	if (likely(counter)) {
		counter->record->count++;
		counter->record->number_sum += number;
		counter->record->last_site = op->site;
	}
	STORE_RELEASE(record->collectives, number);
	return number;
}

static void retire(void *node)
{
	struct signature_count *counter = node;

	counter->record->comm = 0;
	counter->node.next = (struct node *)free_list;
	free_list = counter;
}

void signatures_retire(struct comm *comm)
{
	table_clear(&comm->signatures, retire);
}
