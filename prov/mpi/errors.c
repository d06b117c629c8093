/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/errors.h"

#include "prov/mpi/queries.h"

bool error_is_truncation(int error)
{
	return query_error_class(error) == abi.err_truncate;
}

void errors_add(struct record_mpi_site *site, const struct record_mpi_op *op, int error)
{
	struct record_mpi_error fresh = { .op = *op };

	if (site->errors++)
		return;
	fresh.is_truncation = error_is_truncation(error);
	query_error_text(query_error_class(error), fresh.text, sizeof(fresh.text));
	layer_append(BLOCK_MPI_ERROR, &fresh, sizeof(fresh));
}
