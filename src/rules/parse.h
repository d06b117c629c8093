/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_PARSE_H
#define SRC_RULES_PARSE_H

/* The rule language. Each function returns NULL, with at least one error, for bad input. */

#include "src/rules/file.h"
#include "src/rules/set.h"

struct rule_list {
	struct rule **rules;
	size_t count;
};

/* Each rule by itself; false on error. The text is in UTF-8. */
bool rule_list_parse(struct rule_list *list, const char *bytes, size_t len,
		     struct rule_errors *errors);
void rule_list_free(struct rule_list *list);

struct rule_set *rule_set_parse(const char *bytes, size_t len, struct rule_errors *errors);
struct rule_set *rule_set_load(const char *path, struct rule_errors *errors);

/* Match terms on operations alone, as a rule with no action; see rule_filter_passes(). */
struct rule *rule_filter_parse(const char *terms, struct rule_errors *errors);

#endif
