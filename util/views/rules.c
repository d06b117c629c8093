/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the flow rules, and what they cost. */

#include "util/views/tables.h"

#define MAX_ROWS 50

#define RULE_COLUMNS(COLUMN)                                                         \
	COLUMN(name, "rule", UNIT_TEXT | KEY, row->name)                             \
	COLUMN(backend, "back end", UNIT_TEXT, row->backend)                         \
	COLUMN(status, "status", UNIT_TEXT, rule_status(row))                        \
	COLUMN(install_ns, "install", UNIT_NS, row->install_ns)                      \
	COLUMN(hits, "hits", UNIT_COUNT | TOTAL, row->hits)                          \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL, row->bytes)                       \
	COLUMN(unhonoured, "unhonoured", UNIT_COUNT | TOTAL | DASH, row->unhonoured) \
	COLUMN(refusals, NULL, UNIT_COUNT | TOTAL, row->refusals)                    \
	COLUMN(text, NULL, UNIT_TEXT, row->text)                                     \
	COLUMN(refusal, NULL, UNIT_TEXT, row->refusal)
DEFINE_COLUMNS(rule_columns, struct reported_rule, RULE_COLUMNS);

static void add_rules(struct rows *rows, const void *report)
{
	const struct rules *rules = job_of(report)->rules;

	for (size_t i = 0; i < rules->count; i++)
		rows_add(rows, rules->list[i]);
	if (rules->latency.samples)
		rows_note(rows, "install latency over %s: p50 %s, p99 %s, max %s",
			  format_count(rules->latency.samples).text,
			  format_ns(histogram_quantile(&rules->latency, 0.5)).text,
			  format_ns(histogram_quantile(&rules->latency, 0.99)).text,
			  format_ns(rules->latency.max).text);
}

const struct table rules_table = {
	.name = "rules",
	.title = "Flow rules",
	.columns = &rule_columns,
	.rows = add_rules,
	.most_rows = MAX_ROWS,
	.order = "hits",
	.metrics = METRICS(
		METRIC("rule_install_seconds", "install_ns", "The slowest install of a flow rule.",
		       PICK("name=rule", "backend", "status")),
		METRIC("rule_hits_total", "hits", "Hits on a flow rule.", PICK("name=rule")),
		METRIC("rule_bytes_total", "bytes", "Bytes of those hits.", PICK("name=rule"))),
};

static bool have_altered_traffic(const struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		if (rules->list[i]->altered)
			return true;
	return false;
}

#define TOTAL_COLUMNS(COLUMN)                                               \
	COLUMN(traffic_altered, NULL, UNIT_BOOL, have_altered_traffic(row)) \
	COLUMN(rule_install_ns, NULL, UNIT_HISTOGRAM, &row->latency)
DEFINE_COLUMNS(total_columns, struct rules, TOTAL_COLUMNS);

static void add_totals(struct rows *rows, const void *report)
{
	rows_add(rows, job_of(report)->rules);
}

const struct table rule_totals_table = {
	.columns = &total_columns,
	.rows = add_totals,
	.layout = LAYOUT_MEMBERS,
	.metrics = METRICS(METRIC("traffic_altered", "traffic_altered",
				  "1 if flow rules altered the traffic.")),
};
