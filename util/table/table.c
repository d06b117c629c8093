/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>

#include "util/command/memory.h"
#include "util/table/values.h"

struct value as_absent(void)
{
	return (struct value){ .kind = VALUE_ABSENT };
}

struct value as_null(void)
{
	return (struct value){ .kind = VALUE_NULL };
}

struct value as_uint(uint64_t number)
{
	return (struct value){ .kind = VALUE_UINT, .number = number };
}

struct value as_int(int64_t integer)
{
	return (struct value){ .kind = VALUE_INT, .integer = integer };
}

struct value as_real(double real)
{
	return (struct value){ .kind = VALUE_REAL, .real = real };
}

struct value as_bool(bool truth)
{
	return (struct value){ .kind = VALUE_BOOL, .number = truth };
}

struct value as_text(const char *text)
{
	return (struct value){ .kind = text ? VALUE_TEXT : VALUE_NULL, .text = text };
}

struct value as_ranks(const int *ranks, size_t count)
{
	return (struct value){ .kind = VALUE_RANKS, .ranks = ranks, .rank_count = count };
}

struct value as_histogram(const struct histogram *histogram)
{
	static const struct histogram empty;

	return (struct value){ .kind = VALUE_HISTOGRAM,
			       .histogram = histogram ? histogram : &empty };
}

struct value as_table(const void *source)
{
	return (struct value){ .kind = VALUE_TABLE, .source = source };
}

struct value known_if(bool known, struct value value)
{
	return known ? value : as_null();
}

struct value present_if(bool present, struct value value)
{
	return present ? value : as_absent();
}

struct value shown_as(const char *text, struct value value)
{
	value.shown = text ? text : value.shown;
	return value;
}

void rows_add(struct rows *rows, const struct value *values, size_t count)
{
	assert(count == rows->table->column_count);
	rows->take(rows, values);
	rows->count++;
}

void rows_retitle(struct rows *rows, const char *format, ...)
{
	va_list args;

	free(rows->title);
	va_start(args, format);
	rows->title = must_vformat(format, args);
	va_end(args);
}

void rows_note(struct rows *rows, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	*PUSH(rows->notes, rows->note_count) = must_vformat(format, args);
	va_end(args);
}

void rows_free(struct rows *rows)
{
	for (size_t i = 0; i < rows->note_count; i++)
		free(rows->notes[i]);
	free(rows->notes);
	free(rows->title);
}

const char *const statistic_names[] = { "samples", "mean", "p50", "p90", "p99", "p999", "max" };

void statistics_of(const struct histogram *histogram, uint64_t statistics[STATISTIC_COUNT])
{
	static const double shares[] = { 0.5, 0.9, 0.99, 0.999 };

	*statistics++ = histogram->samples;
	*statistics++ = histogram_mean(histogram);
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		*statistics++ = histogram_quantile(histogram, shares[i]);
	*statistics = histogram->max;
}

char *ranks_text(const struct value *value)
{
	const int *ranks = value->ranks;
	char *text = NULL;
	size_t len;
	FILE *list = must_exist(open_memstream(&text, &len));

	for (size_t i = 0, last; i < value->rank_count; i = last + 1) {
		for (last = i; last + 1 < value->rank_count; last++)
			if (ranks[last + 1] != ranks[last] && ranks[last + 1] != ranks[last] + 1LL)
				break;
		fprintf(list, "%s%d", i ? "," : "", ranks[i]);
		if (ranks[last] > ranks[i])
			fprintf(list, "-%d", ranks[last]);
	}
	fclose(list);
	return must_exist(text);
}
