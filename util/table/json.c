/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/formats.h"

struct writer {
	struct rows rows;
	struct json *json;
	const char *key;
};

static void write_table(const struct table *table, const char *key, const void *source,
			struct json *json);

static void write_histogram(struct json *json, const char *key, const struct value *value)
{
	uint64_t statistics[STATISTIC_COUNT];

	value_statistics(value, statistics);
	json_open_object(json, key);
	for (size_t i = 0; i < STATISTIC_COUNT; i++)
		json_uint(json, statistic_names[i], statistics[i]);
	json_close_object(json);
}

static void write_value(struct json *json, const char *key, const struct column *column,
			const struct value *value)
{
	switch (value->kind) {
	case VALUE_ABSENT:
		break;
	case VALUE_NULL:
		json_null(json, key);
		break;
	case VALUE_UINT:
		(column->unit == UNIT_HEX ? json_hex : json_uint)(json, key, value->number);
		break;
	case VALUE_INT:
		json_int(json, key, value->integer);
		break;
	case VALUE_REAL:
		json_double(json, key, value->real);
		break;
	case VALUE_BOOL:
		json_bool(json, key, value->number);
		break;
	case VALUE_TEXT:
		json_string(json, key, value->text);
		break;
	case VALUE_RANKS:
		json_open_array(json, key);
		for (size_t i = 0; i < value->size / sizeof(*value->ranks); i++)
			json_int(json, NULL, value->ranks[i]);
		json_close_array(json);
		break;
	case VALUE_HISTOGRAM:
		write_histogram(json, key, value);
		break;
	case VALUE_TABLE:
		write_table(column->nested, key, value->source, json);
		break;
	}
}

static void write_cell(struct writer *writer, const char *key, const void *row,
		       const struct column *column)
{
	struct value value = rows_value(&writer->rows, row, column);

	write_value(writer->json, key, column, &value);
	value_free(&value);
}

static void write_row(struct rows *rows, const void *row)
{
	struct writer *writer = CONTAINER_OF(rows, struct writer, rows);
	enum layout layout = rows->table->layout;

	if (layout == LAYOUT_MAP) {
		struct value key = rows_value(rows, row, &rows->columns[0]);

		write_cell(writer, key.text, row, &rows->columns[1]);
		value_free(&key);
		return;
	}
	if (layout != LAYOUT_MEMBERS)
		json_open_object(writer->json, layout == LAYOUT_OBJECT ? writer->key : NULL);
	EACH_COLUMN (column, rows)
		write_cell(writer, column->name, row, column);
	if (layout != LAYOUT_MEMBERS)
		json_close_object(writer->json);
}

static void write_table(const struct table *table, const char *key, const void *source,
			struct json *json)
{
	struct writer writer = { .json = json, .key = key };

	rows_open(&writer.rows, table, source, false);
	if (table->layout == LAYOUT_LIST)
		json_open_array(json, key);
	else if (table->layout == LAYOUT_MAP)
		json_open_object(json, key);
	rows_visit(&writer.rows, write_row);
	if (table->layout == LAYOUT_LIST)
		json_close_array(json);
	else if (table->layout == LAYOUT_MAP)
		json_close_object(json);
	else if (table->layout == LAYOUT_OBJECT && !writer.rows.count)
		json_null(json, key);
	rows_close(&writer.rows);
}

void table_print_json(const struct table *table, const void *source, struct json *json)
{
	write_table(table, table->name, source, json);
}
