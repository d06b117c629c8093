/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/formats.h"
#include "util/table/values.h"

struct writer {
	struct rows rows;
	struct json *json;
	const char *key;
};

static void write_table(const struct table *table, const char *key, const void *source,
			struct json *json);

static void write_histogram(struct json *json, const char *key, const struct histogram *histogram)
{
	uint64_t statistics[STATISTIC_COUNT];

	statistics_of(histogram, statistics);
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
		for (size_t i = 0; i < value->rank_count; i++)
			json_int(json, NULL, value->ranks[i]);
		json_close_array(json);
		break;
	case VALUE_HISTOGRAM:
		write_histogram(json, key, value->histogram);
		break;
	case VALUE_TABLE:
		write_table(column->nested, key, value->source, json);
		break;
	}
}

static void write_row(struct rows *rows, const struct value *values)
{
	struct writer *writer = CONTAINER_OF(rows, struct writer, rows);
	const struct table *table = rows->table;

	if (table->layout == LAYOUT_MAP) {
		write_value(writer->json, values[0].text, &table->columns[1], &values[1]);
		return;
	}
	if (table->layout != LAYOUT_MEMBERS)
		json_open_object(writer->json, table->layout == LAYOUT_OBJECT ? writer->key : NULL);
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].key)
			write_value(writer->json, table->columns[i].key, &table->columns[i],
				    &values[i]);
	if (table->layout != LAYOUT_MEMBERS)
		json_close_object(writer->json);
}

static void write_table(const struct table *table, const char *key, const void *source,
			struct json *json)
{
	struct writer writer = { { .table = table, .take = write_row }, json, key };

	if (table->layout == LAYOUT_LIST)
		json_open_array(json, key);
	else if (table->layout == LAYOUT_MAP)
		json_open_object(json, key);
	table->rows(&writer.rows, source);
	if (table->layout == LAYOUT_LIST)
		json_close_array(json);
	else if (table->layout == LAYOUT_MAP)
		json_close_object(json);
	else if (table->layout == LAYOUT_OBJECT && !writer.rows.count)
		json_null(json, key);
	rows_free(&writer.rows);
}

void table_print_json(const struct table *table, const void *source, struct json *json)
{
	write_table(table, table->name, source, json);
}
