/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/checksums.h"

#include <stdlib.h>

/* checksums.h describes the rows, cells and weights. */

#define MAX_CELLS (1 << 23)
#define MIN_SENDERS_OF_CELL 8

struct checksums {
	size_t rows;
	size_t columns; /* A sender's column is its rank modulo this. */
	uint32_t *mpi; /* mpi and libfabric hold the cells, row by row. */
	uint32_t *libfabric;
	/* libfabric may receive from any source, so that only the sum over all senders balances. */
	uint64_t (*unreceived)[MESSAGE_KINDS];
	bool *row_is_wanted;
	bool *column_is_wanted;
};

struct checksums *checksums_create(size_t rank_count)
{
	struct checksums *checksums = must_calloc(1, sizeof(*checksums));
	size_t columns = min_u64(rank_count / MIN_SENDERS_OF_CELL, MAX_CELLS / 2 / rank_count) + 1;

	*checksums = (struct checksums){
		.rows = rank_count,
		.columns = columns,
		.mpi = must_calloc(rank_count * columns, sizeof(uint32_t)),
		.libfabric = must_calloc(rank_count * columns, sizeof(uint32_t)),
		.unreceived = must_calloc(rank_count, sizeof(*checksums->unreceived)),
		.row_is_wanted = must_calloc(rank_count, sizeof(bool)),
		.column_is_wanted = must_calloc(columns, sizeof(bool)),
	};
	return checksums;
}

void checksums_free(struct checksums *checksums)
{
	free(checksums->mpi);
	free(checksums->libfabric);
	free(checksums->unreceived);
	free(checksums->row_is_wanted);
	free(checksums->column_is_wanted);
	free(checksums);
}

static size_t row_of(const struct checksums *checksums, int rank)
{
	return (uint32_t)rank % (uint32_t)checksums->rows;
}

static size_t column_of(const struct checksums *checksums, int rank)
{
	return (uint32_t)rank % (uint32_t)checksums->columns;
}

static uint32_t *cell_of(const struct checksums *checksums, const struct account *account)
{
	return (account->comm ? checksums->mpi : checksums->libfabric) +
	       row_of(checksums, account->to) * checksums->columns +
	       column_of(checksums, account->from);
}

/* A weight is odd, so that no count below 2^32 times a weight is 0. */
static uint32_t weight_of(uint64_t key)
{
	return (uint32_t)hash_u64(hash_u64(key)) | 1;
}

void checksums_add(struct checksums *checksums, const struct account *account)
{
	uint64_t unreceived = account->sent - account->received;
	uint64_t stream = account->comm ? account->comm->key : account->kind;

	if (!account->comm)
		checksums->unreceived[row_of(checksums, account->to)][account->kind] +=
			unreceived * weight_of((uint64_t)account->to);
	if (account->from != NO_RANK)
		*cell_of(checksums, account) +=
			(uint32_t)unreceived *
			weight_of(hash_u64(stream) + rank_pair(account->from, account->to));
}

void checksums_finish(struct checksums *checksums)
{
	for (size_t row = 0, cell = 0; row < checksums->rows; row++) {
		bool lacks_some = false;

		for (enum message_kind kind = 0; kind < MESSAGE_KINDS; kind++)
			lacks_some |= !!checksums->unreceived[row][kind];
		checksums->row_is_wanted[row] = lacks_some;
		for (size_t column = 0; column < checksums->columns; column++, cell++)
			if (checksums->mpi[cell] || (lacks_some && checksums->libfabric[cell]))
				checksums->row_is_wanted[row] =
					checksums->column_is_wanted[column] = true;
	}
}

bool checksums_want_account(const struct checksums *checksums, const struct account *account)
{
	if (!account->comm && !checksums->unreceived[row_of(checksums, account->to)][account->kind])
		return false;
	return account->from == NO_RANK || *cell_of(checksums, account);
}

bool checksums_want_rank(const struct checksums *checksums, int rank)
{
	return checksums->row_is_wanted[row_of(checksums, rank)] ||
	       checksums->column_is_wanted[column_of(checksums, rank)];
}
