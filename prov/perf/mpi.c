/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records which MPI the process runs, and which of its traffic may bypass libfabric. */

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "prov/mpi/mpi_layer.h"
#include "prov/perf/parts.h"
#include "src/job/mpi_tags.h"
#include "src/text/text.h"

static bool is_set_to(const char *variable, const char *wanted)
{
	const char *value = secure_getenv(variable);

	return value && !strcmp(value, wanted);
}

/* Only the executable is searched, since libraries such as HDF5 import all of MPI. */
static int find_window_calls(struct dl_phdr_info *program, size_t size UNUSED, void *found)
{
	static const char *const calls[] = { "MPI_Win_create", "MPI_Win_allocate",
					     "mpi_win_create_", "mpi_win_allocate_" };
	const ElfW(Dyn) *entry = NULL;
	uintptr_t names = 0, len = 0;

	for (size_t i = 0; i < program->dlpi_phnum; i++)
		if (program->dlpi_phdr[i].p_type == PT_DYNAMIC)
			entry = (const void *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_STRTAB)
			names = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_STRSZ)
			len = entry->d_un.d_val;
	}
	/* Some loaders leave DT_STRTAB relative to the load address. */
	if (names && names < program->dlpi_addr)
		names += program->dlpi_addr;
	for (size_t i = 0; names && i < ARRAY_SIZE(calls); i++)
		if (memmem((const void *)names, len, calls[i], strlen(calls[i]) + 1))
			*(bool *)found = true;
	return 1;
}

static bool is_switched_on(const char *variable)
{
	const char *value = secure_getenv(variable);

	return value && text_list_find("1|yes|true|on", '|', value) >= 0;
}

static uint64_t traits_of(enum record_mpi mpi)
{
	uint64_t traits = secure_getenv(VIA_LIBFABRIC_VARIABLE) ? MPI_VIA_LIBFABRIC : 0;
	bool makes_windows = false;

	/* If fiscope wraps the MPI calls, it records RMA even if that bypasses libfabric. */
	if (mpi == RECORD_OPEN_MPI && !mpi_layer_is_recording() &&
	    !is_set_to("OMPI_MCA_osc", "pt2pt"))
		dl_iterate_phdr(find_window_calls, &makes_windows);
	if (makes_windows)
		traits |= MPI_WINDOWS_MAY_BYPASS;
	/* Only Intel MPI defines I_MPI_Check_image_status(). */
	if (mpi == RECORD_MPICH && !is_set_to("I_MPI_COLL_INTRANODE", "pt2pt") &&
	    dlsym(RTLD_DEFAULT, "I_MPI_Check_image_status"))
		traits |= MPI_COLLECTIVES_MAY_BYPASS;
	if (is_switched_on("MPIR_CVAR_CH4_OFI_ENABLE_MULTI_NIC_STRIPING") ||
	    is_switched_on("MPIR_CVAR_CH4_OFI_ENABLE_MULTI_NIC_HASHING"))
		traits |= MPI_SPREADS_OVER_NICS;
	dlerror();
	return traits;
}

void mpi_describe(void)
{
	enum record_mpi mpi = mpi_in_process();

	STORE(writer_header()->mpi, mpi);
	STORE(writer_header()->mpi_traits, traits_of(mpi));
}
