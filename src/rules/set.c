/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/set.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

#define MAX_DOMAINS 256
#define TABLES_SUGGESTED 1000

/*
 * A table's level is its index in topological order. During the sort, these values mark a table as
 * unvisited, or as on the stack.
 */
#define LEVEL_UNSEEN UINT32_MAX
#define LEVEL_OPEN (UINT32_MAX - 1)

struct builder {
	struct rule_set *set;
	struct rule_errors *errors;
	bool failed;
};

#define REFUSE(builder, rule, ...) \
	((builder)->failed = true, rule_errors_add((builder)->errors, rule, __VA_ARGS__))

static bool have(struct builder *builder, void *memory)
{
	if (!memory)
		REFUSE(builder, NULL, "out of memory");
	return memory;
}

/* Arrays of pointers double in size whenever their count is a power of two. */
static bool append(struct builder *builder, void *array, size_t *count, void *item)
{
	void **items = *(void ***)array;

	if (!(*count & (*count - 1))) {
		items = realloc(items, max_u64(1, *count * 2) * sizeof(*items));
		if (!items)
			return have(builder, NULL);
		*(void ***)array = items;
	}
	items[(*count)++] = item;
	return true;
}

static uint64_t hash_name(const char *name)
{
	return hash_u64(hash_bytes(name, strlen(name)));
}

static struct rule **name_slot(const struct rule_set *set, const char *name)
{
	for (size_t i = hash_name(name);; i++) {
		struct rule **slot = &set->by_name[i & set->by_name_mask];

		if (!*slot || !strcmp((*slot)->name, name))
			return slot;
	}
}

struct rule *rule_set_find(const struct rule_set *set, const char *name)
{
	return set ? *name_slot(set, name) : NULL;
}

struct rule_table *rule_domain_table(const struct rule_domain *domain, const char *name)
{
	struct rule_table *table = map_get(&domain->tables_by_name, hash_name(name));

	while (table && strcmp(table->name, name) != 0)
		table = table->same_hash;
	return table;
}

static struct rule_table *table_for(struct builder *builder, struct rule_domain *domain,
				    const char *name)
{
	struct rule_table *table = rule_domain_table(domain, name);

	if (table)
		return table;
	table = calloc(1, sizeof(*table));
	if (!have(builder, table) ||
	    !append(builder, &domain->tables, &domain->table_count, table)) {
		free(table);
		return NULL;
	}
	table->name = name;
	table->level = LEVEL_UNSEEN;
	table->same_hash = map_get(&domain->tables_by_name, hash_name(name));
	if (map_put(&domain->tables_by_name, hash_name(name), table))
		have(builder, NULL);
	return table;
}

static bool same_domain(const struct rule_place *a, const struct rule_place *b)
{
	if (!a || !b)
		return a == b;
	return !strcmp(a->device, b->device) && a->direction == b->direction &&
	       a->backend == b->backend && a->port == b->port && a->fdb == b->fdb;
}

static struct rule_domain *domain_for(struct builder *builder, const struct rule *rule)
{
	struct rule_set *set = builder->set;
	struct rule_domain *domain;

	for (size_t i = 0; i < set->domain_count; i++)
		if (same_domain(set->domains[i]->place, rule->place))
			return set->domains[i];
	if (set->domain_count == MAX_DOMAINS) {
		REFUSE(builder, rule,
		       "this is over the limit of %d devices and directions; use fewer",
		       MAX_DOMAINS);
		return NULL;
	}
	if (!append(builder, &set->domains, &set->domain_count, NULL))
		return NULL;
	domain = calloc(1, sizeof(*domain));
	if (!have(builder, domain)) {
		set->domain_count--;
		return NULL;
	}
	set->domains[set->domain_count - 1] = domain;
	domain->place = rule->place;
	if (!rule->place)
		set->ops = domain;
	return table_for(builder, domain, RULE_ROOT_TABLE) ? domain : NULL;
}

