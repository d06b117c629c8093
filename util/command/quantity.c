/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/command/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "src/text/quantity.h"
#include "util/command/command.h"

/* Returns 0 if the name is not a unit of that kind. */
static uint64_t factor_of(enum quantity_kind kind, const char *name)
{
	const struct unit *unit;

	if (!*name)
		return kind == QUANTITY_NS ? NS_PER_S : 1;
	if (kind == QUANTITY_COUNT)
		return 0;
	/* "m" means minutes, as in sleep(1). time_units, which flow rules share, has only "min". */
	if (kind == QUANTITY_NS && !strcasecmp(name, "m"))
		name = "min";
	unit = unit_find(kind == QUANTITY_NS ? time_units : size_units, name);
	return unit ? unit->factor : 0;
}

/* Scripts print numbers such as 5. and 1e-05. Returns the power of ten, and advances the text. */
static long read_exponent(const char **text)
{
	const char *at = *text += **text == '.';

	if (tolower((unsigned char)*at) != 'e' ||
	    !isdigit((unsigned char)at[1 + (at[1] == '-' || at[1] == '+')]))
		return 0;
	return strtol(at + 1, (char **)text, 10);
}

uint64_t parse_quantity(const char *option, const char *text, struct quantity quantity)
{
	const char *rest = text;
	struct decimal number;
	enum decimal_result result = decimal_read(&rest, &number);
	long exponent = read_exponent(&rest);
	uint64_t factor = factor_of(quantity.kind, rest);
	long double value =
		((long double)number.whole + (long double)number.fraction / number.scale) * factor *
		powl(10, exponent);
	bool splits_a_unit = factor == 1 && quantity.kind != QUANTITY_NS && value != floorl(value);

	if ((result == DECIMAL_READ || result == DECIMAL_TOO_FINE) && factor && !splits_a_unit &&
	    roundl(value) >= quantity.min && roundl(value) <= quantity.max)
		return (uint64_t)roundl(value);
	usage_error("--%s takes %s, not '%s'", option, quantity.wanted, text);
}
