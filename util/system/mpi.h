/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_MPI_H
#define UTIL_SYSTEM_MPI_H

/*
 * Finds which MPI a command will run, and the variables that route its traffic through libfabric.
 */

#include "src/base/base.h"

enum mpi_family {
	MPI_OPEN_MPI = 1 << 0,
	MPI_OPEN_MPI_4 = 1 << 1, /* This includes older releases. */
	MPI_MPICH = 1 << 2,
	MPI_INTEL = 1 << 3,
};

/* Returns the program's path from PATH, for the caller to free, or NULL. */
char *find_program(const char *name);
bool file_contains(const char *path, const char *text);

/*
 * This and the next look at the command, which may be empty, and at the launcher that started us.
 */

bool mpi_is_open_mpi_4(char *const *command);
/* Returns Intel MPI's provider directory, for the caller to free, or NULL under any other MPI. */
char *mpi_intel_provider_dir(char *const *command);

/*
 * Calls set for each variable that the MPIs in families need, unless the user's value should stay.
 */
void mpi_each_libfabric_setting(unsigned int families, char *const *command,
				void (*set)(const char *name, const char *value, void *arg),
				void *arg);

#endif
