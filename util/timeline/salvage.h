/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_SALVAGE_H
#define UTIL_TIMELINE_SALVAGE_H

/* libbabeltrace2 refuses a whole trace if one packet is cut short, as a node's crash leaves it. */

#include "src/base/base.h"

/*
 * NULL if every packet of the trace is whole. Otherwise says which files are damaged, and returns
 * a temporary directory that holds the trace up to the damage. The trace itself is not changed.
 */
char *salvage_trace(const char *dir);
/* Also frees the name. */
void salvage_remove(char *copy);

bool trace_is_ctf2(const char *dir);

#endif
