/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/mpi_calls.h"

#include <string.h>

const struct mpi_call_info mpi_calls[MPI_CALL_COUNT] = {
	[CALL_NONE] = { "MPI", MPI_KIND_OTHER, 0 },
#define MPI_CALL(name, kind, traits, arguments) { "MPI_" #name, MPI_KIND_##kind, traits },
#define MPI_CALL_C MPI_CALL
#include "src/record/mpi_calls.def"
};

const char *mpi_reduction_name(uint32_t reduction)
{
#define ROW(name, lower_case) "MPI_" #name,
	static const char *const names[] = { "", MPI_REDUCTIONS(ROW) "a user's operation" };
#undef ROW

	return names[min_u64(reduction, REDUCTION_USER)];
}

bool mpi_call_is_of_file(enum mpi_call call)
{
	return !strncmp(mpi_calls[call].name, "MPI_File_", strlen("MPI_File_"));
}
