/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RFC 4180, with plain line feeds. Numbers are in their base unit, and what is unknown is empty. */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/table/formats.h"
#include "util/table/values.h"

#define TIME_SUFFIX "_ns"

struct writer {
	struct rows rows;
	FILE *out;
	size_t fields; /* on this line so far */
};

static FILE *next_field(struct writer *writer)
{
	if (writer->fields++)
		putc(',', writer->out);
	return writer->out;
}

static bool is_written(const struct column *column)
{
	return column->key && (!column->nested || column->nested->layout == LAYOUT_OBJECT);
}

/* A histogram takes a field for each statistic, and a nested object one for each plain column. */
static size_t fields_of(const struct column *column)
{
	size_t count = 0;

	if (!column->nested)
		return column->unit == UNIT_HISTOGRAM ? STATISTIC_COUNT : 1;
	for (size_t i = 0; i < column->nested->column_count; i++)
		count += column->nested->columns[i].key && !column->nested->columns[i].nested;
	return count;
}

static void write_heading(struct writer *writer, const struct column *column)
{
	const struct table *nested = column->nested;

	if (nested) {
		for (size_t i = 0; i < nested->column_count; i++)
			if (nested->columns[i].key && !nested->columns[i].nested)
				fprintf(next_field(writer), "%s_%s", column->key,
					nested->columns[i].key);
	} else if (column->unit == UNIT_HISTOGRAM) {
		for (size_t i = 0; i < STATISTIC_COUNT; i++)
			fprintf(next_field(writer), "%.*s_%s%s",
				(int)(strlen(column->key) - strlen(TIME_SUFFIX)), column->key,
				statistic_names[i], i ? TIME_SUFFIX : "");
	} else {
		fputs(column->key, next_field(writer));
	}
}

/* An apostrophe keeps a spreadsheet from running a name as a formula. Frees the text. */
static void write_text(char *text, FILE *out)
{
	bool quoted = strpbrk(text, ",\";");

	text_make_printable(text);
	fprintf(out, "%s%s", quoted ? "\"" : "", *text && strchr("=+-@", *text) ? "'" : "");
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			putc('"', out);
		putc(*at, out);
	}
	fputs(quoted ? "\"" : "", out);
	free(text);
}

static void write_scalar(const struct column *column, const struct value *value, FILE *out)
{
	if (value->kind == VALUE_UINT)
		fprintf(out, column->unit == UNIT_HEX ? "0x%" PRIx64 : "%" PRIu64, value->number);
	else if (value->kind == VALUE_INT)
		fprintf(out, "%" PRId64, value->integer);
	else if (value->kind == VALUE_REAL && isfinite(value->real))
		fprintf(out, "%.15g", value->real);
	else if (value->kind == VALUE_BOOL)
		fputs(value->number ? "true" : "false", out);
	else if (value->kind == VALUE_TEXT)
		write_text(must_format("%s", value->text), out);
	else if (value->kind == VALUE_RANKS)
		write_text(ranks_text(value), out);
}

static void write_nested_row(struct rows *rows, const struct value *values)
{
	struct writer *writer = CONTAINER_OF(rows, struct writer, rows);
	const struct column *columns = rows->table->columns;

	for (size_t i = 0; i < rows->table->column_count; i++)
		if (columns[i].key && !columns[i].nested)
			write_scalar(&columns[i], &values[i], next_field(writer));
}

static void write_value(struct writer *writer, const struct column *column,
			const struct value *value)
{
	size_t end = writer->fields + fields_of(column);
	uint64_t statistics[STATISTIC_COUNT];

	if (value->kind == VALUE_TABLE) {
		struct writer nested = { { .table = column->nested, .take = write_nested_row },
					 writer->out,
					 writer->fields };

		column->nested->rows(&nested.rows, value->source);
		writer->fields = nested.fields;
		rows_free(&nested.rows);
	} else if (value->kind == VALUE_HISTOGRAM) {
		statistics_of(value->histogram, statistics);
		for (size_t i = 0; i < STATISTIC_COUNT; i++)
			fprintf(next_field(writer), "%" PRIu64, statistics[i]);
	} else if (writer->fields < end) {
		write_scalar(column, value, next_field(writer));
	}
	while (writer->fields < end)
		next_field(writer);
}

/* With no values, the headings. */
static void write_row(struct rows *rows, const struct value *values)
{
	struct writer *writer = CONTAINER_OF(rows, struct writer, rows);

	writer->fields = 0;
	for (size_t i = 0; i < rows->table->column_count; i++) {
		const struct column *column = &rows->table->columns[i];

		if (is_written(column) && values)
			write_value(writer, column, &values[i]);
		else if (is_written(column))
			write_heading(writer, column);
	}
	putc('\n', writer->out);
}

void table_print_csv(const struct table *table, const void *source, FILE *out)
{
	struct writer writer = { .rows = { .table = table, .take = write_row }, .out = out };

	write_row(&writer.rows, NULL);
	table->rows(&writer.rows, source);
	rows_free(&writer.rows);
}
