/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CFI_H
#define PROV_MPI_CFI_H

/*
 * Unwinds a copy of the top of a stack, by the modules' DWARF call frame information. The C runtime
 * can unwind only the stack that it runs on, and most programs keep no frame pointers.
 */

#include <limits.h>

#include "src/base/base.h"

#define STACK_COPY_SIZE 1024
#define CACHED_RULES 128

struct stack_copy {
	uintptr_t pc;
	uintptr_t sp;
	uintptr_t fp;
	uintptr_t lr; /* The link register exists on aarch64 alone. */
	size_t size;
	uint8_t bytes[STACK_COPY_SIZE]; /* The bytes begin at sp. */
};

/* An offset is from the canonical frame address (CFA). It is 0 if the register was not saved. */
struct cfi_rule {
	uint64_t cfa_register;
	uint64_t cfa_offset;
	int64_t fp_offset;
	int64_t ra_offset;
};

/* Each thread has one of these, which starts as zeroes. */
struct unwinder {
	struct cached_rule {
		uint64_t frame;
		struct cfi_rule rule;
	} cache[CACHED_RULES];
	char module_name[PATH_MAX];
};

/*
 * Fills frames (see src/record/samples.h) with pc + 1, as though it were a return address, and then
 * with the callers. Returns their number.
 */
size_t cfi_unwind(struct unwinder *unwinder, const struct stack_copy *copy, uint64_t *frames,
		  size_t max);

#endif
