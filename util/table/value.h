/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_VALUE_H
#define UTIL_TABLE_VALUE_H

/* A value is the content of one cell of a table. It owns what it points to, except a source. */

#include "src/base/histogram.h"

enum value_kind {
	VALUE_ABSENT, /* The column does not apply to the row, so JSON omits the key. */
	VALUE_NULL, /* The value is unknown, and text shows "-". */
	VALUE_UINT,
	VALUE_INT,
	VALUE_REAL,
	VALUE_BOOL,
	VALUE_TEXT,
	VALUE_RANKS,
	VALUE_HISTOGRAM,
	VALUE_TABLE,
};

struct value {
	enum value_kind kind;
	union {
		uint64_t number;
		int64_t integer;
		double real;
		char *text;
		int *ranks;
		struct sparse_histogram *histogram;
		void *memory; /* This aliases the three pointers above. */
		const void *source; /* The column's nested table takes its rows from this. */
	};
	size_t size; /* The value owns this many bytes of memory. */
	char *shown; /* If this is set, text and HTML show it instead. */
};

struct value as_is(struct value value);
struct value as_absent(void);
struct value as_null(void);
struct value as_uint(uint64_t number);
struct value as_int(int64_t integer);
struct value as_real(double real);
struct value as_text(const char *text); /* A NULL text gives null. */
struct value as_format(const char *format, ...) PRINTF(1, 2);
struct value as_ranks(const int *ranks, size_t count); /* JSON has an array, and text "0-3,8". */
struct value as_histogram(const struct histogram *histogram); /* A NULL one counts as empty. */
struct value as_table(const void *source);
struct value as_shown(const char *shown, struct value value); /* A NULL text changes nothing. */

/* Converts a number, a string or a histogram to a value, according to its type. */
/* clang-format off */
#define VALUE(x) _Generic((x),                                                   \
	struct value: as_is, char *: as_text, const char *: as_text,             \
	struct histogram *: as_histogram, const struct histogram *: as_histogram, \
	double: as_real, short: as_int, int: as_int, long: as_int, default: as_uint)(x)
/* clang-format on */

/* KNOWN_IF() and PRESENT_IF() evaluate x only if the condition holds. */
#define KNOWN_IF(condition, x) ((condition) ? VALUE(x) : as_null())
#define PRESENT_IF(condition, x) ((condition) ? VALUE(x) : as_absent())
#define SHOWN_AS(text, x) as_shown(text, VALUE(x))

struct value value_copy(const struct value *value);
void value_free(struct value *value);

static inline bool value_is_known(const struct value *value)
{
	return value->kind > VALUE_NULL;
}

bool value_is_number(const struct value *value);
/* Returns 0 for a value that is not a number or a truth value. */
double value_number(const struct value *value);
uint64_t value_hash(const struct value *value);
/* Returns the value in its base unit, or "" if it is unknown, for the caller to free. */
char *value_text(const struct value *value);

/* Expands a histogram. Any other value gives an empty one. */
void value_histogram(const struct value *value, struct histogram *histogram);

/* A histogram is summarised by its number of samples and then six times. */
#define STATISTIC_COUNT 7
extern const char *const statistic_names[STATISTIC_COUNT];
void value_statistics(const struct value *value, uint64_t statistics[STATISTIC_COUNT]);

#endif
