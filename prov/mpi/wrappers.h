/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_WRAPPERS_H
#define PROV_MPI_WRAPPERS_H

#include "src/system/module.h"

/* Redirects the MPI library's functions to fiscope's wrappers. Returns 0 or a negative errno. */
int wrappers_install(const struct dl_phdr_info *library);
bool wrappers_are_installed(const struct dl_phdr_info *library);

#endif
