/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_MODULE_H
#define SRC_SYSTEM_MODULE_H

/* Reads the ELF tables of a loaded executable or shared library. */

#include <link.h>

#include "src/base/base.h"

/* Returns the segment of this type that holds the address, or NULL. */
const ElfW(Phdr) *
	module_segment_at(const struct dl_phdr_info *module, uint32_t type, uintptr_t address);

static inline bool module_holds(const struct dl_phdr_info *module, uintptr_t address)
{
	return module_segment_at(module, PT_LOAD, address);
}

/* These return an entry of the dynamic section, as a number or an address, or 0 if it is absent. */
uintptr_t module_value(const struct dl_phdr_info *module, int tag);
void *module_table(const struct dl_phdr_info *module, int tag);
/* Returns "" if the module has no soname. */
const char *module_soname(const struct dl_phdr_info *module);

/* Returns the module's own definition of a symbol, or NULL. Unlike dlsym(), it takes no lock. */
ElfW(Sym) * module_symbol(const struct dl_phdr_info *module, const char *name);
void *module_address_of(const struct dl_phdr_info *module, const char *name);
/* Finds the first module that defines a symbol, in any scope. */
bool module_find_definer(struct dl_phdr_info *found, const char *name);

#endif
