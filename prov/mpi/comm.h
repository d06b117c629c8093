/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_COMM_H
#define PROV_MPI_COMM_H

/* This describes a communicator, window or file. */

#include "prov/mpi/layer.h"
#include "prov/mpi/queries.h"
#include "prov/mpi/table.h"

struct comm {
	struct node node; /* The key is the handle. */
	struct record_mpi_comm *record;
	uint32_t id;
	struct shape shape;
	int peer_count; /* The peers of an intercommunicator are its remote group. */
	bool has_world_ranks; /* The ranks are the same as in MPI_COMM_WORLD. */
	bool is_freed;
	uint32_t open_requests;
	uint64_t members; /* This hash of the members is the same on each of them. */
	struct table channels;
	struct table signatures;
	struct comm *next_freed;
};

static inline void comm_set_flag(struct comm *comm, enum mpi_comm_flag flag, bool on)
{
	comm->record->flags = on ? comm->record->flags | flag : comm->record->flags & ~flag;
}

#endif
