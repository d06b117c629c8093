/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The format is RFC 4180 with plain line feeds. Numbers are in their base unit. */

#include <inttypes.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/table/formats.h"

#define TIME_SUFFIX "_ns"

struct line {
	FILE *out;
	size_t fields;
};

struct writer {
	struct rows rows;
	struct line *line;
	const char *prefix; /* The headings of a nested object start with its column's name. */
};

static FILE *next_field(struct line *line)
{
	if (line->fields++)
		putc(',', line->out);
	return line->out;
}

/* An apostrophe keeps a spreadsheet from running a name as a formula. */
static void write_scalar(const struct column *column, const struct value *value, FILE *out)
{
	char *text = column->unit == UNIT_HEX && value_is_known(value) ?
			     must_format("0x%" PRIx64, value->number) :
			     value_text(value);
	bool is_formula = !value_is_number(value) && *text && strchr("=+-@", *text);
	const char *quote = strpbrk(text, ",\";") ? "\"" : "";

	text_make_printable(text);
	fprintf(out, "%s%s", quote, is_formula ? "'" : "");
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			putc('"', out);
		putc(*at, out);
	}
	fputs(quote, out);
	free(text);
}

static void write_histogram(struct line *line, const char *name, const struct value *value)
{
	uint64_t statistics[STATISTIC_COUNT];

	if (value)
		value_statistics(value, statistics);
	for (size_t i = 0; i < STATISTIC_COUNT; i++) {
		FILE *out = next_field(line);

		if (!value)
			fprintf(out, "%.*s_%s%s", (int)(strlen(name) - strlen(TIME_SUFFIX)), name,
				statistic_names[i], i ? TIME_SUFFIX : "");
		else if (value_is_known(value))
			fprintf(out, "%" PRIu64, statistics[i]);
	}
}

static void write_fields(struct rows *rows, const void *row);

/* A nested object takes a field for each of its columns, even if it is null. */
static void write_nested(struct line *line, const struct column *column, const struct value *value)
{
	struct writer nested = { .line = line, .prefix = column->name };

	rows_open(&nested.rows, column->nested, value ? value->source : NULL, false);
	if (!value)
		write_fields(&nested.rows, NULL);
	else if (value_is_known(value))
		rows_visit(&nested.rows, write_fields);
	EACH_COLUMN (inner, &nested.rows)
		if (value && !nested.rows.count && !inner->nested)
			next_field(line);
	rows_close(&nested.rows);
}

/* A NULL row, and in the functions above a NULL value, gives the headings. */
static void write_fields(struct rows *rows, const void *row)
{
	struct writer *writer = CONTAINER_OF(rows, struct writer, rows);
	const char *prefix = writer->prefix;

	EACH_COLUMN (column, rows) {
		struct value value;

		if (column->nested && (prefix || column->nested->layout != LAYOUT_OBJECT))
			continue;
		value = row ? rows_value(rows, row, column) : as_absent();
		if (column->nested)
			write_nested(writer->line, column, row ? &value : NULL);
		else if (column->unit == UNIT_HISTOGRAM)
			write_histogram(writer->line, column->name, row ? &value : NULL);
		else if (row)
			write_scalar(column, &value, next_field(writer->line));
		else
			fprintf(next_field(writer->line), "%s%s%s", prefix ? prefix : "",
				prefix ? "_" : "", column->name);
		value_free(&value);
	}
}

static void write_line(struct rows *rows, const void *row)
{
	struct line *line = CONTAINER_OF(rows, struct writer, rows)->line;

	line->fields = 0;
	write_fields(rows, row);
	putc('\n', line->out);
}

void table_print_csv(const struct table *table, const void *source, FILE *out)
{
	struct writer writer = { .line = &(struct line){ .out = out } };

	rows_open(&writer.rows, table, source, false);
	write_line(&writer.rows, NULL);
	rows_visit(&writer.rows, write_line);
	rows_close(&writer.rows);
}
