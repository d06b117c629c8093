/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/snapshot.h"

#include <stdlib.h>

#include "util/command/memory.h"

#define SEPARATOR " | "

static struct value get_stored(const void *row, const void *source UNUSED, size_t index)
{
	return value_copy(&((const struct stored_row *)row)->values[index]);
}

static void add_stored(struct rows *rows, const void *source)
{
	const struct snapshot *snapshot = source;

	for (size_t i = 0; i < snapshot->count; i++)
		rows_add(rows, snapshot->list[i]);
	for (size_t i = 0; i < snapshot->rows.note_count; i++)
		rows_note(rows, "%s", snapshot->rows.notes[i]);
}

static void free_row(const struct snapshot *snapshot, struct stored_row *row)
{
	for (size_t i = 0; i < snapshot->rows.column_count; i++)
		value_free(&row->values[i]);
	free(row);
}

/* A histogram is stored whole, even where a statistic is picked, so that it can be subtracted. */
static struct stored_row *store(const struct rows *rows, const void *row)
{
	struct stored_row *stored =
		must_calloc(1, sizeof(*stored) + rows->column_count * sizeof(struct value));

	stored->place = rows->count;
	for (size_t i = 0; i < rows->column_count; i++)
		stored->values[i] =
			rows->table->columns->get(row, rows->source, rows->columns[i].index);
	return stored;
}

static void append_text(struct value *into, const struct value *from)
{
	size_t len = into->size - 1;

	into->size += strlen(SEPARATOR) + from->size - 1;
	into->text = must_exist(realloc(into->text, into->size));
	stpcpy(stpcpy(into->text + len, SEPARATOR), from->text);
}

/* Totals add up, and differing texts are listed. Any other disagreement makes the value unknown. */
static void merge_value(const struct column *column, struct value *into, const struct value *from)
{
	if (column->flags & TOTAL && into->kind == VALUE_UINT && from->kind == VALUE_UINT) {
		uint64_t sum = into->number + from->number;

		value_free(into);
		*into = as_uint(sum);
	} else if (!value_is_known(from) ||
		   (into->size == from->size && value_hash(into) == value_hash(from))) {
		return;
	} else if (into->kind == VALUE_TEXT && from->kind == VALUE_TEXT) {
		append_text(into, from);
	} else {
		value_free(into);
		*into = as_null();
	}
}

static void take_row(struct rows *rows, const void *row)
{
	struct snapshot *snapshot = CONTAINER_OF(rows, struct snapshot, rows);
	struct stored_row *stored = store(rows, row), *twin;
	bool has_keys = false;

	for (size_t i = 0; i < rows->column_count; i++) {
		if (rows->columns[i].flags & snapshot->key_flags) {
			stored->key = hash_u64(stored->key) ^ value_hash(&stored->values[i]);
			has_keys = true;
		}
	}
	stored->key = has_keys ? stored->key : stored->place;
	twin = map_get(&snapshot->by_key, stored->key);
	if (twin) {
		for (size_t i = 0; i < rows->column_count; i++)
			merge_value(&rows->columns[i], &twin->values[i], &stored->values[i]);
		free_row(snapshot, stored);
	} else {
		must_put(&snapshot->by_key, stored->key, stored);
		*PUSH(snapshot->list, snapshot->count) = stored;
	}
}

static void fill(struct snapshot *snapshot, void (*take)(struct rows *rows, const void *row))
{
	struct rows *rows = &snapshot->rows;

	rows_visit(rows, take);
	snapshot->columns = (struct columns){ rows->columns, rows->column_count, get_stored };
	snapshot->table = (struct table){ .name = rows->table->name,
					  .title = rows->title,
					  .columns = &snapshot->columns,
					  .rows = add_stored };
}

static bool has_chosen(const struct rows *rows, size_t index)
{
	EACH_COLUMN (column, rows)
		if (column->index == index)
			return true;
	return false;
}

void snapshot_take(struct snapshot *snapshot, const struct table *table, const void *source,
		   bool text_columns, unsigned int key_flags)
{
	struct rows *rows = &snapshot->rows;

	*snapshot = (struct snapshot){ .key_flags = key_flags };
	rows_open(rows, table, source, text_columns);
	rows->for_text = false;
	for (size_t i = 0; i < table->columns->count; i++) {
		const struct column *column = &table->columns->list[i];

		if (column->flags & (key_flags | (text_columns ? CLOCK : 0)) &&
		    !has_chosen(rows, i)) {
			struct column *added = PUSH(rows->columns, rows->column_count);

			*added = column_pick(table, column->name);
			added->heading = NULL;
		}
	}
	fill(snapshot, take_row);
}

void snapshot_copy_rows(struct snapshot *copy, const struct snapshot *original)
{
	size_t count = original->rows.column_count;

	*copy = (struct snapshot){ .rows = { .table = original->rows.table,
					     .column_count = count } };
	for (size_t i = 0; i < original->count; i++) {
		struct stored_row *row =
			must_calloc(1, sizeof(*row) + count * sizeof(struct value));

		*row = *original->list[i];
		for (size_t column = 0; column < count; column++)
			row->values[column] = value_copy(&original->list[i]->values[column]);
		must_put(&copy->by_key, row->key, row);
		*PUSH(copy->list, copy->count) = row;
	}
}

static double weight_of(const struct rows *rows, const void *row, const struct column *column)
{
	struct value value = rows_value(rows, row, column);
	double weight = value_number(&value);

	value_free(&value);
	return weight;
}

/* The list stays sorted, so most rows of a long table cost one getter and one comparison. */
static void take_if_high(struct rows *rows, const void *row)
{
	struct snapshot *snapshot = CONTAINER_OF(rows, struct snapshot, rows);
	double weight = weight_of(rows, row, &rows->columns[rows->column_count - 1]);
	struct stored_row **at;

	if (snapshot->count < rows->table->most_rows) {
		at = PUSH(snapshot->list, snapshot->count);
	} else {
		at = &snapshot->list[snapshot->count - 1];
		if (weight <= (*at)->weight)
			return;
		free_row(snapshot, *at);
	}
	for (; at > snapshot->list && at[-1]->weight < weight; at--)
		at[0] = at[-1];
	*at = store(rows, row);
	(*at)->weight = weight;
}

void snapshot_take_highest(struct snapshot *snapshot, const struct table *table, const void *source)
{
	struct column *order;

	*snapshot = (struct snapshot){ 0 };
	rows_open(&snapshot->rows, table, source, true);
	order = PUSH(snapshot->rows.columns, snapshot->rows.column_count);
	*order = column_pick(table, table->order);
	order->heading = NULL;
	snapshot->rows.wants_highest = true;
	fill(snapshot, take_if_high);
	snapshot->omitted = snapshot->rows.count - snapshot->count;
	if (!snapshot->omitted)
		snapshot_sort(snapshot, NULL);
}

static int highest_first(const void *left, const void *right)
{
	const struct stored_row *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

void snapshot_sort(struct snapshot *snapshot, const char *pick)
{
	struct column column = pick ? column_pick(&snapshot->table, pick) : (struct column){ 0 };
	struct rows rows = { .table = &snapshot->table };

	for (size_t i = 0; i < snapshot->count; i++)
		snapshot->list[i]->weight = pick ? weight_of(&rows, snapshot->list[i], &column) : 0;
	if (snapshot->count)
		qsort(snapshot->list, snapshot->count, sizeof(void *), highest_first);
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		free_row(snapshot, snapshot->list[i]);
	free(snapshot->list);
	map_free(&snapshot->by_key);
	rows_close(&snapshot->rows);
}
