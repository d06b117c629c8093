/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tables for people: aligned text, and HTML. A first pass over the rows measures them. */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/memory.h"
#include "util/table/formats.h"
#include "util/table/values.h"

#define GUTTER 2

struct cell {
	char text[512];
};

struct page {
	struct rows rows;
	FILE *out;
	size_t most_rows;
	size_t *widths; /* one for each column, like the next */
	bool *visible;
	void (*print_line)(const struct page *page, const struct value *values);
};

static void format_number(struct cell *cell, const struct column *column, uint64_t number)
{
	if (column->unit == UNIT_COUNT)
		TEXT_COPY(cell->text, words_of_count(number).text);
	else if (column->unit == UNIT_BYTES)
		TEXT_COPY(cell->text, words_of_bytes(number).text);
	else if (column->unit == UNIT_NS)
		TEXT_COPY(cell->text, words_of_ns(number).text);
	else if (column->unit == UNIT_HEX)
		snprintf(cell->text, sizeof(cell->text), "0x%" PRIx64, number);
	else
		snprintf(cell->text, sizeof(cell->text), "%" PRIu64, number);
}

static void format_real(struct cell *cell, const struct column *column, double real)
{
	if (column->unit == UNIT_SHARE)
		snprintf(cell->text, sizeof(cell->text), "%.*f%%", real > 0 && real < 0.0995,
			 100 * real);
	else if (column->unit != UNIT_PLAIN && real >= 0 && real < (double)INT64_MAX)
		format_number(cell, column, (uint64_t)real);
	else
		snprintf(cell->text, sizeof(cell->text), "%.3g", real);
}

static bool is_dash(const struct column *column, const struct value *value)
{
	if (value->kind == VALUE_REAL)
		return !isfinite(value->real) || (column->dash && value->real == 0);
	return value->kind == VALUE_NULL ||
	       (value->kind == VALUE_UINT && column->dash && !value->number);
}

static void format_value(struct cell *cell, const struct column *column, const struct value *value)
{
	if (value->shown) {
		TEXT_COPY(cell->text, value->shown);
	} else if (is_dash(column, value)) {
		TEXT_COPY(cell->text, "-");
	} else if (value->kind == VALUE_UINT) {
		format_number(cell, column, value->number);
	} else if (value->kind == VALUE_INT) {
		snprintf(cell->text, sizeof(cell->text), "%" PRId64, value->integer);
	} else if (value->kind == VALUE_REAL) {
		format_real(cell, column, value->real);
	} else if (value->kind == VALUE_BOOL) {
		TEXT_COPY(cell->text, value->number ? "yes" : "no");
	} else if (value->kind == VALUE_RANKS) {
		char *text = ranks_text(value);

		TEXT_COPY(cell->text, text);
		free(text);
	} else {
		TEXT_COPY(cell->text, value->kind == VALUE_TEXT ? value->text : "");
	}
	text_make_printable(cell->text);
}

/* With no values, the heading. */
static void fill_cell(struct cell *cell, const struct table *table, const struct value *values,
		      size_t column)
{
	if (values)
		format_value(cell, &table->columns[column], &values[column]);
	else
		TEXT_COPY(cell->text, table->columns[column].heading);
}

