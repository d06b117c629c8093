/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_METER_H
#define SRC_RULES_METER_H

/*
 * These are the colour-blind three-colour markers of RFC 2697 and RFC 2698, with one difference. An
 * operation larger than every bucket would stay red for ever, so it passes once the buckets are
 * full, and leaves them negative. The caller serialises access to a meter.
 */

#include "src/rules/rule.h"

struct meter_bucket {
	int64_t tokens;
	uint64_t part; /* This is the fraction of the next token, in billionths. */
};

struct meter {
	const struct rule_meter *profile;
	uint64_t filled_at;
	struct meter_bucket committed;
	struct meter_bucket second; /* This is the excess bucket, or the peak bucket. */
};

/* One call of meter_mark() took this many tokens from each bucket. */
struct meter_charge {
	int64_t committed;
	int64_t second;
};

void meter_start(struct meter *meter, const struct rule_meter *profile, uint64_t now);
enum meter_colour meter_mark(struct meter *meter, uint64_t now, uint64_t len,
			     struct meter_charge *charge);
void meter_refund(struct meter *meter, const struct meter_charge *charge);

#endif
