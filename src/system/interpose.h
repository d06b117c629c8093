/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_INTERPOSE_H
#define SRC_SYSTEM_INTERPOSE_H

/* Redirects the calls of a loaded library's functions to wrappers, in a running process. */

#include "src/system/module.h"

struct interposition {
	ElfW(Sym) * symbol; /* This is the library's own symbol, from module_symbol(). */
	void *wrapper;
	uintptr_t original; /* interpose() sets this. */
};

/*
 * Patches the library's dynamic symbols, which covers dlsym(), lazy binding and modules loaded
 * later, and then each relocation that was already bound. It reorders the list. Returns 0, or a
 * negative errno if mprotect() fails, in which case some calls may still reach the wrappers.
 */
int interpose(const struct dl_phdr_info *library, struct interposition *list, size_t count);

#endif
