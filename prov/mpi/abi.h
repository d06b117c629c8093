/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_ABI_H
#define PROV_MPI_ABI_H

/* The binary interfaces of MPIs differ in these values. A handle is held in a uintptr_t. */

#include "src/record/mpi.h"
#include "src/system/module.h"

#define MAX_STATUS_SIZE 32

enum abi_family { ABI_OPEN_MPI, ABI_MPICH, ABI_STANDARD };

struct abi {
	enum abi_family family;
	uintptr_t handle_mask; /* A file's handle is a pointer under every ABI. */
	uintptr_t comm_world, comm_self, comm_null, group_null, request_null, datatype_null, byte;
	uintptr_t reductions[REDUCTION_USER];
	uintptr_t in_place, status_ignore;
	int any_source, any_tag, proc_null, root;
	int lock_exclusive, thread_multiple;
	int err_truncate, err_in_status, err_pending;
	int topology_cart, topology_graph, topology_dist_graph;
	size_t status_size;
	size_t status_envelope; /* A status has its struct envelope at this offset. */
	size_t request_status; /* If this is not 0, a request has its status at this offset. */
};

/* These are the public members of an MPI_Status. */
struct envelope {
	int source, tag, error;
};

/* This is the ABI of the MPI that the process uses. */
extern struct abi abi __attribute__((visibility("hidden")));

/* Sets abi, without calling MPI. Returns false if the library's ABI is unknown. */
bool abi_identify(const struct dl_phdr_info *library);

/* Completes abi once MPI_Init has ended. version is the start of MPI_Get_library_version's text. */
void abi_finish(const char *version);

/* Returns whether MPI_Type_size() is sure to accept the handle, and so to call no error handler. */
bool abi_can_size(uintptr_t datatype);
enum mpi_reduction abi_reduction(uintptr_t op);

static inline bool abi_has_int_handles(void)
{
	return abi.handle_mask == UINT32_MAX;
}

static inline uintptr_t abi_handle_at(const void *array, size_t index)
{
	return abi_has_int_handles() ? ((const uint32_t *)array)[index] :
				       ((const uintptr_t *)array)[index];
}

static inline const struct envelope *abi_envelope(const void *status)
{
	return (const void *)((const char *)status + abi.status_envelope);
}

#endif
