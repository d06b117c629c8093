/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_DATATYPES_H
#define PROV_MPI_DATATYPES_H

/* This caches the sizes of datatypes, by handle. */

#include "prov/mpi/layer.h"
#include "prov/mpi/table.h"

struct datatype {
	struct node node;
	uint64_t size;
};

extern struct table datatypes __attribute__((visibility("hidden")));

uint64_t datatypes_learn(uintptr_t handle, bool is_valid);
void datatypes_forget(uintptr_t handle);

/*
 * Returns the size of count elements, or SIZE_UNKNOWN. is_valid says that MPI has accepted the
 * datatype. Otherwise MPI is not asked about a handle that it might reject.
 */
static inline uint64_t datatypes_bytes(int64_t count, uintptr_t handle, bool is_valid)
{
	const struct datatype *datatype;
	uint64_t size;

	/* Some MPIs accept MPI_DATATYPE_NULL with a count of 0. */
	if (count <= 0)
		return 0;
	datatype = table_find(&datatypes, handle);
	size = likely(datatype) ? datatype->size : datatypes_learn(handle, is_valid);
	return size == SIZE_UNKNOWN ? size : size * (uint64_t)count;
}

#endif
