/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_INSTALL_H
#define UTIL_SYSTEM_INSTALL_H

/* Finds this installation's hooks and helpers, and the FI_PROVIDER_PATH that leads to the hooks. */

#include <glob.h>

/* Returns the directory of libperf-fi.so and the other hooks. */
const char *install_hook_dir(void);
const char *install_helper_dir(void);

/* Lists the libraries in a directory that libfabric would load. The caller calls globfree(). */
void install_list_providers(const char *dir, glob_t *found);

/* Returns an FI_PROVIDER_PATH that adds our hooks and hides no provider. The caller frees it. */
char *install_provider_path(char *const *command);

/* Returns NULL if the hook's module loads here, or else the reason, which the caller frees. */
char *install_check_hook(const char *name);

#endif
