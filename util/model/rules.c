/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/rules.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

static void set_text(char **to, const char *text)
{
	free(*to);
	*to = must_format("%s", text);
}

static void add_latency(struct histogram *latency, uint64_t ns)
{
	latency->samples++;
	latency->weight++;
	latency->weighted_sum += (double)ns;
	latency->weights[histogram_bucket(ns)]++;
	latency->max = max_u64(latency->max, ns);
}

/* A process's latest record_rule for a rule says whether the rule is still installed there. */
static void merge_install(struct reported_rule *rule, const struct record_rule *block,
			  size_t process)
{
	bool holds = block->outcome != FISCOPE_RULE_REMOVED;

	set_text(&rule->text, record_rule_text(block));
	rule->holders += holds - (rule->last_holder == process + 1);
	rule->last_holder = holds ? process + 1 : 0;
	rule->hits += block->hits;
	rule->bytes += block->bytes;
	rule->unhonoured += block->unhonoured;
	rule->altered |= block->alters && block->hits;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct rules *rules = job->rules;

	rules->omitted += record->header->rules_omitted;
	RECORD_EACH (record_rule, block, record->header, BLOCK_RULE) {
		struct reported_rule *rule = map_intern(
			&rules->by_name, hash_bytes(block->strings, strlen(block->strings)),
			sizeof(*rule));
		bool refused = block->outcome == FISCOPE_RULE_REFUSED;

		if (!rule->name) {
			set_text(&rule->name, block->strings);
			*PUSH(rules->list, rules->count) = rule;
		}
		if (refused) {
			set_text(&rule->refusal, record_rule_text(block));
			rule->refusals++;
		}
		if (refused && rule->text)
			continue;
		TEXT_COPY(rule->backend, block->backend);
		rule->install_ns = max_u64(rule->text ? rule->install_ns : 0, block->elapsed_ns);
		if (refused)
			continue;
		/* A packet rule that another process of the node had installed has no install time here. */
		if (block->elapsed_ns)
			add_latency(&rules->latency, block->elapsed_ns);
		merge_install(rule, block, process);
		job->processes[process].has_altering_rule |= block->alters && block->hits;
	}
}

const char *rule_status(const struct reported_rule *rule)
{
	return !rule->text ? "refused" : rule->holders ? "installed" : "removed";
}

static void free_rules(struct job *job)
{
	struct rules *rules = job->rules;

	for (size_t i = 0; i < rules->count; i++) {
		free(rules->list[i]->name);
		free(rules->list[i]->text);
		free(rules->list[i]->refusal);
	}
	free(rules->list);
	map_free_values(&rules->by_name);
}

const struct part rules_part = {
	.size = sizeof(struct rules),
	.merge = merge,
	.free = free_rules,
};
