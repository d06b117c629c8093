/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_PARSE_H
#define SRC_RULES_PARSE_H

/* Parses the rule language. On bad input each function adds an error and returns NULL or false. */

#include "src/rules/file.h"
#include "src/rules/set.h"

struct rule_list {
	struct rule **rules;
	size_t count;
};

/* Parses UTF-8 text into rules, without the checks that need a whole set. */
bool rule_list_parse(struct rule_list *list, const char *bytes, size_t len,
		     struct rule_errors *errors);
void rule_list_free(struct rule_list *list);

struct rule_set *rule_set_parse(const char *bytes, size_t len, struct rule_errors *errors);
struct rule_set *rule_set_load(const char *path, struct rule_errors *errors);

/* Parses match terms for libfabric calls into a rule with no action; see rule_filter_passes(). */
struct rule *rule_filter_parse(const char *terms, struct rule_errors *errors);

#endif
