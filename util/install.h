/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_INSTALL_H
#define UTIL_INSTALL_H

/* Where this copy of fiscope keeps its hooks, and how a job's libfabric is led to them. */

/* The directory of libperf-fi.so and the others. */
const char *install_hook_dir(void);

/* A value for FI_PROVIDER_PATH that adds our hooks and hides nothing. The caller frees it. */
char *install_provider_path(void);

/* NULL if the hook's module loads here; else why not. The caller frees it. */
char *install_check_hook(const char *name);

/* The settings that make each MPI use libfabric, as lines of text. */
extern const char mpi_advice[];

#endif
