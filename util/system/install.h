/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_INSTALL_H
#define UTIL_SYSTEM_INSTALL_H

/* Where this copy of fiscope keeps its hooks, and how a job's libfabric is led to them. */

#include <glob.h>

/* The directory of libperf-fi.so and the others. */
const char *install_hook_dir(void);
const char *install_helper_dir(void);

/* The libraries in a directory that libfabric would load. The caller calls globfree(). */
void install_list_providers(const char *dir, glob_t *found);

/* An FI_PROVIDER_PATH for the command that adds our hooks and hides nothing. The caller frees it. */
char *install_provider_path(char *const *command);

/* NULL if the hook's module loads here; else why not. The caller frees it. */
char *install_check_hook(const char *name);

#endif
