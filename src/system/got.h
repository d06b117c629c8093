/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_GOT_H
#define SRC_SYSTEM_GOT_H

/*
 * The slots of a loaded module's global offset table, through which it calls functions by name.
 * A module comes from dl_iterate_phdr(), and must have been relocated already.
 */

#include <link.h>

#include "src/base/base.h"

/* A function may have two slots: one for its calls, and one for its address. */
void got_each_slot(const struct dl_phdr_info *module,
		   void (*visit)(const char *name, void **slot, void *arg), void *arg);

/* Also writes to a table that the loader has made read-only. Returns 0 or a negative errno. */
int got_write(const struct dl_phdr_info *module, void **slot, void *function);

/* A slot that is bound lazily points into its own module until the first call. */
bool module_contains(const struct dl_phdr_info *module, const void *address);

#endif
