/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/quantity.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/command.h"

#define MOST_UNITS 4

static const struct unit {
	const char *names; /* separated by '|' */
	uint64_t worth;
} units[][MOST_UNITS + 1] = {
	[QUANTITY_COUNT] = { { "|", 1 } },
	[QUANTITY_BYTES] = { { "|b", 1 },
			     { "k|kb|kib", 1 << 10 },
			     { "m|mb|mib", 1 << 20 },
			     { "g|gb|gib", 1 << 30 } },
	[QUANTITY_NS] = { { "|s", NS_PER_S },
			  { "ms", NS_PER_MS },
			  { "m|min", 60 * NS_PER_S },
			  { "h", 3600 * NS_PER_S } },
};

uint64_t parse_quantity(const char *option, const char *text, struct quantity quantity)
{
	bool decimal = isdigit((unsigned char)*text) && !strpbrk(text, "xXeE");
	char *name;
	double number = strtod(text, &name);

	for (const struct unit *unit = units[quantity.kind]; decimal && unit->names; unit++) {
		double value = number * (double)unit->worth;

		if (text_list_find(unit->names, '|', name) >= 0 && value >= (double)quantity.min &&
		    value <= (double)quantity.max && (unit->worth > 1 || !strchr(text, '.')))
			return (uint64_t)value;
	}
	usage_error("--%s takes %s, not '%s'", option, quantity.wanted, text);
}
