/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_MODULES_H
#define PROV_PERF_MODULES_H

#include <dlfcn.h>
#include <limits.h>

#include "src/base/base.h"

/* Before glibc 2.35, finding the module of an address takes the dynamic linker's lock. */
#ifdef DLFO_EH_SEGMENT_TYPE
#define MODULES_ARE_LOCK_FREE 1
#else
#define MODULES_ARE_LOCK_FREE 0
#endif

/*
 * Converts a return address on this thread's stack to a frame (see src/record/samples.h), and adds
 * its executable or library to the record. Returns 0 on failure.
 */
uint64_t modules_locate(uintptr_t address);

struct sampled_place {
	uint64_t frame;
	uintptr_t unwind_index; /* This is the address of the module's .eh_frame_hdr, or 0. */
};

/*
 * Does the same for an address that is no longer on the stack, whose module another thread may
 * unload at any moment. name is scratch memory. Returns zeroes on failure.
 */
struct sampled_place modules_locate_sampled(uintptr_t address, char name[PATH_MAX]);
bool modules_is_fiscope(uintptr_t address);
void modules_forked(void);

#endif
