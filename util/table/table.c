/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/table.h"
#include "src/text/text.h"

#include <assert.h>
#include <stdlib.h>

#include "util/command/memory.h"

static bool is_named(const char *name, const char *text, size_t len)
{
	return strlen(name) == len && !strncmp(name, text, len);
}

static struct column column_at(const struct table *table, size_t index)
{
	struct column column = table->columns->list[index];

	column.index = index;
	return column;
}

struct column column_pick(const struct table *table, const char *pick)
{
	bool is_minor = *pick == '?';
	const char *name = pick + is_minor, *rest = name + strcspn(name, ".=");
	const char *heading = strchr(name, '=');
	struct column column;
	size_t index = 0;

	while (index < table->columns->count &&
	       !is_named(table->columns->list[index].name, name, (size_t)(rest - name)))
		index++;
	assert(index < table->columns->count);
	column = column_at(table, index);
	column.flags |= is_minor ? MINOR : 0;
	column.heading = heading ? heading + 1 : column.heading;
	for (size_t i = 0; *rest == '.' && i < STATISTIC_COUNT; i++) {
		if (is_named(statistic_names[i], rest + 1, strcspn(rest + 1, "="))) {
			column.statistic = i + 1;
			column.unit = i ? UNIT_NS : UNIT_COUNT;
		}
	}
	assert(*rest != '.' || column.statistic);
	return column;
}

void rows_open(struct rows *rows, const struct table *table, const void *source, bool for_text)
{
	const char *const *pick = for_text && table->text_pick ? table->text_pick : table->pick;

	*rows = (struct rows){ .table = table, .source = source, .for_text = for_text };
	for (size_t i = 0; i < table->columns->count && !pick; i++) {
		struct column column = column_at(table, i);

		if (for_text ? column.heading != NULL : !(column.flags & EXTRA))
			*PUSH(rows->columns, rows->column_count) = column;
	}
	for (; pick && *pick; pick++)
		*PUSH(rows->columns, rows->column_count) = column_pick(table, *pick);
}

static void forget_pass(struct rows *rows)
{
	while (rows->note_count)
		free(rows->notes[--rows->note_count]);
	free(rows->notes);
	free(rows->title);
	rows->notes = NULL;
	rows->title = NULL;
	rows->count = 0;
}

void rows_visit(struct rows *rows, void (*take)(struct rows *rows, const void *row))
{
	forget_pass(rows);
	if (rows->table->title)
		rows_retitle(rows, "%s", rows->table->title);
	rows->take = take;
	rows->table->rows(rows, rows->source);
}

void rows_close(struct rows *rows)
{
	forget_pass(rows);
	free(rows->columns);
}

void rows_add(struct rows *rows, const void *row)
{
	if (rows->table->includes && !rows->table->includes(row))
		return;
	rows->take(rows, row);
	rows->count++;
}

struct value rows_value(const struct rows *rows, const void *row, const struct column *column)
{
	struct value value = rows->table->columns->get(row, rows->source, column->index);
	uint64_t statistics[STATISTIC_COUNT];

	if (column->unit == UNIT_BOOL && value_is_number(&value))
		return (struct value){ .kind = VALUE_BOOL,
				       .number = value.number != 0,
				       .shown = value.shown };
	if (!column->statistic || value.kind != VALUE_HISTOGRAM)
		return value;
	value_statistics(&value, statistics);
	value_free(&value);
	return KNOWN_IF(statistics[0], statistics[column->statistic - 1]);
}

void rows_retitle(struct rows *rows, const char *format, ...)
{
	va_list args;

	free(rows->title);
	va_start(args, format);
	rows->title = must_vformat(format, args);
	va_end(args);
	text_make_printable(rows->title);
}

void rows_note(struct rows *rows, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	*PUSH(rows->notes, rows->note_count) = must_vformat(format, args);
	va_end(args);
	text_make_printable(rows->notes[rows->note_count - 1]);
}
