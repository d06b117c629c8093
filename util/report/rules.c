/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/rules.h"

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/table.h"

#define MOST_NAMED 8
#define MOST_ROWS 50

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

/* A process's latest block for a rule says whether it still holds the rule. */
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
	struct rules *rules = job->rules = job->rules ? job->rules : must_calloc(1, sizeof(*rules));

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
		/* A process that finds a rule already on its node takes no time over it. */
		if (block->elapsed_ns)
			add_latency(&rules->latency, block->elapsed_ns);
		merge_install(rule, block, process);
	}
}

const char *rule_status(const struct reported_rule *rule)
{
	return !rule->text ? "refused" : rule->holders ? "installed" : "removed";
}

const char *rules_warning(const struct job *job)
{
	return job->rules ? job->rules->warning : NULL;
}

static bool never_matched(const struct reported_rule *rule)
{
	return rule->text && !rule->hits;
}

static bool fell_short(const struct reported_rule *rule)
{
	return rule->unhonoured;
}

static bool has_altered(const struct reported_rule *rule)
{
	return rule->altered;
}

/* "a, b and 3 more", for the caller to free; NULL if no rule passes the test. */
static char *names_of(const struct rules *rules, bool (*test)(const struct reported_rule *rule))
{
	size_t count = 0;
	char *names = NULL, *longer;

	for (size_t i = 0; i < rules->count; i++) {
		if (!test(rules->list[i]) || ++count > MOST_NAMED)
			continue;
		longer = must_format("%s%s%s", names ? names : "", names ? ", " : "",
				     rules->list[i]->name);
		free(names);
		names = longer;
	}
	if (count <= MOST_NAMED)
		return names;
	longer = must_format("%s and %s more", names, words_of_count(count - MOST_NAMED).text);
	free(names);
	return longer;
}

static void add_finding(struct job *job, const char *id, bool (*test)(const struct reported_rule *),
			const char *lead, const char *advice)
{
	char *names = names_of(job->rules, test);

	if (names)
		job_add_finding(job, id, "%s: %s. %s", lead, names, advice);
	free(names);
}

static void finish(struct job *job)
{
	struct rules *rules = job->rules;
	char *names = names_of(rules, has_altered);
	size_t refused = 0;

	if (names)
		rules->warning = must_format(
			"Traffic was altered by flow rules (%s): these figures are not the job's own.",
			names);
	free(names);
	add_finding(job, "rule-never-matched", never_matched, "Flow rules that never matched",
		    "Compare their terms with the job's operations, and look for an earlier rule "
		    "that ends the search.");
	add_finding(job, "rule-unhonoured", fell_short,
		    "Flow rules with an action that could not always be honoured",
		    "Such operations went on without it; fiscope-steer(7) lists the cases.");
	for (size_t i = 0; i < rules->count; i++)
		if (rules->list[i]->refusal && refused++ < MOST_NAMED)
			job_add_finding(job, "rule-refused", "A flow rule was refused: %s",
					rules->list[i]->refusal);
	if (rules->omitted)
		job_add_finding(
			job, "rules-omitted",
			"%s installs of flow rules found no room in the records, so their hits "
			"are missing. Raise FI_PERF_LIMIT.",
			words_of_count(rules->omitted).text);
}

static void add_row(struct table *table, const struct reported_rule *rule)
{
	table_text(table, rule->name);
	table_text(table, rule->backend);
	table_text(table, rule_status(rule));
	table_text(table, words_of_ns(rule->install_ns).text);
	table_text(table, words_of_count(rule->hits).text);
	table_text(table, words_of_bytes(rule->bytes).text);
	table_text(table, rule->unhonoured ? words_of_count(rule->unhonoured).text : "-");
}

static int compare_hits(const void *a, const void *b)
{
	const struct reported_rule *first = *(void *const *)a, *second = *(void *const *)b;

	return first->hits != second->hits ? compare_u64(second->hits, first->hits) :
					     strcmp(first->name, second->name);
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table =
		TABLE("<rule", "<back end", "<status", "install", "hits", "bytes", "unhonoured");
	const struct rules *rules = job->rules;
	size_t count = rules->count;
	void **busiest =
		count > MOST_ROWS ? map_sorted(&rules->by_name, &count, compare_hits) : NULL;

	for (size_t i = 0; i < min_u64(count, MOST_ROWS); i++)
		add_row(&table, busiest ? busiest[i] : rules->list[i]);
	table_print(&table, "Flow rules", out);
	if (busiest)
		fprintf(out, "  and %s more with no more hits; --json has them all\n",
			words_of_count(count - MOST_ROWS).text);
	free(busiest);
	if (rules->latency.samples)
		fprintf(out, "  install latency over %s: p50 %s, p99 %s, max %s\n",
			words_of_count(rules->latency.samples).text,
			words_of_ns(histogram_quantile(&rules->latency, 0.5)).text,
			words_of_ns(histogram_quantile(&rules->latency, 0.99)).text,
			words_of_ns(rules->latency.max).text);
}

static void print_latency(const struct histogram *latency, struct json *json)
{
	json_open_object(json, "rule_install_ns");
	json_uint(json, "samples", latency->samples);
	json_uint(json, "mean", histogram_mean(latency));
	json_uint(json, "p50", histogram_quantile(latency, 0.5));
	json_uint(json, "p90", histogram_quantile(latency, 0.9));
	json_uint(json, "p99", histogram_quantile(latency, 0.99));
	json_uint(json, "p999", histogram_quantile(latency, 0.999));
	json_uint(json, "max", latency->max);
	json_close_object(json);
}

static void print_json(const struct job *job, struct json *json)
{
	json_bool(json, "traffic_altered", rules_warning(job));
	json_open_array(json, "rules");
	for (size_t i = 0; i < job->rules->count; i++) {
		const struct reported_rule *rule = job->rules->list[i];

		json_open_object(json, NULL);
		json_string(json, "name", rule->name);
		json_string(json, "backend", rule->backend);
		json_string(json, "status", rule_status(rule));
		json_uint(json, "install_ns", rule->install_ns);
		json_uint(json, "hits", rule->hits);
		json_uint(json, "bytes", rule->bytes);
		json_uint(json, "unhonoured", rule->unhonoured);
		json_uint(json, "refusals", rule->refusals);
		json_string(json, "text", rule->text);
		json_string(json, "refusal", rule->refusal);
		json_close_object(json);
	}
	json_close_array(json);
	print_latency(&job->rules->latency, json);
}

static void free_rules(struct job *job)
{
	struct rules *rules = job->rules;

	if (!rules)
		return;
	for (size_t i = 0; i < rules->count; i++) {
		free(rules->list[i]->name);
		free(rules->list[i]->text);
		free(rules->list[i]->refusal);
	}
	free(rules->list);
	free(rules->warning);
	map_free_values(&rules->by_name);
	free(rules);
}

const struct section rules_section = {
	.merge = merge, .finish = finish, .text = print_text, .json = print_json, .free = free_rules
};
