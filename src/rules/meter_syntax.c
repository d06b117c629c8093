/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the arguments of "meter" and "link", the two actions that take rates. */

#include <string.h>

#include "src/rules/syntax.h"

/* The default burst is a second's tokens divided by this. */
#define BURSTS_PER_S 100
#define METER_KEYS "cir|cbs|eir|ebs|pir|pbs|red|off"
#define METER_MAX (1ULL << 48)
#define LINK_KEYS "bandwidth|latency"
#define LONGEST_LATENCY_S 60

enum key { CIR, CBS, EIR, EBS, PIR, PBS, KEY_COUNT };
enum measure { MEASURE_UNSPECIFIED, MEASURE_BYTES, MEASURE_OPS };

static const char *const key_names[KEY_COUNT] = { "cir", "cbs", "eir", "ebs", "pir", "pbs" };

#define OPS_UNITS 3
static const struct unit meter_units[] = {
	{ "ops|op|pps|packets|pkts", 1 },
	{ "kops|kpps", 1000 },
	{ "mops|mpps", 1000000 },
	{ "kbit|kbits|kbps", 1000 / 8 },
	{ "mbit|mbits|mbps", 1000000 / 8 },
	{ "gbit|gbits|gbps", 1000000000 / 8 },
	{ "tbit|tbits|tbps", 1000000000000 / 8 },
	{ "B|byte|bytes", 1 },
	{ "KiB|k|kb|ki|kbyte|kbytes", 1ULL << 10 },
	{ "MiB|m|mb|mi|mbyte|mbytes", 1ULL << 20 },
	{ "GiB|g|gb|gi|gbyte|gbytes", 1ULL << 30 },
	{ "TiB|t|tb|ti|tbyte|tbytes", 1ULL << 40 },
	{ NULL, 0 },
};

/* These units apply if the name ends in "Bps", in exactly that letter case. */
static const struct unit bytes_per_second[] = {
	{ "Bps", 1 },
	{ "KBps|kibps", 1ULL << 10 },
	{ "MBps|mibps", 1ULL << 20 },
	{ "GBps|gibps", 1ULL << 30 },
	{ "TBps|tibps", 1ULL << 40 },
	{ NULL, 0 },
};

struct given {
	const char *at[KEY_COUNT]; /* An entry is NULL if its key was not given. */
	uint64_t values[KEY_COUNT];
	enum measure measures[KEY_COUNT];
};

static bool read_per_second(struct parser *parser)
{
	return !take_symbol(parser, "/") || take_keyword(parser, "s|sec") ||
	       parser_expected(parser, "'s'", NULL, "rates are per second");
}

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       !strcmp(text + strlen(text) - strlen(ending), ending);
}

static struct word peek_unit(struct parser *parser)
{
	const char *start = parser_skip(parser);
	struct decimal number;
	struct word unit;

	decimal_read(&parser->at, &number);
	unit = peek_identifier(parser);
	parser->at = start;
	return unit;
}

/* Users write "100G" and "1Gb" both for bits and for bytes. */
static bool may_be_bits_or_bytes(const char *unit)
{
	if (word_is(unit, "kib|mib|gib|tib"))
		return ends_with(unit, "b") && strchr("KMGT", *unit);
	if (word_is(unit, "b|kb|mb|gb|tb"))
		return ends_with(unit, "b");
	if (word_is(unit, "kbps|mbps|gbps|tbps"))
		return !ends_with(unit, "Bps") && !ends_with(unit, "bps");
	return word_is(unit, "k|m|g|t");
}

static bool refuse_ambiguous(struct parser *parser, const struct word *unit)
{
	int prefix = *unit->text & ~0x20;

	if (prefix == 'B')
		return parser_fail(parser, unit->start,
				   "'b' may be bits or bytes; write 'kbit' or 'B'");
	return parser_fail(parser, unit->start,
			   "'%s' may be bits or bytes; write '%cbit' or '%ciB'", unit->text, prefix,
			   prefix);
}

static bool counts_ops(const struct unit *unit)
{
	for (size_t i = 0; i < OPS_UNITS; i++)
		if (unit == &meter_units[i])
			return true;
	return false;
}

static bool read_rate(struct parser *parser, const char *what, const struct unit *units,
		      uint64_t *rate, const struct unit **unit)
{
	struct word name = peek_unit(parser);

	if (may_be_bits_or_bytes(name.text))
		return refuse_ambiguous(parser, &name);
	return read_quantity(parser, what, ends_with(name.text, "Bps") ? bytes_per_second : units,
			     rate, unit) &&
	       read_per_second(parser);
}

static bool read_amount(struct parser *parser, enum key key, struct given *given)
{
	const char *start = parser_skip(parser), *name = key_names[key];
	uint64_t *value = &given->values[key];
	const struct unit *unit = NULL;

	if (given->at[key])
		return parser_fail(parser, start, "%s is given twice; keep one", name);
	given->at[key] = start;
	if (key == CIR || key == EIR || key == PIR ?
		    !read_rate(parser, name, meter_units, value, &unit) :
		    !read_quantity(parser, name, meter_units, value, &unit))
		return false;
	if (unit)
		given->measures[key] = counts_ops(unit) ? MEASURE_OPS : MEASURE_BYTES;
	return *value <= METER_MAX ||
	       parser_fail(parser, start, "%s is too large; the maximum is 2^48", name);
}

