/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Flow rules, and what they cost. */

#include <stdlib.h>
#include <string.h>

#include "util/views/tables.h"

#define MOST_ROWS 50

static const struct column rule_columns[] = {
	COLUMN("name", "rule", UNIT_TEXT),
	COLUMN("backend", "back end", UNIT_TEXT),
	COLUMN("status", "status", UNIT_TEXT),
	COLUMN("install_ns", "install", UNIT_NS),
	COLUMN("hits", "hits", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES),
	COLUMN("unhonoured", "unhonoured", UNIT_COUNT, .dash = true),
	COLUMN("refusals", NULL, UNIT_COUNT),
	COLUMN("text", NULL, UNIT_TEXT),
	COLUMN("refusal", NULL, UNIT_TEXT),
};

static int compare_hits(const void *a, const void *b)
{
	const struct reported_rule *first = *(void *const *)a, *second = *(void *const *)b;

	return first->hits != second->hits ? compare_u64(second->hits, first->hits) :
					     strcmp(first->name, second->name);
}

static void add_rules(struct rows *rows, const void *report)
{
	const struct rules *rules = job_of(report)->rules;
	size_t count = rules->count;
	void **busiest = rows->for_people && count > MOST_ROWS ?
				 map_sorted(&rules->by_name, &count, compare_hits) :
				 NULL;

	for (size_t i = 0; i < (busiest ? MOST_ROWS : count); i++) {
		const struct reported_rule *rule = busiest ? busiest[i] : rules->list[i];

		ROW(rows, as_text(rule->name), as_text(rule->backend), as_text(rule_status(rule)),
		    as_uint(rule->install_ns), as_uint(rule->hits), as_uint(rule->bytes),
		    as_uint(rule->unhonoured), as_uint(rule->refusals), as_text(rule->text),
		    as_text(rule->refusal));
	}
	if (busiest)
		rows_note(rows, "and %s more with no more hits; --json has them all",
			  words_of_count(count - MOST_ROWS).text);
	free(busiest);
	if (rules->latency.samples)
		rows_note(rows, "install latency over %s: p50 %s, p99 %s, max %s",
			  words_of_count(rules->latency.samples).text,
			  words_of_ns(histogram_quantile(&rules->latency, 0.5)).text,
			  words_of_ns(histogram_quantile(&rules->latency, 0.99)).text,
			  words_of_ns(rules->latency.max).text);
}

static const struct family rule_families[] = {
	{ "rule_install_seconds", "install_ns", "rule=name,backend,status",
	  "The slowest install of a flow rule." },
	{ "rule_hits_total", "hits", "rule=name", "Hits on a flow rule." },
	{ "rule_bytes_total", "bytes", "rule=name", "Bytes of those hits." },
};

const struct table rules_table = {
	.name = "rules",
	.title = "Flow rules",
	COLUMNS(rule_columns),
	.rows = add_rules,
	FAMILIES(rule_families),
};

static const struct column total_columns[] = {
	COLUMN("traffic_altered", NULL, UNIT_TEXT),
	COLUMN("rule_install_ns", NULL, UNIT_HISTOGRAM),
};

static void add_totals(struct rows *rows, const void *report)
{
	const struct rules *rules = job_of(report)->rules;
	bool altered = false;

	for (size_t i = 0; i < rules->count; i++)
		altered |= rules->list[i]->altered;
	ROW(rows, as_bool(altered), as_histogram(&rules->latency));
}

static const struct family total_families[] = {
	{ "traffic_altered", "traffic_altered", "", "1 if flow rules altered the traffic." },
};

const struct table rule_totals_table = {
	COLUMNS(total_columns),
	.rows = add_totals,
	.layout = LAYOUT_MEMBERS,
	FAMILIES(total_families),
};
