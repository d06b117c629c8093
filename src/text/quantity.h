/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_QUANTITY_H
#define SRC_TEXT_QUANTITY_H

/* Reads numbers and their units, for rules and options alike: exactly, and in any locale. */

#include "src/base/base.h"

/* A list of these ends with NULL names. */
struct unit {
	const char *names; /* separated by '|' */
	uint64_t factor;
};

extern const struct unit size_units[]; /* in bytes */
extern const struct unit time_units[]; /* in nanoseconds */

/* In any letter case. NULL if there is no such unit. */
const struct unit *unit_find(const struct unit *units, const char *name);

/* whole + fraction / scale */
struct decimal {
	uint64_t whole;
	uint64_t fraction;
	uint64_t scale;
};

enum decimal_result {
	DECIMAL_READ,
	DECIMAL_MISSING,
	DECIMAL_TOO_LARGE,
	DECIMAL_TOO_FINE, /* it was read, but less what followed the ninth decimal */
};

/* Reads 12, 1_000, 0x1f, 1.5 or .5, and moves the text past it. */
enum decimal_result decimal_read(const char **text, struct decimal *number);
/* Rounds down. Returns false if the product does not fit. */
bool decimal_multiply(const struct decimal *number, uint64_t factor, uint64_t *product);

#endif
