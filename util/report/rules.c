/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Flow rules, by name, over all processes. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/table.h"

struct rule {
	char name[256];
	char backend[12];
	enum fiscope_rule_outcome outcome; /* the latest */
	uint64_t install_ns; /* the slowest */
	uint64_t hits;
	uint64_t bytes;
};

struct rules {
	struct map by_name;
	struct rule **list;
	size_t count;
};

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct rules *rules = job->rules = job->rules ? job->rules : must_calloc(1, sizeof(*rules));

	RECORD_EACH (record_rule, block, record->header, BLOCK_RULE) {
		struct rule *rule = map_intern(&rules->by_name,
					       hash_bytes(block->strings, strlen(block->strings)),
					       sizeof(*rule));

		if (!*rule->name)
			*PUSH(rules->list, rules->count) = rule;
		TEXT_COPY(rule->name, block->strings);
		TEXT_COPY(rule->backend, block->backend);
		rule->outcome = block->outcome;
		rule->install_ns = max_u64(rule->install_ns, block->elapsed_ns);
		rule->hits += block->hits;
		rule->bytes += block->bytes;
	}
}

static const char *status_of(const struct rule *rule)
{
	if (rule->outcome == FISCOPE_RULE_REFUSED)
		return "refused";
	return rule->outcome == FISCOPE_RULE_REMOVED ? "removed" : "installed";
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("<rule", "<back end", "<status", "install", "hits", "bytes");

	for (size_t i = 0; i < job->rules->count; i++) {
		const struct rule *rule = job->rules->list[i];

		table_text(&table, rule->name);
		table_text(&table, rule->backend);
		table_text(&table, status_of(rule));
		table_text(&table, words_of_ns(rule->install_ns).text);
		table_text(&table, words_of_count(rule->hits).text);
		table_text(&table, words_of_bytes(rule->bytes).text);
	}
	table_print(&table, "Flow rules", out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "rules");
	for (size_t i = 0; i < job->rules->count; i++) {
		const struct rule *rule = job->rules->list[i];

		json_open_object(json, NULL);
		json_string(json, "name", rule->name);
		json_string(json, "backend", rule->backend);
		json_string(json, "status", status_of(rule));
		json_uint(json, "install_ns", rule->install_ns);
		json_uint(json, "hits", rule->hits);
		json_uint(json, "bytes", rule->bytes);
		json_close_object(json);
	}
	json_close_array(json);
}

static void free_rules(struct job *job)
{
	if (!job->rules)
		return;
	free(job->rules->list);
	map_free_values(&job->rules->by_name);
	free(job->rules);
}

const struct section rules_section = { merge, NULL, print_text, print_json, free_rules };