static bool read_setting(struct parser *parser, struct given *given, struct rule_meter *meter)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (take_key(parser, key_names[key]))
			return read_amount(parser, key, given);
	if (take_keyword(parser, "off")) {
		meter->off = true;
		return true;
	}
	if (!take_key(parser, "red"))
		return parser_expected(parser, "a meter's setting",
				       closest_keyword(parser, METER_KEYS).text,
				       "write it like 'meter cir=1000ops cbs=10'");
	meter->passes_red = take_keyword(parser, "pass");
	return meter->passes_red ||
	       parser_expected(parser, "'pass'", NULL, "leave 'red' out to hold red back");
}

static bool take_another_setting(struct parser *parser, const char *keys)
{
	const char *before = parser->at;

	take_symbol(parser, ",");
	if (peek_keyword(parser, keys) || (peek_comparison(parser) && !peek_action(parser)))
		return true;
	parser->at = before;
	return false;
}

static uint64_t burst(const struct given *given, enum key key, enum key rate)
{
	return given->at[key] ? given->values[key] : max_u64(1, given->values[rate] / BURSTS_PER_S);
}

static bool finish_peak(struct parser *parser, const struct given *given, struct rule_meter *meter)
{
	if (given->at[PIR] && (given->at[EIR] || given->at[EBS]))
		return parser_fail(
			parser, given->at[PIR],
			"pir does not go with eir or ebs; give pir and pbs, or eir and ebs");
	if (given->at[PBS] && !given->at[PIR])
		return parser_fail(parser, given->at[PBS], "pbs needs pir; did you mean 'ebs'?");
	if (given->at[PIR] && given->values[PIR] < meter->cir)
		return parser_fail(parser, given->at[PIR], "pir is below cir; raise it");
	if (given->at[PIR]) {
		meter->pir = given->values[PIR];
		meter->pbs = burst(given, PBS, PIR);
	} else if (given->values[EIR]) {
		meter->pir = meter->cir + given->values[EIR];
		meter->pbs = meter->cbs + burst(given, EBS, EIR);
	} else {
		meter->ebs = given->values[EBS];
	}
	return true;
}

static bool finish_meter(struct parser *parser, const char *start, const struct given *given,
			 struct rule_meter *meter)
{
	meter->cir = given->values[CIR];
	meter->cbs = burst(given, CBS, CIR);
	meter->counts_bytes = given->measures[CIR] != MEASURE_OPS;
	if (meter->off && !given->at[CIR])
		return true;
	if (!meter->cir)
		return parser_fail(parser, given->at[CIR] ? given->at[CIR] : start,
				   "a meter needs a rate above 0; write it like 'cir=1000ops'");
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (given->measures[key] == (meter->counts_bytes ? MEASURE_OPS : MEASURE_BYTES))
			return parser_fail(parser, given->at[key],
					   "bytes and operations are mixed; give %s in cir's unit",
					   key_names[key]);
	if (!finish_peak(parser, given, meter))
		return false;
	if (meter->pir ? !meter->cbs || !meter->pbs : !meter->cbs && !meter->ebs)
		return parser_fail(parser, start, "a burst of 0 lets nothing through; raise it");
	return true;
}

bool read_meter(struct parser *parser, struct rule_action *action)
{
	const char *start = parser_skip(parser);
	struct rule_meter meter = { 0 };
	struct given given = { 0 };

	do {
		if (!read_setting(parser, &given, &meter))
			return false;
	} while (take_another_setting(parser, METER_KEYS));
	return finish_meter(parser, start, &given, &meter) &&
	       (action->meter = parser_keep(parser, &meter, sizeof(meter)));
}

static bool read_bandwidth(struct parser *parser, uint64_t *bandwidth)
{
	const char *start = parser_skip(parser);
	const struct unit *unit;

	if (!read_rate(parser, "a bandwidth", meter_units + OPS_UNITS, bandwidth, &unit))
		return false;
	return (*bandwidth && *bandwidth <= METER_MAX) ||
	       parser_fail(parser, start,
			   "a bandwidth is from 1 to 2^48 bytes a second; write it like '1gbit'");
}

static bool read_latency(struct parser *parser, uint64_t *latency)
{
	const char *start = parser_skip(parser);

	return read_duration(parser, latency) &&
	       (*latency <= LONGEST_LATENCY_S * NS_PER_S ||
		parser_fail(parser, start, "the latency is too long; the maximum is %ds",
			    LONGEST_LATENCY_S));
}

bool read_link(struct parser *parser, struct rule_action *action)
{
	bool given[2] = { false, false };

	do {
		struct word key = peek_word(parser);
		bool is_latency = take_key(parser, "latency");

		if (!is_latency && !take_key(parser, "bandwidth"))
			return parser_expected(parser, "'bandwidth' or 'latency'",
					       closest_keyword(parser, LINK_KEYS).text,
					       "write it like 'link bandwidth=1gbit latency=20us'");
		if (given[is_latency])
			return parser_fail(parser, key.start, "%s is given twice; keep one",
					   key.text);
		given[is_latency] = true;
		if (is_latency ? !read_latency(parser, &action->link.latency) :
				 !read_bandwidth(parser, &action->link.bandwidth))
			return false;
	} while (take_another_setting(parser, LINK_KEYS));
	return true;
}
