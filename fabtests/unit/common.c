/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The histogram, the map, and text for people. */

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "src/base/histogram.h"
#include "src/base/map.h"
#include "src/job/settings.h"
#include "src/text/text.h"
#include "src/text/units.h"

#define VALUES 20000

static uint64_t next_random(uint64_t *state)
{
	return hash_u64(hash_u64(++*state));
}

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void add(struct histogram *histogram, uint64_t value)
{
	unsigned int bucket = histogram_bucket(value);
	struct octave octave = { 0 };

	octave_add(&octave, bucket, value, 1);
	histogram_add_octave(histogram, bucket / OCTAVE_BUCKETS, &octave);
}

static void buckets_tile_the_range(void **state UNUSED)
{
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		assert_int_equal(histogram_bucket(histogram_bucket_floor(bucket)), bucket);
		assert_int_equal(histogram_bucket(histogram_bucket_floor(bucket + 1) - 1), bucket);
	}
	assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

static void merged_quantiles_are_within_a_percent(void **state UNUSED)
{
	static struct histogram halves[2];
	static uint64_t values[VALUES];
	uint64_t seed = 1;

	for (size_t i = 0; i < VALUES; i++) {
		values[i] = next_random(&seed) >> (20 + next_random(&seed) % 44);
		add(&halves[i % 2], values[i]);
	}
	histogram_merge(&halves[0], &halves[1]);
	qsort(values, VALUES, sizeof(*values), ascending);
	for (size_t rank = 1; rank <= VALUES; rank += 7) {
		uint64_t truth = values[rank - 1];

		assert_in_range(histogram_quantile(&halves[0], ((double)rank - 0.5) / VALUES),
				truth - truth / 100, truth + truth / 100);
	}
	assert_int_equal(halves[0].max, values[VALUES - 1]);
}

static void size_classes_end_at_powers_of_two(void **state UNUSED)
{
	for (unsigned int size_class = 0; size_class + 1 < SIZE_CLASS_COUNT; size_class++) {
		assert_int_equal(size_class_of(size_class_limit(size_class)), size_class);
		assert_int_equal(size_class_of(size_class_limit(size_class) + 1), size_class + 1);
	}
	assert_int_equal(size_class_limit(size_class_of(64)), 64);
}

static void a_map_agrees_with_an_array(void **state UNUSED)
{
	static void *reference[1000];
	struct map map = { 0 };
	uint64_t seed = 2;

	for (uintptr_t step = 1; step < VALUES; step++) {
		uint64_t key = next_random(&seed) % ARRAY_SIZE(reference);

		assert_ptr_equal(map_get(&map, key << 40), reference[key]);
		reference[key] = step % 3 ? (void *)step : NULL;
		assert_int_equal(map_put(&map, key << 40, reference[key]), 0);
	}
	map_free(&map);
}

static void quantities_have_three_figures(void **state UNUSED)
{
	assert_string_equal(format_ns(999).text, "999 ns");
	assert_string_equal(format_ns(1254).text, "1.25 us");
	assert_string_equal(format_ns(12960000).text, "13.0 ms");
	assert_string_equal(format_ns(99970).text, "100 us");
	assert_string_equal(format_bytes(65536).text, "64 KiB");
	assert_string_equal(format_count(1234567).text, "1,234,567");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void text_stays_printable_utf8(void **state UNUSED)
{
	char text[] = "n\xc3\xa9\x1b[1m\xff\xc2\x9b\xed\xa0\x80\xe2\x82", cut[3];

	TEXT_COPY(cut, "n\xc3\xa9");
	assert_string_equal(cut, "n");
	text_make_printable(text);
	assert_string_equal(text, "n\xc3\xa9?[1m????????");
}

static uint64_t limit_for(const char *typed)
{
	setenv("FI_PERF_LIMIT", typed, 1);
	return setting_value(SETTING_PERF_LIMIT);
}

static void a_quoted_word_is_printable(void **state UNUSED)
{
	char quoted[64];

	text_quote(quoted, sizeof(quoted), "it's \033[2J\xc2\xb5");
	assert_string_equal(quoted, "'it'\\''s '$'\\033''[2J\xc2\xb5'");
}

static void settings_are_read_as_people_type_them(void **state UNUSED)
{
	assert_int_equal(limit_for("65536"), 65536);
	assert_int_equal(limit_for(" 2 MiB\r"), 2 << 20);
	assert_int_equal(limit_for("1G"), 1 << 30);
	assert_int_equal(limit_for("18446744073709551616"), 256 << 20);
	assert_int_equal(limit_for("17179869185g"), 256 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_tile_the_range),
		cmocka_unit_test(merged_quantiles_are_within_a_percent),
		cmocka_unit_test(size_classes_end_at_powers_of_two),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(quantities_have_three_figures),
		cmocka_unit_test(text_stays_printable_utf8),
		cmocka_unit_test(a_quoted_word_is_printable),
		cmocka_unit_test(settings_are_read_as_people_type_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
