/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file prints tables as aligned text and as HTML. A first pass over the rows measures them. */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/memory.h"
#include "util/table/formats.h"
#include "util/table/snapshot.h"

#define GUTTER 2
#define ELLIPSIS ".."
#define NARROWEST_ELIDED 12
#define NARROWEST_PROSE 40
#define WIDEST_PROSE 100

struct page {
	struct rows rows;
	struct snapshot highest;
	FILE *out;
	size_t most_rows;
	size_t *widths; /* A column that is not shown has a width of 0. */
	bool *has_content;
};

static struct formatted format_number(enum column_unit unit, uint64_t number)
{
	struct formatted result;

	if (unit == UNIT_COUNT)
		return format_count(number);
	if (unit == UNIT_BYTES)
		return format_bytes(number);
	if (unit == UNIT_NS)
		return format_ns(number);
	snprintf(result.text, sizeof(result.text), unit == UNIT_HEX ? "0x%" PRIx64 : "%" PRIu64,
		 number);
	return result;
}

static struct formatted format_real(enum column_unit unit, double real)
{
	struct formatted result;

	if (unit == UNIT_SHARE)
		snprintf(result.text, sizeof(result.text), "%.*f%%", real > 0 && real < 0.0995,
			 100 * real);
	else if (unit != UNIT_PLAIN && real >= 0 && real < (double)INT64_MAX)
		result = format_number(unit, (uint64_t)real);
	else
		snprintf(result.text, sizeof(result.text), "%.3g", real);
	return result;
}

static bool is_dash(const struct column *column, const struct value *value)
{
	if (!value_is_number(value))
		return value->kind == VALUE_NULL;
	return !isfinite(value_number(value)) || (column->flags & DASH && value_number(value) == 0);
}

struct cell cell_of_value(const struct column *column, const struct value *value)
{
	struct cell cell;
	char *text = NULL;

	if (value->shown)
		TEXT_COPY(cell.text, value->shown);
	else if (is_dash(column, value))
		TEXT_COPY(cell.text, "-");
	else if (column->unit == UNIT_BOOL && value_is_known(value))
		TEXT_COPY(cell.text, value->number ? "yes" : "no");
	else if (value->kind == VALUE_UINT || (value->kind == VALUE_INT && value->integer >= 0))
		TEXT_COPY(cell.text, format_number(column->unit, value->number).text);
	else if (value->kind == VALUE_REAL)
		TEXT_COPY(cell.text, format_real(column->unit, value->real).text);
	else
		TEXT_COPY(cell.text, text = value_text(value));
	free(text);
	text_make_printable(cell.text);
	return cell;
}

/* A NULL row gives the heading. */
static struct cell cell_at(const struct rows *rows, const void *row, const struct column *column)
{
	struct value value =
		row ? rows_value(rows, row, column) :
		      as_format("%s%s", column->heading, column->flags & PER_SECOND ? "/s" : "");
	struct cell cell = cell_of_value(row ? column : &(struct column){ 0 }, &value);

	value_free(&value);
	return cell;
}

