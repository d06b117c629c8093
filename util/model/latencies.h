/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LATENCIES_H
#define UTIL_MODEL_LATENCIES_H

/* How long transmits took on each link, by operation and size class. */

#include "util/model/rails.h"

enum period { WHOLE_RUN, SLOWEST_STRETCH, PERIOD_COUNT };

struct latency {
	int from;
	int to;
	const struct rail *rail; /* NULL if the record does not say */
	uint8_t code;
	uint8_t size_class;
	bool on_same_host;
	uint8_t samples;
	uint8_t rounds; /* times that all its transmits had completed; stops at STRETCH_ROUNDS */
	uint16_t least[PERIOD_COUNT]; /* histogram buckets */
	uint64_t mean;
	uint64_t count; /* an estimate of those that the mean is of */
};

struct latencies {
	struct latency *list;
	size_t count;
};

#endif
