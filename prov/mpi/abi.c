/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/abi.h"

#include <string.h>

/* This many bytes at the start of an Open MPI request are searched for its status. */
#define REQUEST_SEARCHED 128

struct abi abi;

/* Open MPI's handles are addresses, which find_open_mpi_handles() fills in. */
static const struct abi open_mpi = {
	.family = ABI_OPEN_MPI,
	.handle_mask = UINTPTR_MAX,
	.in_place = 1,
	.any_source = -1,
	.any_tag = -1,
	.proc_null = -2,
	.root = -4,
	.lock_exclusive = 1,
	.thread_multiple = 3,
	.err_truncate = 15,
	.err_in_status = 18,
	.err_pending = 19,
	.topology_cart = 1,
	.topology_graph = 2,
	.topology_dist_graph = 3,
	.status_size = 24,
};

/* Intel MPI, Cray MPICH and MVAPICH have this ABI too. */
static const struct abi mpich = {
	.family = ABI_MPICH,
	.handle_mask = UINT32_MAX,
	.comm_world = 0x44000000,
	.comm_self = 0x44000001,
	.comm_null = 0x04000000,
	.group_null = 0x08000000,
	.request_null = 0x2c000000,
	.datatype_null = 0x0c000000,
	.byte = 0x4c00010d,
	.reductions = { 0, 0x58000001, 0x58000002, 0x58000003, 0x58000004, 0x58000005, 0x58000006,
			0x58000007, 0x58000008, 0x58000009, 0x5800000a, 0x5800000b, 0x5800000c,
			0x5800000d, 0x5800000e },
	.in_place = UINTPTR_MAX,
	.status_ignore = 1,
	.any_source = -2,
	.any_tag = -1,
	.proc_null = -1,
	.root = -3,
	.lock_exclusive = 234,
	.thread_multiple = 3,
	.err_truncate = 14,
	.err_in_status = 17,
	.err_pending = 18,
	.topology_cart = 2,
	.topology_graph = 1,
	.topology_dist_graph = 3,
	.status_size = 20,
	.status_envelope = 8,
};

/* MPI 5.0 defines this ABI. */
static const struct abi standard = {
	.family = ABI_STANDARD,
	.handle_mask = UINTPTR_MAX,
	.comm_world = 0x101,
	.comm_self = 0x102,
	.comm_null = 0x100,
	.group_null = 0x108,
	.request_null = 0x180,
	.datatype_null = 0x200,
	.byte = 0x247,
	.reductions = { 0, 0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39,
			0x3c, 0x3d },
	.in_place = 1,
	.any_source = -1,
	.any_tag = -2,
	.proc_null = -3,
	.root = -4,
	.lock_exclusive = 301,
	.thread_multiple = 4096,
	.err_truncate = 15,
	.err_in_status = 19,
	.err_pending = 18,
	.topology_cart = 211,
	.topology_graph = 212,
	.topology_dist_graph = 213,
	.status_size = 32,
};

/*
 * A copy relocation may have moved the object into the program, whose copy is then the one in use.
 */
static uintptr_t object(const struct dl_phdr_info *library, const char *name)
{
	struct dl_phdr_info definer;

	return (uintptr_t)module_address_of(
		module_find_definer(&definer, name) ? &definer : library, name);
}

static void find_open_mpi_handles(const struct dl_phdr_info *library)
{
	abi.comm_world = object(library, "ompi_mpi_comm_world");
	abi.comm_self = object(library, "ompi_mpi_comm_self");
	abi.comm_null = object(library, "ompi_mpi_comm_null");
	abi.group_null = object(library, "ompi_mpi_group_null");
	abi.request_null = object(library, "ompi_request_null");
	abi.datatype_null = object(library, "ompi_mpi_datatype_null");
	abi.byte = object(library, "ompi_mpi_byte");
#define ROW(name, lower_case) \
	abi.reductions[REDUCTION_##name] = object(library, "ompi_mpi_op_" #lower_case);
	MPI_REDUCTIONS(ROW)
#undef ROW
}

bool abi_identify(const struct dl_phdr_info *library)
{
	static const char standard_name[] = "libmpi_abi.so";

	if (!strncmp(module_soname(library), standard_name, strlen(standard_name))) {
		abi = standard;
	} else if (module_symbol(library, "ompi_mpi_comm_world")) {
		abi = open_mpi;
		find_open_mpi_handles(library);
	} else if (module_symbol(library, "MPIR_Dup_fn")) {
		abi = mpich;
	} else {
		return false;
	}
	return true;
}

/*
 * From version 5, Open MPI's MPI_Waitall ignores a truncation only if it is given no statuses, so
 * passing it fiscope's own would change what the job sees. The status is read from the request
 * instead, which keeps it even on Open MPI's free list. Its offset is found from the empty status
 * in MPI_REQUEST_NULL.
 */
void abi_finish(const char *version)
{
	const struct envelope empty = { abi.any_source, abi.any_tag, 0 };

	if (abi.family != ABI_OPEN_MPI || !strncmp(version, "Open MPI v4.", strlen("Open MPI v4.")))
		return;
	for (size_t offset = REQUEST_SEARCHED; offset; offset -= sizeof(void *))
		if (!memcmp((const char *)abi.request_null + offset, &empty, sizeof(empty)))
			abi.request_status = offset;
}

bool abi_can_size(uintptr_t datatype)
{
	if (datatype == abi.datatype_null)
		return false;
	/*
	 * Open MPI rejects no other handle. Under the other ABIs, only predefined datatypes are
	 * safe.
	 */
	if (abi.family == ABI_OPEN_MPI)
		return datatype;
	if (abi.family == ABI_MPICH)
		return datatype >> 16 == 0x4c00 || datatype - 0x8c000000 <= 4;
	return datatype >> 8 == 2;
}

enum mpi_reduction abi_reduction(uintptr_t op)
{
	enum mpi_reduction reduction = REDUCTION_NONE + 1;

	while (reduction < REDUCTION_USER && abi.reductions[reduction] != op)
		reduction++;
	return reduction;
}
