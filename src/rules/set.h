/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_SET_H
#define SRC_RULES_SET_H

/*
 * A set holds domains, a domain holds tables, and a table holds rules. A set is immutable: a change
 * builds a new one, which may share rules with the old.
 */

#include "src/base/map.h"
#include "src/rules/error.h"
#include "src/rules/rule.h"

#define RULE_SET_MAX 2000000

struct rule_table {
	const char *name;
	uint32_t level; /* This is the table's index in its domain. */
	bool is_entered; /* Some rule jumps to this table. */
	struct rule **rules; /* The rules are sorted by priority, and then as written. */
	size_t rule_count;
	struct rule_table *same_hash;
};

/*
 * A rule domain (unrelated to fid_domain) has either the rules on libfabric calls, or the rules on
 * the packets of one device, port, direction and back end.
 */
struct rule_domain {
	/* This says where its rules on packets act. It is NULL for the rules on libfabric calls. */
	const struct rule_place *place;
	/*
	 * The root table, where matching starts, comes first and may be empty. A rule jumps only to
	 * tables after its own.
	 */
	struct rule_table **tables;
	size_t table_count;
	struct map tables_by_name;
};

struct rule_set {
	struct rule **rules; /* The rules are in the order written. */
	size_t rule_count;
	struct rule_domain **domains;
	size_t domain_count;
	const struct rule_domain *ops; /* This is NULL if no rule acts on libfabric calls. */
	size_t packet_rule_count;
	uint64_t fields; /* This has a bit for each field that some rule matches on. */
	struct rule **by_name;
	size_t by_name_mask;
};

/*
 * Builds a set, and takes a reference to each rule. Returns NULL, with errors, for a duplicate
 * name, a goto to an empty table, or a loop.
 */
struct rule_set *rule_set_build(struct rule *const *rules, size_t count,
				struct rule_errors *errors);
void rule_set_free(struct rule_set *set);

static inline size_t rule_set_size(const struct rule_set *set)
{
	return set ? set->rule_count : 0;
}

/* Returns NULL if no rule has the name, or the set is NULL. */
struct rule *rule_set_find(const struct rule_set *set, const char *name);
struct rule_table *rule_domain_table(const struct rule_domain *domain, const char *name);

#endif
