/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RULES_PACKETS_H
#define UTIL_RULES_PACKETS_H

/* These manage this node's packet rules outside a job. They print, and return an exit status. */

#include "src/rules/set.h"

int packets_apply(const struct rule_set *set, const char *source, bool dry_run);
int packets_list(void);
int packets_clear(void);
/* Removes the rules that a finished job left behind. */
void packets_clear_job(const char *dir);

#endif
