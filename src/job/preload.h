/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_PRELOAD_H
#define SRC_JOB_PRELOAD_H

/*
 * The preload library shares these definitions with fiscope's MPI wrappers and with 'fiscope run'.
 */

/* The module that defines this symbol is the MPI. PMPI_Init would also match some PMPI tools. */
#define MPI_LIBRARY_SYMBOL "PMPI_Group_translate_ranks"

/* Without this option, AddressSanitizer ends a program into which any library is preloaded. */
#define ASAN_ALLOWS_PRELOADS "verify_asan_link_order=0"

#endif