static bool add_rule(struct builder *builder, struct rule *rule)
{
	struct rule_set *set = builder->set;
	struct rule **slot = name_slot(set, rule->name);
	struct rule_domain *domain = domain_for(builder, rule);
	struct rule_table *table = domain ? table_for(builder, domain, rule->table) : NULL;

	set->rules[set->rule_count++] = rule_hold(rule);
	set->packet_rule_count += !!rule->place;
	for (size_t i = 0; i < rule->term_count; i++)
		set->fields |= 1ULL << rule->terms[i].field;
	if (!*slot)
		*slot = rule;
	else if (!REFUSE(builder, rule, "line %u has a rule of this name too; rename one",
			 (*slot)->line))
		return false;
	return table && append(builder, &table->rules, &table->rule_count, rule);
}

struct ranked {
	uint64_t rank;
	struct rule *rule;
};

static int compare_ranks(const void *a, const void *b)
{
	uint64_t first = ((const struct ranked *)a)->rank,
		 second = ((const struct ranked *)b)->rank;

	return (first > second) - (first < second);
}

static void sort_rules(struct builder *builder, struct rule_table *table)
{
	struct ranked *ranked;
	size_t sorted = 1;

	while (sorted < table->rule_count &&
	       table->rules[sorted - 1]->prio <= table->rules[sorted]->prio)
		sorted++;
	if (sorted >= table->rule_count)
		return;
	ranked = malloc(table->rule_count * sizeof(*ranked));
	if (!have(builder, ranked))
		return;
	for (size_t i = 0; i < table->rule_count; i++)
		ranked[i] = (struct ranked){ (uint64_t)table->rules[i]->prio << 32 | i,
					     table->rules[i] };
	qsort(ranked, table->rule_count, sizeof(*ranked), compare_ranks);
	for (size_t i = 0; i < table->rule_count; i++)
		table->rules[i] = ranked[i].rule;
	free(ranked);
}

/* This is a cursor over the jumps that a table's rules make. */
struct visit {
	struct rule_table *table;
	size_t rule;
	size_t action;
	size_t dest;
};

/* Returns the name of the next table that is jumped to, or NULL after the last. */
static const char *next_jump(struct visit *visit)
{
	for (; visit->rule < visit->table->rule_count; visit->rule++, visit->action = 0) {
		const struct rule *rule = visit->table->rules[visit->rule];

		for (; visit->action < rule->action_count; visit->action++, visit->dest = 0) {
			const struct rule_action *action = &rule->actions[visit->action];

			if (action->kind == ACTION_SAMPLE)
				action = action->sampled;
			if (action->kind == ACTION_GOTO && !visit->dest++)
				return action->table;
			if (action->kind != ACTION_TO && action->kind != ACTION_MIRROR)
				continue;
			while (visit->dest < action->dest_count)
				if (action->dests[visit->dest++].kind == DEST_TABLE)
					return action->dests[visit->dest - 1].name;
		}
	}
	return NULL;
}

static void refuse_missing(struct builder *builder, const struct rule_domain *domain,
			   const struct rule *rule, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 1; i < min_u64(domain->table_count, TABLES_SUGGESTED); i++)
		suggestion_offer(&suggestion, domain->tables[i]->name);
	if (suggestion.best)
		REFUSE(builder, rule, "table '%s' has no rule; did you mean '%s'?", name,
		       suggestion.best);
	else
		REFUSE(builder, rule, "table '%s' has no rule; add one with 'table %s'", name,
		       name);
}

