/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/inherited_ranks.h"

#include <stdlib.h>
#include <string.h>

#include "src/record/mpi.h"
#include "src/text/text.h"
#include "util/model/job.h"

/* A process that starts its successor, as a daemon does, ends within this time. */
#define HAND_OVER_NS NS_PER_S

static bool runs_mpi(const struct record_header *header)
{
	const struct record_mpi_layer *layer = record_next(header, NULL, BLOCK_MPI_LAYER);

	if (header->flags & RECORD_FORKED)
		return false;
	return layer && layer->attachment == MPI_ATTACHED ? layer->init_began : header->mpi;
}

static bool is_own_address(const struct record_header *header, const struct record_peer *peer)
{
	struct address address = address_parse(peer->addr_format, peer->address, peer->len);

	RECORD_EACH (record_peer, name, header, BLOCK_NAME)
		if (address_parse(name->addr_format, name->address, name->len).hash == address.hash)
			return true;
	return false;
}

static bool has_peers(const struct record_header *header)
{
	RECORD_EACH (record_peer, peer, header, BLOCK_PEER)
		if (!peer->inner && !is_own_address(header, peer))
			return true;
	return false;
}

struct rank_claim rank_claim_of(const struct record *record)
{
	const struct record_header *header = record->header;
	size_t len = strlen(header->host);
	struct rank_claim claim = {
		.ended = record->now + header->wall_offset,
		.runs_mpi = runs_mpi(header),
		.has_peers = has_peers(header),
		.is_forked = header->flags & RECORD_FORKED,
		.job_is_guessed =
			!strncmp(header->job, header->host, len) && header->job[len] == '-',
	};

	TEXT_COPY(claim.job, header->job);
	return claim;
}

struct claimant {
	struct member *member;
	struct rank_claim *claim;
};

static int by_place(const struct claimant *a, const struct claimant *b)
{
	int order = compare_u64((uint64_t)a->member->rank, (uint64_t)b->member->rank);

	return order ? order : strcmp(a->member->host, b->member->host);
}

/* The strongest claim to each rank comes first. */
static int by_place_and_strength(const void *left, const void *right)
{
	const struct claimant *a = left, *b = right;
	int order = by_place(a, b);

	order = order ? order : b->claim->runs_mpi - a->claim->runs_mpi;
	order = order ? order : b->claim->has_peers - a->claim->has_peers;
	return order ? order : compare_u64(a->member->started, b->member->started);
}

static bool is_helper(struct claimant other, struct claimant rank)
{
	if (other.claim->runs_mpi || other.member->pid == rank.member->pid ||
	    !(other.claim->job_is_guessed || !strcmp(other.claim->job, rank.claim->job)))
		return false;
	if (rank.claim->runs_mpi)
		return true;
	/*
	 * A forked child may do the rank's own work, and a process of a later run was not started
	 * by the rank.
	 */
	return !other.claim->is_forked && rank.member->started < other.claim->ended &&
	       rank.claim->ended >
		       min_u64(other.claim->ended, other.member->started + HAND_OVER_NS);
}

void drop_inherited_ranks(struct address_book *book, struct rank_claim *claims)
{
	struct claimant *list = must_calloc(book->count + 1, sizeof(*list));
	size_t count = 0;

	for (size_t i = 0; i < book->count; i++)
		if (book->members[i].rank != NO_RANK)
			list[count++] = (struct claimant){ &book->members[i], &claims[i] };
	qsort(list, count, sizeof(*list), by_place_and_strength);
	for (size_t first = 0, i = 1; i < count; i++) {
		if (by_place(&list[first], &list[i])) {
			first = i;
		} else if (is_helper(list[i], list[first])) {
			list[i].member->rank = NO_RANK;
			TEXT_COPY(list[i].claim->job, list[first].claim->job);
		}
	}
	free(list);
}
