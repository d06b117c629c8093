/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_QUANTITY_H
#define UTIL_COMMAND_QUANTITY_H

/* This parses the numbers that options take, such as 100M or 1.5s. */

#include <stdint.h>

enum quantity_kind { QUANTITY_COUNT, QUANTITY_BYTES, QUANTITY_NS };

struct quantity {
	const char *wanted; /* This completes the message "--OPTION takes". */
	enum quantity_kind kind;
	uint64_t min;
	uint64_t max;
};

/* Exits with a usage error unless the text is such a quantity. */
uint64_t parse_quantity(const char *option, const char *text, struct quantity quantity);

#endif
