/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/change.h"

#include <stdlib.h>
#include <string.h>

/* If a rule is given again unchanged, the installed one stays, with its totals and its meter. */
static struct rule *rule_to_keep(const struct rule_set *old, struct rule *given)
{
	struct rule *installed = rule_set_find(old, given->name);

	if (!installed || strcmp(installed->text, given->text) != 0)
		return given;
	installed->line = given->line;
	installed->column = given->column;
	return installed;
}

/* A changed rule keeps its position. rule_set_build() refuses a name that is given twice. */
static size_t join(struct rule **all, const struct rule_set *old, const struct rule_list *given,
		   bool replaces, struct map *changed)
{
	size_t kept = replaces ? 0 : rule_set_size(old), count = kept;

	for (size_t i = 0; i < given->count; i++) {
		uintptr_t installed =
			kept ? (uintptr_t)rule_set_find(old, given->rules[i]->name) : 0;

		if (!installed || map_get(changed, installed) ||
		    map_put(changed, installed, given->rules[i]))
			all[count++] = rule_to_keep(old, given->rules[i]);
	}
	for (size_t i = 0; i < kept; i++) {
		struct rule *change = map_get(changed, (uintptr_t)old->rules[i]);

		all[i] = change ? rule_to_keep(old, change) : old->rules[i];
	}
	return count;
}

struct rule_set *rule_set_with(const struct rule_set *old, const struct rule_list *given,
			       bool replaces, struct rule_errors *errors)
{
	struct rule **all = calloc(rule_set_size(old) + given->count + 1, sizeof(*all));
	struct rule_set *set = NULL;
	struct map changed = { 0 };

	if (all)
		set = rule_set_build(all, join(all, old, given, replaces, &changed), errors);
	else
		rule_errors_no_memory(errors);
	map_free(&changed);
	free(all);
	return set;
}

bool rule_set_has_all(const struct rule_set *set, const char *const *names, size_t count,
		      struct rule_errors *errors)
{
	for (size_t i = 0; i < count; i++) {
		if (!rule_set_find(set, names[i])) {
			rule_errors_add(errors, NULL, "no rule is called '%s'", names[i]);
			return false;
		}
	}
	return true;
}

/* Removal can fail only by emptying a table to which a remaining rule jumps. */
struct rule_set *rule_set_without(const struct rule_set *old, const char *const *names,
				  size_t count, struct rule_errors *errors)
{
	struct rule_list left = { calloc(rule_set_size(old) + 1, sizeof(*left.rules)), 0 };
	bool has_memory = left.rules;
	struct rule_set *set = NULL;
	struct map removed = { 0 };

	for (size_t i = 0; i < count && has_memory; i++) {
		struct rule *rule = rule_set_find(old, names[i]);

		has_memory = !rule || !map_put(&removed, (uintptr_t)rule, rule);
	}
	for (size_t i = 0; count && has_memory && i < rule_set_size(old); i++)
		if (!map_get(&removed, (uintptr_t)old->rules[i]))
			left.rules[left.count++] = old->rules[i];
	if (has_memory)
		set = rule_set_build(left.rules, left.count, errors);
	else
		rule_errors_no_memory(errors);
	map_free(&removed);
	free(left.rules);
	return set;
}
