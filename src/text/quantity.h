/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_QUANTITY_H
#define SRC_TEXT_QUANTITY_H

/* Parses numbers and their units for rules and options, exactly and in any locale. */

#include "src/base/base.h"

/* An array of units ends with one whose names is NULL. */
struct unit {
	const char *names; /* The names are separated by '|'. */
	uint64_t factor;
};

extern const struct unit size_units[]; /* The factors give bytes. */
extern const struct unit time_units[]; /* The factors give nanoseconds. */

/* Ignores letter case, and returns NULL if there is no such unit. */
const struct unit *unit_find(const struct unit *units, const char *name);

/* The value is whole + fraction / scale. */
struct decimal {
	uint64_t whole;
	uint64_t fraction;
	uint64_t scale;
};

enum decimal_result {
	DECIMAL_READ,
	DECIMAL_MISSING,
	DECIMAL_TOO_LARGE,
	DECIMAL_TOO_FINE, /* The number was read, but only to nine decimals. */
};

/* Reads 12, 1_000, 0x1f, 1.5 or .5, and advances *text past it. */
enum decimal_result decimal_read(const char **text, struct decimal *number);
/* Rounds down. Returns false if the product does not fit. */
bool decimal_multiply(const struct decimal *number, uint64_t factor, uint64_t *product);

#endif
