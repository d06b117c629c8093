/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_SET_H
#define SRC_RULES_SET_H

/*
 * A set holds domains, a domain tables, and a table rules. A set never changes:
 * another is built in its place, which may share its rules.
 */

#include "src/base/map.h"
#include "src/rules/error.h"
#include "src/rules/rule.h"

#define RULE_SET_MAX 2000000

struct rule_table {
	const char *name;
	uint32_t level; /* its place in the domain */
	bool is_entered; /* some rule leads to it */
	struct rule **rules; /* by priority, then as written */
	size_t rule_count;
	struct rule_table *same_hash;
};

/* The rules on operations, or those on one device, port and direction with one back end. */
struct rule_domain {
	const struct rule_place *place; /* that of its first rule; NULL for operations */
	/* The root comes first and may be empty. A rule leads only to tables after its own. */
	struct rule_table **tables;
	size_t table_count;
	struct map tables_by_name;
};

struct rule_set {
	struct rule **rules; /* as written */
	size_t rule_count;
	struct rule_domain **domains;
	size_t domain_count;
	const struct rule_domain *ops; /* NULL if no rule is on operations */
	size_t packet_rule_count;
	uint64_t fields; /* a bit for each that some rule matches on */
	struct rule **by_name;
	size_t by_name_mask;
};

/* Holds the rules. NULL, with errors, for a name used twice, a goto to nowhere or a loop. */
struct rule_set *rule_set_build(struct rule *const *rules, size_t count,
				struct rule_errors *errors);
void rule_set_free(struct rule_set *set);

static inline size_t rule_set_size(const struct rule_set *set)
{
	return set ? set->rule_count : 0;
}

/* NULL if there is none, or no set. */
struct rule *rule_set_find(const struct rule_set *set, const char *name);
struct rule_table *rule_domain_table(const struct rule_domain *domain, const char *name);

#endif
