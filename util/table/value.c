/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/command/memory.h"

/* A snapshot may hold a histogram for each rank, so a value omits the empty buckets. */
struct sparse_histogram {
	uint64_t samples;
	uint64_t max;
	double weighted_sum;
	uint64_t count;
	struct {
		uint64_t index;
		uint64_t weight;
	} buckets[];
};

struct value as_is(struct value value)
{
	return value;
}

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

static struct value copy_of(enum value_kind kind, const void *memory, size_t size)
{
	return (struct value){ .kind = kind,
			       .memory =
				       size ? memcpy(must_exist(malloc(size)), memory, size) : NULL,
			       .size = size };
}

struct value as_text(const char *text)
{
	return text ? copy_of(VALUE_TEXT, text, strlen(text) + 1) : as_null();
}

struct value as_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = must_vformat(format, args);
	va_end(args);
	return (struct value){ .kind = VALUE_TEXT, .text = text, .size = strlen(text) + 1 };
}

struct value as_ranks(const int *ranks, size_t count)
{
	return copy_of(VALUE_RANKS, ranks, count * sizeof(*ranks));
}

struct value as_histogram(const struct histogram *histogram)
{
	struct sparse_histogram *sparse;
	size_t size = sizeof(*sparse);

	for (size_t i = 0; histogram && i < HISTOGRAM_BUCKETS; i++)
		size += histogram->weights[i] ? sizeof(*sparse->buckets) : 0;
	sparse = must_calloc(1, size);
	if (histogram)
		*sparse = (struct sparse_histogram){ histogram->samples, histogram->max,
						     histogram->weighted_sum, 0 };
	for (size_t i = 0; histogram && i < HISTOGRAM_BUCKETS; i++) {
		if (histogram->weights[i]) {
			sparse->buckets[sparse->count].index = i;
			sparse->buckets[sparse->count++].weight = histogram->weights[i];
		}
	}
	return (struct value){ .kind = VALUE_HISTOGRAM, .histogram = sparse, .size = size };
}

struct value as_table(const void *source)
{
	return (struct value){ .kind = VALUE_TABLE, .source = source };
}

struct value as_shown(const char *shown, struct value value)
{
	if (shown) {
		free(value.shown);
		value.shown = must_exist(strdup(shown));
	}
	return value;
}

struct value value_copy(const struct value *value)
{
	struct value copy = value->size ? copy_of(value->kind, value->memory, value->size) : *value;

	copy.shown = NULL;
	return as_shown(value->shown, copy);
}

void value_free(struct value *value)
{
	if (value->size)
		free(value->memory);
	free(value->shown);
	*value = as_absent();
}

bool value_is_number(const struct value *value)
{
	return value->kind == VALUE_UINT || value->kind == VALUE_INT || value->kind == VALUE_REAL;
}

double value_number(const struct value *value)
{
	if (value->kind == VALUE_UINT || value->kind == VALUE_BOOL)
		return (double)value->number;
	if (value->kind == VALUE_INT)
		return (double)value->integer;
	return value->kind == VALUE_REAL ? value->real : 0;
}

uint64_t value_hash(const struct value *value)
{
	if (value->size)
		return hash_bytes(value->memory, value->size);
	return value_is_known(value) ? hash_u64(value->number) + 1 : 0;
}

static char *ranks_text(const int *ranks, size_t count)
{
	char *text = NULL;
	size_t len;
	FILE *list = must_exist(open_memstream(&text, &len));

	for (size_t i = 0, last; i < count; i = last + 1) {
		for (last = i; last + 1 < count; last++)
			if (ranks[last + 1] != ranks[last] && ranks[last + 1] != ranks[last] + 1LL)
				break;
		fprintf(list, "%s%d", i ? "," : "", ranks[i]);
		if (ranks[last] > ranks[i])
			fprintf(list, "-%d", ranks[last]);
	}
	fclose(list);
	return must_exist(text);
}

char *value_text(const struct value *value)
{
	if (value->kind == VALUE_UINT)
		return must_format("%" PRIu64, value->number);
	if (value->kind == VALUE_INT)
		return must_format("%" PRId64, value->integer);
	if (value->kind == VALUE_REAL && isfinite(value->real))
		return must_format("%.15g", value->real);
	if (value->kind == VALUE_BOOL)
		return must_format("%s", value->number ? "true" : "false");
	if (value->kind == VALUE_RANKS)
		return ranks_text(value->ranks, value->size / sizeof(*value->ranks));
	return must_format("%s", value->kind == VALUE_TEXT ? value->text : "");
}

void value_histogram(const struct value *value, struct histogram *histogram)
{
	const struct sparse_histogram *sparse = value->histogram;

	memset(histogram, 0, sizeof(*histogram));
	if (value->kind != VALUE_HISTOGRAM)
		return;
	histogram->samples = sparse->samples;
	histogram->max = sparse->max;
	histogram->weighted_sum = sparse->weighted_sum;
	for (size_t i = 0; i < sparse->count; i++) {
		histogram->weights[sparse->buckets[i].index] = sparse->buckets[i].weight;
		histogram->weight += sparse->buckets[i].weight;
	}
}

const char *const statistic_names[] = { "samples", "mean", "p50", "p90", "p99", "p999", "max" };

void value_statistics(const struct value *value, uint64_t statistics[STATISTIC_COUNT])
{
	static const double quantiles[] = { 0.5, 0.9, 0.99, 0.999 };
	struct histogram histogram;

	value_histogram(value, &histogram);
	*statistics++ = histogram.samples;
	*statistics++ = histogram_mean(&histogram);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		*statistics++ = histogram_quantile(&histogram, quantiles[i]);
	*statistics = histogram.max;
}
