/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_SALVAGE_H
#define UTIL_TIMELINE_SALVAGE_H

/* libbabeltrace2 rejects a whole trace if one packet is truncated, as after a node's crash. */

#include "src/base/base.h"

/*
 * Returns NULL if every packet is complete. Otherwise it names the damaged files, and returns a
 * temporary directory that holds the trace up to the damage. The trace itself is not changed.
 */
char *salvage_trace(const char *dir);
/* Removes the temporary directory, and frees its name. */
void salvage_remove(char *copy);

bool trace_is_ctf2(const char *dir);

#endif
