/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prometheus's text format. */

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/table/formats.h"
#include "util/table/values.h"

/* Bounds are 256 ns times the powers of four, which are also bounds of our own buckets. */
#define FIRST_BOUND_NS 256
#define BOUND_COUNT 14

struct series {
	char *labels;
	double value;
};

struct exporter {
	struct rows rows;
	const struct family *family;
	const char *job_id;
	FILE *out;
	struct map by_labels; /* a collector refuses a series that comes twice */
	struct series **series;
	size_t series_count;
};

static size_t column_of(const struct table *table, const char *key)
{
	size_t i = 0;

	while (i < table->column_count &&
	       (!table->columns[i].key || strcmp(table->columns[i].key, key) != 0))
		i++;
	assert(i < table->column_count);
	return i;
}

static void write_label(const char *name, const struct value *value, FILE *out)
{
	char *text = value->kind == VALUE_UINT ? must_format("%" PRIu64, value->number) :
		     value->kind == VALUE_INT  ? must_format("%" PRId64, value->integer) :
		     value->kind == VALUE_TEXT ? must_format("%s", value->text) :
						 must_format("%s", "");

	text_make_printable(text);
	fprintf(out, "%s=\"", name);
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', out);
		putc(*at, out);
	}
	putc('"', out);
	free(text);
}

static char *labels_of(const struct exporter *exporter, const struct value *values)
{
	char *wanted = must_format("%s", exporter->family->labels), *rest = wanted, *label;
	struct value job_id = as_text(exporter->job_id);
	char *text = NULL;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	write_label("job_id", &job_id, out);
	while ((label = strsep(&rest, ",")) && *label) {
		char *key = label, *name = strsep(&key, "=");

		putc(',', out);
		write_label(name, &values[column_of(exporter->rows.table, key ? key : name)], out);
	}
	fclose(out);
	free(wanted);
	return must_exist(text);
}

static void write_histogram(const char *name, const char *labels, const struct histogram *histogram,
			    FILE *out)
{
	uint64_t bound = FIRST_BOUND_NS, below = 0;
	unsigned int bucket = 0;

	for (int i = 0; i < BOUND_COUNT; i++, bound *= 4) {
		for (; bucket < histogram_bucket(bound); bucket++)
			below += histogram->weights[bucket];
		fprintf(out, "fiscope_%s_bucket{%s,le=\"%.12g\"} %" PRIu64 "\n", name, labels,
			(double)bound / NS_PER_S, below);
	}
	fprintf(out, "fiscope_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels,
		histogram->weight);
	fprintf(out, "fiscope_%s_sum{%s} %.16g\n", name, labels,
		histogram->weighted_sum / NS_PER_S);
	fprintf(out, "fiscope_%s_count{%s} %" PRIu64 "\n", name, labels, histogram->weight);
}

static enum column_unit unit_of(const struct table *table, const struct family *family)
{
	return family->key ? table->columns[column_of(table, family->key)].unit : UNIT_COUNT;
}

static void take_row(struct rows *rows, const struct value *values)
{
	struct exporter *exporter = CONTAINER_OF(rows, struct exporter, rows);
	const struct family *family = exporter->family;
	struct value value = family->key ? values[column_of(rows->table, family->key)] : as_uint(1);
	struct series *series;
	char *labels;

	if (value.kind == VALUE_ABSENT || value.kind == VALUE_NULL)
		return;
	labels = labels_of(exporter, values);
	if (value.kind == VALUE_HISTOGRAM) {
		write_histogram(family->name, labels, value.histogram, exporter->out);
		free(labels);
		return;
	}
	series = map_intern(&exporter->by_labels, hash_bytes(labels, strlen(labels)),
			    sizeof(*series));
	if (!series->labels)
		*PUSH(exporter->series, exporter->series_count) = series;
	free(series->labels);
	series->labels = labels;
	series->value += value.kind == VALUE_REAL ? value.real :
			 value.kind == VALUE_INT  ? (double)value.integer :
						    (double)value.number;
}

static const char *type_of(const struct table *table, const struct family *family)
{
	const char *last_word = strrchr(family->name, '_');

	if (unit_of(table, family) == UNIT_HISTOGRAM)
		return "histogram";
	return last_word && !strcmp(last_word, "_total") ? "counter" : "gauge";
}

static void write_family(struct exporter *exporter, const void *source)
{
	const struct table *table = exporter->rows.table;
	const struct family *family = exporter->family;
	double scale = unit_of(table, family) == UNIT_NS ? NS_PER_S : 1;

	fprintf(exporter->out, "# HELP fiscope_%s %s\n# TYPE fiscope_%s %s\n", family->name,
		family->help, family->name, type_of(table, family));
	table->rows(&exporter->rows, source);
	for (size_t i = 0; i < exporter->series_count; i++) {
		fprintf(exporter->out, "fiscope_%s{%s} %.16g\n", family->name,
			exporter->series[i]->labels, exporter->series[i]->value / scale);
		free(exporter->series[i]->labels);
	}
	free(exporter->series);
	map_free_values(&exporter->by_labels);
	rows_free(&exporter->rows);
}

void table_print_prometheus(const struct table *table, const void *source, const char *job_id,
			    FILE *out)
{
	for (size_t i = 0; i < table->family_count; i++)
		write_family(&(struct exporter){ .rows = { .table = table, .take = take_row },
						 .family = &table->families[i],
						 .job_id = job_id,
						 .out = out },
			     source);
}
