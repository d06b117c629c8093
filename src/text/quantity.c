/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/text/quantity.h"

#include "src/text/text.h"

#define FINEST_SCALE 1000000000

const struct unit size_units[] = {
	{ "b|byte|bytes", 1 },	       { "k|kb|ki|kib", 1ULL << 10 }, { "m|mb|mi|mib", 1ULL << 20 },
	{ "g|gb|gi|gib", 1ULL << 30 }, { "t|tb|ti|tib", 1ULL << 40 }, { NULL, 0 },
};

const struct unit time_units[] = {
	{ "ns|nsec", 1 },
	{ "us|usec|\xc2\xb5s|\xc2\xb5sec", NS_PER_US },
	{ "ms|msec", NS_PER_MS },
	{ "s|sec|secs|second|seconds", NS_PER_S },
	{ "min|mins|minute|minutes", 60 * NS_PER_S },
	{ "h|hour|hours", 3600 * NS_PER_S },
	{ NULL, 0 },
};

const struct unit *unit_find(const struct unit *units, const char *name)
{
	for (; units->names; units++)
		if (text_list_find(units->names, '|', name) >= 0)
			return units;
	return NULL;
}

static unsigned int digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return (unsigned int)(digit - '0');
	digit |= 0x20;
	return digit >= 'a' && digit <= 'f' ? (unsigned int)(digit - 'a' + 10) : 16;
}

enum decimal_result decimal_read(const char **text, struct decimal *number)
{
	enum decimal_result result = DECIMAL_READ;
	const char *at = *text;
	unsigned int base = 10;

	*number = (struct decimal){ .scale = 1 };
	if (digit_value(at[*at == '.']) >= 10)
		return DECIMAL_MISSING;
	if (at[0] == '0' && (at[1] | 0x20) == 'x' && digit_value(at[2]) < 16) {
		base = 16;
		at += 2;
	}
	for (; digit_value(*at) < base; at++) {
		if (__builtin_mul_overflow(number->whole, base, &number->whole) ||
		    __builtin_add_overflow(number->whole, digit_value(*at), &number->whole))
			return DECIMAL_TOO_LARGE;
		at += at[1] == '_' && digit_value(at[2]) < base;
	}
	if (base == 10 && *at == '.' && digit_value(at[1]) < 10) {
		for (at++; digit_value(*at) < 10; at++) {
			if (number->scale == FINEST_SCALE) {
				result = DECIMAL_TOO_FINE;
				continue;
			}
			number->fraction = number->fraction * 10 + digit_value(*at);
			number->scale *= 10;
		}
	}
	*text = at;
	return result;
}

bool decimal_multiply(const struct decimal *number, uint64_t factor, uint64_t *product)
{
	uint64_t part = factor / number->scale * number->fraction +
			factor % number->scale * number->fraction / number->scale;

	return !__builtin_mul_overflow(number->whole, factor, product) &&
	       !__builtin_add_overflow(*product, part, product);
}
