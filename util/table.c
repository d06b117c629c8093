/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/command.h"

void table_cell(struct table *table, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_make_printable(text);
	*PUSH(table->cells, table->count) = must_exist(strdup(text));
}

void table_text(struct table *table, const char *text)
{
	table_cell(table, "%s", text);
}

static size_t characters_in(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

/* Row 0 is the headings. */
static const char *cell_at(const struct table *table, size_t columns, size_t index)
{
	if (index >= columns)
		return table->cells[index - columns];
	return table->headings[index] + (*table->headings[index] == '<');
}

void table_print(struct table *table, const char *title, FILE *out)
{
	size_t columns = 1, owed = 0, *widths;

	if (!table->count)
		return;
	while (table->headings[columns])
		columns++;
	widths = must_calloc(columns, sizeof(*widths));
	for (size_t i = 0; i < columns + table->count; i++)
		widths[i % columns] =
			max_u64(widths[i % columns], characters_in(cell_at(table, columns, i)));
	if (title)
		fprintf(out, "\n%s\n", title);
	for (size_t i = 0; i < columns + table->count; i++) {
		const char *text = cell_at(table, columns, i);
		size_t padding = widths[i % columns] - characters_in(text);
		bool left = *table->headings[i % columns] == '<';

		/* Spaces wait for something to follow them, so that no line ends in any. */
		owed += 2 + (left ? 0 : padding);
		if (*text) {
			fprintf(out, "%*s%s", (int)owed, "", text);
			owed = 0;
		}
		owed += left ? padding : 0;
		if (i % columns == columns - 1) {
			putc('\n', out);
			owed = 0;
		}
	}
	while (table->count)
		free(table->cells[--table->count]);
	free(table->cells);
	table->cells = NULL;
	free(widths);
}
