/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_INTERPOSE_H
#define SRC_SYSTEM_INTERPOSE_H

/* Leads the calls of a loaded library's functions to wrappers, in a process that is running. */

#include "src/system/module.h"

struct interposition {
	ElfW(Sym) * symbol; /* of the library, from module_symbol() */
	void *wrapper;
	uintptr_t original; /* set by interpose() */
};

/*
 * Changes the library's dynamic symbols, which serves dlsym(), lazy binding and the modules that are
 * loaded later, and then each slot that was already bound. It reorders the list. Returns 0, or a
 * negative errno if the kernel refuses, in which case some calls may reach the wrappers.
 */
int interpose(const struct dl_phdr_info *library, struct interposition *list, size_t count);

#endif
