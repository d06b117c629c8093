/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file prints tables in Prometheus's text format. */

#include <inttypes.h>
#include <stdlib.h>

#include "util/command/memory.h"
#include "util/table/formats.h"

/* Bounds are 256 ns times the powers of four, which are also bounds of our own buckets. */
#define FIRST_BOUND_NS 256
#define BOUND_COUNT 14

struct series {
	char *labels;
	double value;
};

struct exporter {
	struct rows rows; /* rows.columns holds the metric's labels. */
	const struct exported_metric *metric;
	struct column column;
	const char *job_id;
	FILE *out;
	struct map by_labels; /* A collector rejects a series that occurs twice. */
	struct series **series;
	size_t series_count;
};

/* Frees the value. */
static void write_label(const char *name, struct value value, FILE *out)
{
	char *text = value_text(&value);

	fprintf(out, "%s=", name);
	write_quoted(out, text);
	free(text);
	value_free(&value);
}

static char *labels_of(const struct exporter *exporter, const void *row)
{
	char *text = NULL;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	write_label("job_id", as_text(exporter->job_id), out);
	EACH_COLUMN (column, &exporter->rows) {
		putc(',', out);
		write_label(column->name, rows_value(&exporter->rows, row, column), out);
	}
	fclose(out);
	return must_exist(text);
}

static void write_histogram(const char *name, const char *labels, const struct value *value,
			    FILE *out)
{
	struct histogram histogram;
	uint64_t bound = FIRST_BOUND_NS, below = 0;
	unsigned int bucket = 0;

	value_histogram(value, &histogram);
	if (!histogram.samples)
		return;
	for (int i = 0; i < BOUND_COUNT; i++, bound *= 4) {
		for (; bucket < histogram_bucket(bound); bucket++)
			below += histogram.weights[bucket];
		fprintf(out, "fiscope_%s_bucket{%s,le=\"%.12g\"} %" PRIu64 "\n", name, labels,
			(double)bound / NS_PER_S, below);
	}
	fprintf(out, "fiscope_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels,
		histogram.weight);
	fprintf(out, "fiscope_%s_sum{%s} %.16g\n", name, labels, histogram.weighted_sum / NS_PER_S);
	fprintf(out, "fiscope_%s_count{%s} %" PRIu64 "\n", name, labels, histogram.weight);
}

static void add_to_series(struct exporter *exporter, const char *labels, double value)
{
	struct series *series =
		map_intern(&exporter->by_labels, hash_text(labels), sizeof(*series));

	if (!series->labels) {
		*PUSH(exporter->series, exporter->series_count) = series;
		series->labels = must_format("%s", labels);
	}
	series->value += value;
}

static void take_row(struct rows *rows, const void *row)
{
	struct exporter *exporter = CONTAINER_OF(rows, struct exporter, rows);
	const struct exported_metric *metric = exporter->metric;
	struct value value;
	char *labels;

	if (metric->includes && !metric->includes(row))
		return;
	value = metric->column ? rows_value(rows, row, &exporter->column) : as_uint(1);
	labels = labels_of(exporter, row);
	if (value.kind == VALUE_HISTOGRAM)
		write_histogram(metric->name, labels, &value, exporter->out);
	else if (value_is_known(&value))
		add_to_series(exporter, labels, value_number(&value));
	free(labels);
	value_free(&value);
}

static void choose_labels(struct rows *rows, const char *const *labels)
{
	const struct columns *all = rows->table->columns;

	for (size_t i = 0; i < all->count && !labels; i++)
		if (all->list[i].flags & KEY)
			*PUSH(rows->columns, rows->column_count) =
				column_pick(rows->table, all->list[i].name);
	for (; labels && *labels; labels++) {
		struct column *column = PUSH(rows->columns, rows->column_count);

		*column = column_pick(rows->table, *labels);
		column->name = strchr(*labels, '=') ? column->heading : column->name;
	}
}

static size_t length_without(const char *name, const char *suffix)
{
	size_t len = strlen(name), stem = elapsed(strlen(suffix), len);

	return strcmp(name + stem, suffix) == 0 ? stem : len;
}

static void write_metric(struct exporter exporter, const struct exported_metric *metric)
{
	bool is_counter = metric->name[length_without(metric->name, "_total")];

	exporter.metric = metric;
	if (metric->column)
		exporter.column = column_pick(exporter.rows.table, metric->column);
	choose_labels(&exporter.rows, metric->labels);
	fprintf(exporter.out, "# HELP fiscope_%s %s\n# TYPE fiscope_%s %s\n", metric->name,
		metric->help, metric->name,
		exporter.column.unit == UNIT_HISTOGRAM ? "histogram" :
		is_counter			       ? "counter" :
							 "gauge");
	rows_visit(&exporter.rows, take_row);
	for (size_t i = 0; i < exporter.series_count; i++) {
		fprintf(exporter.out, "fiscope_%s{%s} %.16g\n", metric->name,
			exporter.series[i]->labels,
			exporter.series[i]->value /
				(exporter.column.unit == UNIT_NS ? (double)NS_PER_S : 1));
		free(exporter.series[i]->labels);
	}
	free(exporter.series);
	map_free_values(&exporter.by_labels);
	rows_close(&exporter.rows);
}

/* The name follows Prometheus's conventions, so sent_ns of table t is t_sent_seconds_total. */
static void write_default_metric(struct exporter exporter, const struct column *column)
{
	static const struct {
		const char *ours;
		const char *theirs;
	} suffixes[] = { { "_count", "" },
			 { "_bytes", "_bytes" },
			 { "_ns", "_seconds" },
			 { "_share", "_ratio" } };
	size_t unit = column->unit - UNIT_COUNT;
	char *stem = must_format("%s_%s", exporter.rows.table->name, column->name);
	char *name = must_format("%.*s%s%s", (int)length_without(stem, suffixes[unit].ours), stem,
				 suffixes[unit].theirs, column->flags & TOTAL ? "_total" : "");
	char *help = must_format("The column '%s' of the table %s.", column->heading,
				 exporter.rows.table->name);

	write_metric(exporter, &(struct exported_metric)METRIC(name, column->name, help));
	free(stem);
	free(name);
	free(help);
}

void table_print_prometheus(const struct table *table, const void *source, const char *job_id,
			    FILE *out)
{
	struct exporter exporter = { .rows = { .table = table, .source = source },
				     .job_id = job_id,
				     .out = out };

	for (const struct exported_metric *metric = table->metrics; metric && metric->name;
	     metric++)
		write_metric(exporter, metric);
	for (size_t i = 0; i < table->columns->count && !table->metrics; i++)
		if (table->columns->list[i].heading && is_quantity(&table->columns->list[i]))
			write_default_metric(exporter, &table->columns->list[i]);
}
