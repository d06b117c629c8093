/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_CHANGE_H
#define SRC_RULES_CHANGE_H

/*
 * The set that a change makes of an old one, which may be NULL and is left as it is. A process
 * makes its changes with these, and the command foresees those that it has to queue.
 */

#include "src/rules/parse.h"

/* These two return NULL, with errors, if the change is refused. */
struct rule_set *rule_set_with(const struct rule_set *old, const struct rule_list *given,
			       bool replaces, struct rule_errors *errors);
/* No names stand for all. */
struct rule_set *rule_set_without(const struct rule_set *old, const char *const *names,
				  size_t count, struct rule_errors *errors);

/* Adds an error for the first name that no rule has. */
bool rule_set_has_all(const struct rule_set *set, const char *const *names, size_t count,
		      struct rule_errors *errors);

#endif
