/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CFI_H
#define PROV_MPI_CFI_H

/*
 * Unwinds a copy of the top of a stack, by the modules' DWARF call frame information. The C runtime
 * can unwind only the stack that it runs on, and most programs keep no frame pointers.
 */

#include "src/base/base.h"

#define STACK_COPY_SIZE 1024

struct stack_copy {
	uintptr_t pc;
	uintptr_t sp;
	uintptr_t fp;
	uintptr_t lr; /* The link register exists on aarch64 alone. */
	size_t size;
	uint8_t bytes[STACK_COPY_SIZE]; /* The bytes begin at sp. */
};

/*
 * Fills addresses with pc + 1, as though it were a return address, and then with the callers'
 * return addresses. Returns their number.
 */
size_t cfi_unwind(const struct stack_copy *copy, uintptr_t *addresses, size_t max);

#endif
