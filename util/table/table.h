/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_TABLE_H
#define UTIL_TABLE_TABLE_H

/*
 * A table describes one kind of entity. Its columns have a name, a unit and a getter, and its
 * rows() function lists the entities. Each format chooses columns and calls their getters.
 * util/views/errors.c is a short example.
 */

#include "util/table/value.h"

enum column_unit {
	UNIT_TEXT, /* Lists of ranks are text too. */
	UNIT_BOOL,
	UNIT_PLAIN, /* The number has no unit; a rank is one. */
	UNIT_HEX,
	UNIT_COUNT, /* This and the next three are quantities, in the order that prometheus.c uses. */
	UNIT_BYTES,
	UNIT_NS,
	UNIT_SHARE, /* The value is from 0 to 1, and text shows it in percent. */
	UNIT_HISTOGRAM, /* The histogram is of nanoseconds, and the column's name ends in _ns. */
	UNIT_TABLE, /* CSV includes a nested table only if it is a LAYOUT_OBJECT. */
};

/* These flags are ORed with a column's unit. */
#define UNIT_MASK 0xf
#define KEY 0x10 /* The column identifies the row, in another run too. */
#define RUN_KEY 0x20 /* The column identifies the row within one run only, as a pid does. */
#define TOTAL 0x40 /* The value accumulates as the job runs, so 'fiscope top' shows its rate. */
#define CLOCK 0x80 /* The column is the time over which the row's totals accumulated. */
#define EXTRA 0x100 /* JSON and CSV omit the column unless it is picked. */
#define DASH 0x200 /* Text shows "-" for zero. */
#define OPTIONAL 0x400 /* Text omits the column if all its cells are blank or "-". */
#define MINOR 0x800 /* Text omits the column if the terminal is too narrow. */
#define ELIDED 0x1000 /* Text cuts the start of the cells if the terminal is too narrow. */
#define LEFT 0x2000 /* Text aligns the column to the left although it holds numbers. */
#define PER_SECOND 0x4000 /* A subtraction has turned the column's totals into rates. */

struct column {
	const char *name; /* The name is the key in JSON and CSV. */
	const char *heading; /* Text and HTML omit a column that has no heading. */
	enum column_unit unit;
	unsigned int flags;
	const struct table *nested; /* A column of UNIT_TABLE holds this table. */
	/*
	 * Choosing a column for output sets its index in columns.list, and statistic to 1 plus the
	 * index in statistic_names, or to 0 if none is picked.
	 */
	size_t index;
	size_t statistic;
};

struct columns {
	const struct column *list;
	size_t count;
	struct value (*get)(const void *row, const void *source, size_t index);
};

/*
 * Defines a struct columns from a macro that lists COLUMN(name, heading, unit | flags, getter).
 * A getter is an expression for VALUE(), in which `row` points to a row of the given type and
 * `source` is the table's source. Initialisers such as .nested may follow it.
 */
