/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_CHANGE_H
#define SRC_RULES_CHANGE_H

/*
 * Builds a new rule set from an old one, which may be NULL and is not modified. A process applies
 * changes with these functions, and 'fiscope rules' uses them to check the changes that it queues.
 */

#include "src/rules/parse.h"

/* rule_set_with() and rule_set_without() return NULL, with errors, if the change is refused. */
struct rule_set *rule_set_with(const struct rule_set *old, const struct rule_list *given,
			       bool replaces, struct rule_errors *errors);
/* With no names, this removes every rule. */
struct rule_set *rule_set_without(const struct rule_set *old, const char *const *names,
				  size_t count, struct rule_errors *errors);

/* Adds an error for the first name that no rule has. */
bool rule_set_has_all(const struct rule_set *set, const char *const *names, size_t count,
		      struct rule_errors *errors);

#endif
