/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_QUERIES_H
#define PROV_MPI_QUERIES_H

/*
 * These are the layer's own calls to MPI. Each is local, is made from a wrapper outside any MPI
 * call, and has arguments that are known to be valid, so that it never triggers the job's error
 * handlers.
 */

#include "prov/mpi/abi.h"

/* Looks up the functions, before wrappers replace them. Returns false if one is missing. */
bool queries_bind(const struct dl_phdr_info *library);

bool query_is_initialized(void);
/* Fills in the rank, size, flags, library and transport of a running MPI. */
void query_process(struct record_mpi_layer *record);
/* Returns the intercommunicator to the job that spawned this one, or MPI_COMM_NULL. */
uintptr_t query_parent(void);

struct shape {
	enum mpi_comm_kind kind;
	int rank, size, remote_size;
};

struct shape query_shape(uintptr_t comm);

enum group_source { GROUP_LOCAL, GROUP_REMOTE, GROUP_OF_WINDOW };

/* Changes ranks of a communicator or window into those of MPI_COMM_WORLD, or RANK_UNKNOWN. */
void query_world_ranks(uintptr_t handle, enum group_source source, int count, const int *ranks,
		       int *world_ranks);
/* Calls visit with the rank in the window of each member of a group. */
void query_members(uintptr_t group, uintptr_t window, void (*visit)(int rank, void *arg),
		   void *arg);
/* Returns how many ranks a neighbourhood collective sends to. */
int query_out_degree(uintptr_t comm, int rank);

/* Returns SIZE_UNKNOWN if the size is too large for MPI to express. */
uint64_t query_type_size(uintptr_t datatype);
uint64_t query_opaque_status_bytes(const void *status);
bool query_was_cancelled(const void *status);
int query_error_class(int error);
void query_error_text(int error_class, char *text, size_t size);

/*
 * Under MPICH's and Open MPI's ABIs a status has its length at a fixed offset, which saves a call
 * per receive.
 */
static inline uint64_t query_status_bytes(const void *status)
{
	const uint32_t *words = status;

	if (abi.family == ABI_MPICH)
		return words[0] | (uint64_t)(words[1] >> 1) << 32;
	if (abi.family == ABI_OPEN_MPI)
		return words[4] | (uint64_t)words[5] << 32;
	return query_opaque_status_bytes(status);
}

#endif