#define DEFINE_COLUMNS(name, type, LIST)                                                          \
	static struct value name##_get(const void *data, const void *source UNUSED, size_t index) \
	{                                                                                         \
		enum { LIST(COLUMN_INDEX) };                                                      \
		__typeof__(const type) *row = data;                                               \
                                                                                                  \
		switch (index) {                                                                  \
			LIST(COLUMN_GETTER)                                                       \
		default:                                                                          \
			return as_absent();                                                       \
		}                                                                                 \
	}                                                                                         \
	static const struct column name##_list[] = { LIST(COLUMN_ENTRY) };                        \
	static const struct columns name = { name##_list, ARRAY_SIZE(name##_list), name##_get }

#define COLUMN_INDEX(name, ...) column_##name,
#define COLUMN_GETTER(name, heading, traits, getter, ...) \
	case column_##name:                               \
		return VALUE(getter);
#define COLUMN_ENTRY(name_, heading_, traits, getter, ...) \
	{ .name = #name_,                                  \
	  .heading = (heading_),                           \
	  .unit = UNIT_MASK & (traits),                    \
	  .flags = ~UNIT_MASK & (traits),                  \
	  __VA_ARGS__ },

/*
 * Lists columns as "name", "name=heading", or "name.p50=heading" for a histogram's statistic. A
 * "?" in front makes the column MINOR.
 */
#define PICK(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A Prometheus metric. Rows with equal labels are added up, and times become seconds. */
struct exported_metric {
	const char *name; /* It follows "fiscope_", and a name that ends in _total is a counter. */
	const char *column; /* If this is NULL, the metric counts the rows. */
	const char *help;
	const char *const
		*labels; /* This picks "column" or "column=label"; the default is the keys. */
	bool (*includes)(const void *row);
};

#define METRIC(name_, column_, ...)                                       \
	{                                                                 \
		.name = (name_), .column = (column_), .help = __VA_ARGS__ \
	}
#define METRICS(...) ((const struct exported_metric[]){ __VA_ARGS__, { 0 } })

/* The layout is the table's shape in JSON. */
enum layout {
	LAYOUT_LIST, /* An array has an object for each row. */
	LAYOUT_OBJECT, /* The only row is an object, and an empty table is null. */
	LAYOUT_MEMBERS, /* The one row's keys are added to the enclosing object. */
	LAYOUT_MAP, /* An object maps the first column to the second. */
};

struct rows;

/* A view is a table that shares the columns of another, and picks some columns and rows. */
struct table {
	const char *name; /* The name is the key in JSON and the argument of --table. */
	const char *title;
	const struct columns *columns;
	void (*rows)(struct rows *rows, const void *source); /* It may be called more than once. */
	enum layout layout;
	const char *const *pick;
	const char *const *text_pick; /* If this is set, text and HTML use it instead. */
	bool (*includes)(const void *row);
	size_t most_rows; /* Text shows at most this many unless all are asked for; 0 is no limit. */
	const char *order; /* If rows are left out, text keeps those highest in this column. */
	const struct exported_metric
		*metrics; /* The default is one for each quantity with a heading. */
};

/* A format opens one of these, and table->rows() adds rows to it. */
struct rows {
	const struct table *table;
	const void *source;
	bool for_text; /* The format is text or HTML. */
	/* Only the rows highest in table->order will be shown, so others may just be counted. */
	bool wants_highest;
	struct column *columns; /* The format has chosen these. */
	size_t column_count;
	void (*take)(struct rows *rows, const void *row);
	size_t count;
	char *title;
	char **notes;
	size_t note_count;
};

/* The row need only last until this returns. */
void rows_add(struct rows *rows, const void *row);
/* Text and HTML show a note beneath the table, even if it has no rows. */
void rows_note(struct rows *rows, const char *format, ...) PRINTF(2, 3);
void rows_retitle(struct rows *rows, const char *format, ...) PRINTF(2, 3);

/*
 * The remaining functions are for formats. rows_open() chooses the columns that the table picks, or
 * else the format's default columns.
 */
void rows_open(struct rows *rows, const struct table *table, const void *source, bool for_text);
/* Passes each row to take(), and replaces the count, title and notes of an earlier pass. */
void rows_visit(struct rows *rows, void (*take)(struct rows *rows, const void *row));
void rows_close(struct rows *rows);
/* Returns the column that one item of a PICK() names. */
struct column column_pick(const struct table *table, const char *pick);
/* The caller frees the value. */
struct value rows_value(const struct rows *rows, const void *row, const struct column *column);

static inline bool is_quantity(const struct column *column)
{
	return column->unit >= UNIT_COUNT && column->unit <= UNIT_SHARE &&
	       !(column->flags & (KEY | RUN_KEY));
}

#define EACH_COLUMN(name, rows)                     \
	for (struct column *name = (rows)->columns; \
	     name && name < (rows)->columns + (rows)->column_count; name++)

#endif