static size_t characters_in(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static bool is_left_aligned(const struct column *column)
{
	return column->unit <= UNIT_BOOL || column->flags & LEFT;
}

static void measure_row(struct rows *rows, const void *row)
{
	struct page *page = CONTAINER_OF(rows, struct page, rows);

	for (size_t i = 0; rows->count < page->most_rows && i < rows->column_count; i++) {
		struct cell cell;

		if (!rows->columns[i].heading)
			continue;
		cell = cell_at(rows, row, &rows->columns[i]);
		page->widths[i] = max_u64(page->widths[i], characters_in(cell.text));
		page->has_content[i] |= *cell.text && (!(rows->columns[i].flags & OPTIONAL) ||
						       strcmp(cell.text, "-") != 0);
	}
}

/* Leaves the title, the notes and the number of rows in page->rows. */
static void page_open(struct page *page, const struct table *table, const void *source,
		      bool is_abridged, FILE *out)
{
	struct rows *rows = &page->rows;

	*page = (struct page){
		.out = out,
		.most_rows = is_abridged && table->most_rows ? table->most_rows : SIZE_MAX,
	};
	if (is_abridged && table->order) {
		snapshot_take_highest(&page->highest, table, source);
		table = &page->highest.table;
		source = &page->highest;
	}
	rows_open(rows, table, source, true);
	page->widths = must_calloc(rows->column_count + 1, sizeof(*page->widths));
	page->has_content = must_calloc(rows->column_count + 1, sizeof(*page->has_content));
	rows_visit(rows, measure_row);
	for (size_t i = 0; i < rows->column_count; i++)
		page->widths[i] =
			page->has_content[i] ?
				max_u64(page->widths[i],
					characters_in(
						cell_at(rows, NULL, &rows->columns[i]).text)) :
				0;
}

static void note_omitted(struct page *page, const char *option)
{
	size_t omitted = page->highest.omitted + elapsed(page->most_rows, page->rows.count);

	if (omitted)
		rows_note(&page->rows, "and %s more; %s lists them", format_count(omitted).text,
			  option);
}

static size_t page_close(struct page *page)
{
	size_t count = page->rows.count + page->highest.omitted;

	rows_close(&page->rows);
	snapshot_free(&page->highest);
	free(page->widths);
	free(page->has_content);
	return count;
}

static size_t excess_of(const struct page *page, size_t width)
{
	size_t used = 0;

	for (size_t i = 0; i < page->rows.column_count; i++)
		used += page->widths[i] ? GUTTER + page->widths[i] : 0;
	return width ? elapsed(width, used) : 0;
}

/* Drops columns that have all the flags, from the right, until the table fits. Returns how many. */
static size_t drop_columns(struct page *page, size_t width, unsigned int flags)
{
	size_t count = 0;

	for (size_t i = page->rows.column_count; i-- > 1 && excess_of(page, width);) {
		if (page->widths[i] && (page->rows.columns[i].flags & flags) == flags) {
			page->widths[i] = 0;
			count++;
		}
	}
	return count;
}

/* Takes a character at a time from the widest of the columns that may be cut. */
static void elide_columns(struct page *page, size_t width)
{
	while (excess_of(page, width)) {
		size_t floor = NARROWEST_ELIDED, *widest = &floor;

		for (size_t i = 0; i < page->rows.column_count; i++)
			if (page->rows.columns[i].flags & ELIDED && page->widths[i] > *widest)
				widest = &page->widths[i];
		if (widest == &floor)
			return;
		--*widest;
	}
}

/* The end of a name tells most, and the indentation before it shows a tree's depth. */
static void elide(char *text, size_t width)
{
	size_t indent = min_u64(strspn(text, " "), width / 2);
	const char *kept = text + indent;

	if (characters_in(text) <= width)
		return;
	while (*kept &&
	       (indent + strlen(ELLIPSIS) + characters_in(kept) > width || (*kept & 0xc0) == 0x80))
		kept++;
	memmove(mempcpy(text + indent, ELLIPSIS, strlen(ELLIPSIS)), kept, strlen(kept) + 1);
}

static void print_text_row(struct rows *rows, const void *row)
{
	struct page *page = CONTAINER_OF(rows, struct page, rows);
	size_t spaces = 0;

	if (row && rows->count >= page->most_rows)
		return;
	for (size_t i = 0; i < rows->column_count; i++) {
		bool left = is_left_aligned(&rows->columns[i]);
		struct cell cell;
		size_t padding;

		if (!page->widths[i])
			continue;
		cell = cell_at(rows, row, &rows->columns[i]);
		elide(cell.text, page->widths[i]);
		padding = elapsed(characters_in(cell.text), page->widths[i]);
		/* Spaces are held back until text follows, so that no line ends in any. */
		spaces += GUTTER + (left ? 0 : padding);
		if (*cell.text) {
			fprintf(page->out, "%*s%s", (int)spaces, "", cell.text);
			spaces = 0;
		}
		spaces += left ? padding : 0;
	}
	putc('\n', page->out);
}

static void print_text_rows(struct page *page, const char *before_title)
{
	if (!page->rows.count)
		return;
	if (page->rows.title)
		fprintf(page->out, "%s%s\n", before_title, page->rows.title);
	print_text_row(&page->rows, NULL);
	rows_visit(&page->rows, print_text_row);
}

size_t terminal_width(FILE *out)
{
	struct winsize window;

	return ioctl(fileno(out), TIOCGWINSZ, &window) ? 0 : window.ws_col;
}

void print_wrapped(const char *bullet, const char *text, size_t width, FILE *out)
{
	size_t space =
		width >= NARROWEST_PROSE ? min_u64(width, WIDEST_PROSE) - strlen(bullet) : SIZE_MAX;

	for (const char *margin = bullet; *text; margin = "") {
		size_t len = strcspn(text, "\n");
		const char *gap = len > space ? memrchr(text, ' ', space + 1) : NULL;

		len = gap ? (size_t)(gap - text) : len;
		fprintf(out, "%*s%.*s\n", (int)strlen(bullet), margin, (int)len, text);
		text += len + (text[len] != '\0');
	}
}

size_t table_print_text(const struct table *table, const void *source, const char *option,
			FILE *out)
{
	size_t width = option ? terminal_width(out) : 0;
	struct page page;

	page_open(&page, table, source, option, out);
	drop_columns(&page, width, MINOR);
	elide_columns(&page, width);
	print_text_rows(&page, "\n");
	note_omitted(&page, option);
	if (page.rows.note_count && !page.rows.count)
		putc('\n', out);
	for (size_t i = 0; i < page.rows.note_count; i++)
		print_wrapped(page.rows.count ? "  " : "", page.rows.notes[i], terminal_width(out),
			      out);
	return page_close(&page);
}

size_t table_print_screen(const struct table *table, const void *source, struct screen screen,
			  FILE *out)
{
	struct page page;
	size_t hidden;

	page_open(&page, table, source, true, out);
	for (size_t i = 0; screen.skipped && i < page.rows.column_count; i++) {
		if (page.widths[i] && !(page.rows.columns[i].flags & KEY)) {
			page.widths[i] = 0;
			screen.skipped--;
		}
	}
	hidden = drop_columns(&page, screen.width, MINOR);
	elide_columns(&page, screen.width);
	hidden += drop_columns(&page, screen.width, 0);
	print_text_rows(&page, "");
	page_close(&page);
	return hidden;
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

static void print_html_row(struct rows *rows, const void *row)
{
	struct page *page = CONTAINER_OF(rows, struct page, rows);

	if (row && rows->count >= page->most_rows)
		return;
	fputs("<tr>", page->out);
	EACH_COLUMN (column, rows) {
		if (!page->widths[column - rows->columns])
			continue;
		fputs(row ? "<td" : "<th", page->out);
		print_element(is_left_aligned(column) ? " class=text>" : ">",
			      cell_at(rows, row, column).text, "", page->out);
	}
	putc('\n', page->out);
}

size_t table_print_html(const struct table *table, const void *source, const char *option,
			FILE *out)
{
	struct page page;

	page_open(&page, table, source, option, out);
	if (!page.rows.count && !page.rows.note_count)
		return page_close(&page);
	fputs("<section>", out);
	if (page.rows.count && page.rows.title)
		print_element("<h2>", page.rows.title, "</h2>\n", out);
	if (page.rows.count) {
		fputs("<div class=wide><table>\n", out);
		print_html_row(&page.rows, NULL);
		rows_visit(&page.rows, print_html_row);
		fputs("</table></div>\n", out);
	}
	note_omitted(&page, option);
	for (size_t i = 0; i < page.rows.note_count; i++)
		print_element("<p class=note>", page.rows.notes[i], "</p>\n", out);
	fputs("</section>\n", out);
	return page_close(&page);
}
