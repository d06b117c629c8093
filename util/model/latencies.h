/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LATENCIES_H
#define UTIL_MODEL_LATENCIES_H

/*
 * A latency says how long transmits of one operation and size class took from one rank to another.
 * A stretch is STRETCH_ROUNDS rounds, and a round ends when no transmit is outstanding.
 */

#include "util/model/rails.h"

enum period { WHOLE_RUN, SLOWEST_STRETCH, PERIOD_COUNT };

struct latency {
	int from;
	int to;
	const struct rail *rail; /* The rail is NULL if the record does not say. */
	uint8_t code;
	uint8_t size_class;
	bool on_same_host;
	uint8_t samples;
	uint8_t rounds; /* This many rounds have ended, up to STRETCH_ROUNDS. */
	/* Each period's least latency is a histogram bucket's index. */
	uint16_t least[PERIOD_COUNT];
	uint64_t mean;
	uint64_t count; /* The mean covers about this many transmits. */
};

/* Returns a key that is equal for latencies which should be about the same. */
static inline uint64_t latency_kind(const struct latency *latency)
{
	return (uint64_t)latency->code << 9 | latency->size_class << 1 | latency->on_same_host;
}

/* Adds the latency in counts to the process, if enough transmits to a known rank were timed. */
void latencies_add(struct process *process, const struct record_counts *counts,
		   const struct rail *rail);
/*
 * If the process has more than max_peers peers, keeps about that many at random, and the slowest.
 */
void latencies_thin(struct process *process, size_t max_peers);

#endif
