/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rule parser, for libFuzzer. A rule's text, as it is kept, must parse again. */

#include <stdlib.h>
#include <string.h>

#include "src/base/heap.h"
#include "src/rules/index.h"
#include "src/rules/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

static void walk_tables(const struct rule_domain *domain)
{
	struct rule_facts facts = { .known = UINT32_MAX,
				    .provider = "tcp;ofi_rxm",
				    .domain = "lo" };
	struct rule_places found = { 0 };

	facts.values[FIELD_OP] = FISCOPE_OP_TSEND;
	for (size_t i = 0; domain && i < domain->table_count; i++) {
		const struct rule_table *table = domain->tables[i];
		struct rule_index *index = rule_index_build(table->rules, table->rule_count);

		rule_index_find(index, &facts, &found);
		for (size_t match = 0; match < found.count; match++)
			rule_admits(table->rules[found.list[match]], &facts, 1);
		rule_index_free(index);
	}
	heap_free(found.list);
}

static void parse_again(const struct rule *rule)
{
	struct rule_errors errors = { 0 };
	struct rule_list list;

	if (!rule_list_parse(&list, rule->text, strlen(rule->text), &errors) || list.count != 1 ||
	    list.rules[0]->action_count != rule->action_count ||
	    list.rules[0]->term_count != rule->term_count)
		abort();
	rule_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	struct rule_errors errors = { 0 };
	struct rule_set *set = rule_set_parse((const char *)bytes, len, &errors);
	char *terms = strndup((const char *)bytes, len);

	if (!set == !errors.count)
		abort();
	for (size_t i = 0; set && i < set->rule_count; i++)
		parse_again(set->rules[i]);
	walk_tables(set ? set->ops : NULL);
	rule_set_free(set);
	errors.count = 0;
	rule_release(rule_filter_parse(terms, &errors));
	free(terms);
	return 0;
}
