/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/libraries.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "util/command/memory.h"

static const struct library libraries[] = {
	{ "MPI",
	  "libmpi. libmpi_ libmpich libmpifort libmpicxx libmpi++ libopen-pal libopen-rte "
	  "libmca_ mca_",
	  "MPI_ MPI:: PMPI_ MPIX_ PMPIX_ MPIR_ MPIC_ MPID pmpi_ ompi_ opal_ mca_", "mpi_ pmpi_",
	  "MPI_" },
	{ "OpenSHMEM", "libsma. libsma_ liboshmem libshmem", "shmem_ pshmem_ shmemx_",
	  "shmem_ pshmem_", "shmem_" },
	{ "NVSHMEM", "libnvshmem nvshmem_transport", "nvshmem", "nvshmem_ nvshmemx_", NULL },
	{ "Mercury", "libmercury libna. libna_", "HG_ NA_ hg_core_ na_ofi_", "HG_ NA_", NULL },
	{ "NCCL", "libnccl librccl", "nccl pnccl", "nccl pnccl", "nccl" },
	{ "GASNet", "libgasnet", "gasnetc_ gasnete_ gasneti_ gasnet_ gex_", "gasnet_ gex_", NULL },
};

const struct library *const mpi_library = &libraries[0];

#define SYSTEM_MODULES                                                                              \
	"libc.so libc- libm.so libm- libmvec linux-vdso libgcc_s libstdc++ libgfortran libpthread " \
	"ld-linux libfabric.so libgomp libomp libiomp libasan libtsan"

static const struct {
	const char *pattern;
	enum call_role role;
} roles[] = {
	{ "MPI_Init", CALL_START_UP },
	{ "MPI_Init_thread", CALL_START_UP },
	{ "MPI_Session_init", CALL_START_UP },
	{ "shmem_init*", CALL_START_UP },
	{ "MPI_Finalize", CALL_SHUTDOWN },
	{ "MPI_Session_finalize", CALL_SHUTDOWN },
	{ "shmem_finalize", CALL_SHUTDOWN },
	{ "MPI_@(Send|Ssend|Rsend|Bsend)", CALL_SEND },
	{ "MPI_@(Recv|Mrecv)", CALL_RECEIVE },
	{ "MPI_@(Probe|Mprobe)", CALL_PROBE },
	{ "MPI_@(Barrier|Bcast|Scan|Exscan|Reduce|Reduce_scatter*|Allreduce)", CALL_COLLECTIVE },
	{ "MPI_@(Gather|Scatter|Allgather|Alltoall|Neighbor_all)*", CALL_COLLECTIVE },
	{ "MPI_@(Comm_dup|Comm_split|Comm_create|Cart_create|Cart_sub|Dist_graph_create)*",
	  CALL_COLLECTIVE },
	{ "MPI_Win_@(fence|create*|allocate*|free)", CALL_COLLECTIVE },
	{ "MPI_File_@(open|close|*_all)", CALL_COLLECTIVE },
	{ "shmem_*@(barrier|sync|broadcast|collect|alltoall|_to_all|_reduce)*", CALL_COLLECTIVE },
};

/* Returns the length of the list's prefix with which the name begins, or 0. */
static size_t prefix_in(const char *list, const char *name,
			int (*compare)(const char *, const char *, size_t))
{
	for (size_t len; name && (len = strcspn(list, " ")); list += len + !!list[len])
		if (!compare(name, list, len))
			return len;
	return 0;
}

const struct library *library_of(const char *module, const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (prefix_in(libraries[i].modules, module, strncmp))
			return &libraries[i];
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (prefix_in(libraries[i].internals, function, strncmp))
			return &libraries[i];
	return NULL;
}

bool is_system_code(const char *module, const char *function)
{
	return prefix_in(SYSTEM_MODULES, module, strncmp) ||
	       (function && !strcmp(function, "_start"));
}

bool is_system_header(const char *path)
{
	return path && (prefix_in("/usr/include/ /usr/lib/gcc/", path, strncmp) ||
			strstr(path, "/include/c++/"));
}

bool is_fiscope_code(const char *module)
{
	return prefix_in("perf.so libfiscope.so", module, strncmp);
}

bool is_python(const char *path, const char *function)
{
	return prefix_in("python libpython", basename(path), strncmp) || strstr(path, "/mpi4py/") ||
	       prefix_in("__pyx_", function, strncasecmp);
}

/* Fortran has mpi_send_, MPI_SEND, mpi_send_f08ts_ and more for C's MPI_Send. */
static void spell_as_in_c(char *name)
{
	size_t len = strlen(name);
	char *binding;

	while (len && name[len - 1] == '_')
		name[--len] = '\0';
	for (size_t i = 0; i < len; i++)
		name[i] = (char)(i ? tolower : toupper)((unsigned char)name[i]);
	binding = strstr(name, "_f08");
	if (binding)
		*binding = '\0';
}

char *library_call(const struct library *library, const char *function)
{
	size_t prefix = prefix_in(library->entries, function, strncasecmp);
	char *call;

	if (!prefix)
		return NULL;
	if (!library->spelling)
		return prefix_in(library->entries, function, strncmp) ?
			       must_format("%s", function) :
			       NULL;
	call = must_format("%s%s", library->spelling, function + prefix);
	if (library == mpi_library)
		spell_as_in_c(call + strlen(library->spelling));
	return call;
}

enum call_role call_role(const char *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!fnmatch(roles[i].pattern, call, FNM_EXTMATCH))
			return roles[i].role;
	return CALL_PLAIN;
}

enum mpi_call mpi_call_named(const char *function)
{
	char *name = library_call(mpi_library, function);
	enum mpi_call call = name ? MPI_CALL_COUNT - 1 : CALL_NONE;

	for (; call; call--) {
		size_t len = strlen(mpi_calls[call].name);

		/* A large-count form ends in _c. */
		if (!strncmp(name, mpi_calls[call].name, len) &&
		    (!name[len] || !strcmp(name + len, "_c")))
			break;
	}
	free(name);
	return call;
}