static size_t characters_in(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void measure_row(struct rows *rows, const struct value *values)
{
	struct page *page = CONTAINER_OF(rows, struct page, rows);
	struct cell cell;

	for (size_t i = 0; rows->count < page->most_rows && i < rows->table->column_count; i++) {
		const char *heading = rows->table->columns[i].heading;

		if (!heading || values[i].kind == VALUE_ABSENT)
			continue;
		fill_cell(&cell, rows->table, values, i);
		page->visible[i] = true;
		page->widths[i] = max_u64(
			page->widths[i], max_u64(characters_in(heading), characters_in(cell.text)));
	}
}

static void print_row(struct rows *rows, const struct value *values)
{
	struct page *page = CONTAINER_OF(rows, struct page, rows);

	if (rows->count < page->most_rows)
		page->print_line(page, values);
}

/* Leaves the title, the notes and the number of rows in page->rows. */
static void measure(struct page *page, const struct table *table, const void *source,
		    const char *option)
{
	page->rows = (struct rows){ .table = table, .for_people = true, .take = measure_row };
	page->most_rows = option && table->most_rows ? table->most_rows : SIZE_MAX;
	page->widths = must_calloc(table->column_count, sizeof(*page->widths));
	page->visible = must_calloc(table->column_count, sizeof(*page->visible));
	table->rows(&page->rows, source);
	if (page->rows.count > page->most_rows)
		rows_note(&page->rows, "and %s more; %s lists them",
			  words_of_count(page->rows.count - page->most_rows).text, option);
	if (!page->rows.title && table->title)
		rows_retitle(&page->rows, "%s", table->title);
}

static void print_lines(const struct page *measured, const void *source)
{
	struct page page = *measured;

	page.rows =
		(struct rows){ .table = page.rows.table, .for_people = true, .take = print_row };
	page.print_line(&page, NULL);
	page.rows.table->rows(&page.rows, source);
	rows_free(&page.rows);
}

static size_t close_page(struct page *page)
{
	rows_free(&page->rows);
	free(page->widths);
	free(page->visible);
	return page->rows.count;
}

static void print_text_line(const struct page *page, const struct value *values)
{
	const struct table *table = page->rows.table;
	struct cell cell;
	size_t owed = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		bool left = table->columns[i].unit == UNIT_TEXT;
		size_t padding;

		if (!page->visible[i])
			continue;
		fill_cell(&cell, table, values, i);
		padding = elapsed(characters_in(cell.text), page->widths[i]);
		/* Spaces wait for something to follow them, so that no line ends in any. */
		owed += GUTTER + (left ? 0 : padding);
		if (*cell.text) {
			fprintf(page->out, "%*s%s", (int)owed, "", cell.text);
			owed = 0;
		}
		owed += left ? padding : 0;
	}
	putc('\n', page->out);
}

size_t table_print_text(const struct table *table, const void *source, const char *option,
			FILE *out)
{
	struct page page = { .out = out, .print_line = print_text_line };

	measure(&page, table, source, option);
	if (page.rows.count && page.rows.title)
		fprintf(out, "\n%s\n", page.rows.title);
	if (page.rows.count)
		print_lines(&page, source);
	for (size_t i = 0; i < page.rows.note_count; i++)
		fprintf(out, "%s%s\n", page.rows.count ? "  " : "\n", page.rows.notes[i]);
	return close_page(&page);
}

void html_text(const char *text, FILE *out)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			putc(*text, out);
	}
}

static void print_element(const char *start, const char *text, const char *end, FILE *out)
{
	fputs(start, out);
	html_text(text, out);
	fputs(end, out);
}

static void print_html_line(const struct page *page, const struct value *values)
{
	const struct table *table = page->rows.table;
	struct cell cell;

	fputs("<tr>", page->out);
	for (size_t i = 0; i < table->column_count; i++) {
		if (!page->visible[i])
			continue;
		fill_cell(&cell, table, values, i);
		fputs(values ? "<td" : "<th", page->out);
		print_element(table->columns[i].unit == UNIT_TEXT ? " class=text>" : ">", cell.text,
			      "", page->out);
	}
	putc('\n', page->out);
}

size_t table_print_html(const struct table *table, const void *source, const char *option,
			FILE *out)
{
	struct page page = { .out = out, .print_line = print_html_line };

	measure(&page, table, source, option);
	if (!page.rows.count && !page.rows.note_count)
		return close_page(&page);
	fputs("<section>", out);
	if (page.rows.count && page.rows.title)
		print_element("<h2>", page.rows.title, "</h2>\n", out);
	if (page.rows.count) {
		fputs("<div class=wide><table>\n", out);
		print_lines(&page, source);
		fputs("</table></div>\n", out);
	}
	for (size_t i = 0; i < page.rows.note_count; i++)
		print_element("<p class=note>", page.rows.notes[i], "</p>\n", out);
	fputs("</section>\n", out);
	return close_page(&page);
}
