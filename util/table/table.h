/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_TABLE_H
#define UTIL_TABLE_TABLE_H

/*
 * A typed table: columns that carry a unit, and a function that gives the rows. Every format is
 * drawn from those two. Rows are never stored, so the function may be called more than once.
 */

#include <stdio.h>

#include "src/base/histogram.h"

enum column_unit {
	UNIT_TEXT, /* also truth values and lists of ranks; set to the left */
	UNIT_PLAIN, /* a number as it is, such as a rank */
	UNIT_COUNT,
	UNIT_BYTES,
	UNIT_NS,
	UNIT_SHARE, /* from 0 to 1, which people see in percent */
	UNIT_HEX,
	UNIT_HISTOGRAM, /* of nanoseconds; its key ends in _ns, and it has no heading */
	UNIT_TABLE, /* has no heading; CSV holds it only if it is a LAYOUT_OBJECT */
};

struct column {
	const char *key; /* in JSON and CSV; NULL if it is only for people */
	const char *heading; /* in text and HTML; NULL if it is only for programs */
	enum column_unit unit;
	bool dash; /* people see "-" for zero */
	const struct table *nested; /* of UNIT_TABLE */
};

/* COLUMN("errors", "errors", UNIT_COUNT, .dash = true) */
#define COLUMN(key_, heading_, ...)                                       \
	{                                                                 \
		.key = (key_), .heading = (heading_), .unit = __VA_ARGS__ \
	}

/* A Prometheus family. Rows with equal labels are added up, and times become seconds. */
struct family {
	const char *name; /* after "fiscope_"; one that ends in _total is a counter */
	const char *key; /* of the column with the value; NULL counts the rows */
	const char *labels; /* columns, as "key" or "label=key", between commas */
	const char *help;
};

/* What a table becomes in JSON. */
enum layout {
	LAYOUT_LIST, /* an array with an object for each row */
	LAYOUT_OBJECT, /* its one row, or null */
	LAYOUT_MEMBERS, /* its one row's keys, in the object around it */
	LAYOUT_MAP, /* an object that maps the first column to the second */
};

struct rows;

struct table {
	const char *name; /* its key in JSON, and its name for --table */
	const char *title;
	const struct column *columns;
	size_t column_count;
	void (*rows)(struct rows *rows, const void *source);
	enum layout layout;
	size_t most_rows; /* that people see unless they ask for all; 0 for no limit */
	const struct family *families;
	size_t family_count;
};

#define COLUMNS(array) .columns = (array), .column_count = ARRAY_SIZE(array)
#define FAMILIES(array) .families = (array), .family_count = ARRAY_SIZE(array)

enum value_kind {
	VALUE_ABSENT, /* does not apply: JSON omits the key, and text a column of nothing else */
	VALUE_NULL, /* unknown; people see "-" */
	VALUE_UINT,
	VALUE_INT,
	VALUE_REAL,
	VALUE_BOOL,
	VALUE_TEXT,
	VALUE_RANKS,
	VALUE_HISTOGRAM,
	VALUE_TABLE,
};

/* What it points to need only last until ROW() returns. */
struct value {
	enum value_kind kind;
	union {
		uint64_t number;
		int64_t integer;
		double real;
		const char *text;
		const int *ranks;
		const struct histogram *histogram;
		const void *source;
	};
	size_t rank_count;
	const char *shown; /* if set, people see this in its place */
};

struct value as_absent(void);
struct value as_null(void);
struct value as_uint(uint64_t number);
struct value as_int(int64_t integer);
struct value as_real(double real);
struct value as_bool(bool truth);
struct value as_text(const char *text); /* NULL is null */
struct value as_ranks(const int *ranks, size_t count); /* an array in JSON, else "0-3,8" */
struct value as_histogram(const struct histogram *histogram); /* NULL is an empty one */
struct value as_table(const void *source); /* for the column's nested table */

struct value known_if(bool known, struct value value); /* else null */
struct value present_if(bool present, struct value value); /* else absent */
struct value shown_as(const char *text, struct value value); /* NULL changes nothing */

/* Where a table's function puts its rows. Each format fills one in. */
struct rows {
	const struct table *table;
	bool for_people;
	void (*take)(struct rows *rows, const struct value *values);
	size_t count; /* taken so far */
	char *title;
	char **notes;
	size_t note_count;
};

/* One value for each column, in their order. */
#define ROW(rows, ...)                                        \
	rows_add(rows, (const struct value[]){ __VA_ARGS__ }, \
		 sizeof((const struct value[]){ __VA_ARGS__ }) / sizeof(struct value))
void rows_add(struct rows *rows, const struct value *values, size_t count);

/* For people: another title, and a remark under the table, which is shown even with no rows. */
void rows_retitle(struct rows *rows, const char *format, ...) PRINTF(2, 3);
void rows_note(struct rows *rows, const char *format, ...) PRINTF(2, 3);

#endif