/* This depth-first search has its own stack, since a chain of tables may be very long. */
static void level_from(struct builder *builder, const struct rule_domain *domain,
		       struct visit *stack, uint32_t *next_level)
{
	stack->table->level = LEVEL_OPEN;
	for (size_t depth = 1; depth && builder->errors->count < RULE_ERRORS_MAX;) {
		struct visit *visit = &stack[depth - 1];
		const char *name = next_jump(visit);
		struct rule_table *target = name ? rule_domain_table(domain, name) : NULL;

		if (target)
			target->is_entered = true;
		if (!name) {
			visit->table->level = --*next_level;
			depth--;
		} else if (!target) {
			refuse_missing(builder, domain, visit->table->rules[visit->rule], name);
		} else if (target->level == LEVEL_OPEN || target == domain->tables[0]) {
			REFUSE(builder, visit->table->rules[visit->rule],
			       "going from table '%s' to '%s' makes a loop; end with 'miss' instead",
			       visit->table->name, name);
		} else if (target->level == LEVEL_UNSEEN) {
			target->level = LEVEL_OPEN;
			stack[depth++] = (struct visit){ .table = target };
		}
	}
}

static void sort_tables(struct builder *builder, struct rule_domain *domain)
{
	struct visit *stack = calloc(domain->table_count + 1, sizeof(*stack));
	uint32_t next_level = (uint32_t)domain->table_count;

	if (!have(builder, stack))
		return;
	/*
	 * Levels are assigned from the highest down, so the root table is visited last, to get
	 * level 0.
	 */
	for (size_t i = 1; i <= domain->table_count; i++) {
		*stack = (struct visit){ .table = domain->tables[i % domain->table_count] };
		if (stack->table->level == LEVEL_UNSEEN)
			level_from(builder, domain, stack, &next_level);
	}
	if (!builder->failed) {
		for (size_t i = 0; i < domain->table_count; i++)
			stack[domain->tables[i]->level].table = domain->tables[i];
		for (size_t i = 0; i < domain->table_count; i++)
			domain->tables[i] = stack[i].table;
	}
	free(stack);
}

static void finish_domain(struct builder *builder, struct rule_domain *domain)
{
	for (size_t i = 0; i < domain->table_count && !builder->failed; i++)
		sort_rules(builder, domain->tables[i]);
	if (!builder->failed)
		sort_tables(builder, domain);
}

static void fill(struct builder *builder, struct rule *const *rules, size_t count)
{
	struct rule_set *set = builder->set;

	while (set->by_name_mask < count * 2)
		set->by_name_mask = set->by_name_mask * 2 + 1;
	set->by_name = calloc(set->by_name_mask + 1, sizeof(*set->by_name));
	set->rules = calloc(count + 1, sizeof(*set->rules));
	if (!have(builder, set->by_name) || !have(builder, set->rules))
		return;
	for (size_t i = 0; i < count; i++)
		if (!add_rule(builder, rules[i]))
			return;
	for (size_t i = 0; i < set->domain_count; i++)
		finish_domain(builder, set->domains[i]);
}

struct rule_set *rule_set_build(struct rule *const *rules, size_t count, struct rule_errors *errors)
{
	struct builder builder = { calloc(1, sizeof(struct rule_set)), errors, false };

	if (count > RULE_SET_MAX)
		REFUSE(&builder, rules[RULE_SET_MAX],
		       "this is over the limit of %d rules; remove some", RULE_SET_MAX);
	else if (have(&builder, builder.set))
		fill(&builder, rules, count);
	if (!builder.failed)
		return builder.set;
	rule_set_free(builder.set);
	return NULL;
}

static void free_domain(struct rule_domain *domain)
{
	for (size_t i = 0; i < domain->table_count; i++) {
		free(domain->tables[i]->rules);
		free(domain->tables[i]);
	}
	free(domain->tables);
	map_free(&domain->tables_by_name);
	free(domain);
}

void rule_set_free(struct rule_set *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->domain_count; i++)
		free_domain(set->domains[i]);
	for (size_t i = 0; i < set->rule_count; i++)
		rule_release(set->rules[i]);
	free(set->domains);
	free(set->rules);
	free(set->by_name);
	free(set);
}
