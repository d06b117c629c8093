/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/tallies.h"

#include <stdlib.h>

#include "src/base/map.h"

struct tally {
	struct node node;
	struct record_mpi_tally *record;
};

/*
 * These tallies (see tallies.h) were those of freed communicators, and their record blocks can be
 * reused.
 */
static struct tally *free_list;

static uint64_t hash_signature(const struct mpi_signature *signature)
{
	return hash_u64(signature->bytes) ^
	       ((uint64_t)(uint32_t)signature->root << 32 | (uint64_t)signature->call << 16 |
		signature->reduction);
}

static NOINLINE struct tally *add(struct comm *comm, struct record_mpi_tally fresh)
{
	struct tally *tally;

	if (comm->tallies.count >= MPI_TALLIES_PER_COMM) {
		fresh.signature = (struct mpi_signature){ SIZE_UNKNOWN, RANK_UNKNOWN,
							  fresh.signature.call, REDUCTION_NONE };
		tally = table_find(&comm->tallies, hash_signature(&fresh.signature));
		if (tally)
			return tally;
	}
	if ((tally = free_list)) {
		free_list = (struct tally *)tally->node.next;
		layer_rewrite(&tally->record->block, &fresh, sizeof(fresh));
	} else if ((tally = layer_allocate(sizeof(*tally)))) {
		tally->record = layer_append(BLOCK_MPI_TALLY, &fresh, sizeof(fresh));
	}
	if (tally && tally->record &&
	    table_add(&comm->tallies, &tally->node, hash_signature(&fresh.signature)))
		return tally;
	free(tally);
	return NULL;
}

uint64_t tallies_begin(struct comm *comm, const struct record_mpi_op *op)
{
	struct mpi_signature signature = { op->bytes, op->root, op->call, (uint16_t)op->reduction };
	struct record_mpi_comm *record = comm->record;
	uint64_t number = record->collectives + 1, hash = hash_signature(&signature);
	uint64_t digest = record->latest[(number - 1) % MPI_LATEST_COLLECTIVES].digest;
	struct tally *tally = table_find(&comm->tallies, hash);

	record->latest[number % MPI_LATEST_COLLECTIVES] = (struct record_mpi_collective){
		.signature = signature,
		.digest = hash_u64(digest + hash),
		.began = op->began,
		.site = op->site,
	};
	if (unlikely(!tally))
		tally = add(comm, (struct record_mpi_tally){ .comm = comm->id,
							     .first_site = op->site,
							     .signature = signature,
							     .first_number = number });
	if (likely(tally)) {
		tally->record->count++;
		tally->record->number_sum += number;
		tally->record->last_site = op->site;
	}
	STORE_RELEASE(record->collectives, number);
	return number;
}

static void retire(void *node)
{
	struct tally *tally = node;

	tally->record->comm = 0;
	tally->node.next = (struct node *)free_list;
	free_list = tally;
}

void tallies_retire(struct comm *comm)
{
	table_clear(&comm->tallies, retire);
}
