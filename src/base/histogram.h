/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_HISTOGRAM_H
#define SRC_BASE_HISTOGRAM_H

/*
 * These are log-linear histograms of nanoseconds. Octave 0 holds 0 to 63 exactly, and each later
 * octave cuts a power of two into 64 buckets, so a bucket's midpoint is within 0.8% of its values.
 */

#include "src/base/base.h"

#define OCTAVE_BITS 6
#define OCTAVE_BUCKETS (1U << OCTAVE_BITS)
#define OCTAVE_COUNT 41
#define HISTOGRAM_LIMIT (1ULL << (OCTAVE_COUNT + OCTAVE_BITS - 1))
#define HISTOGRAM_BUCKETS (OCTAVE_COUNT * OCTAVE_BUCKETS)

struct octave {
	uint64_t samples;
	uint64_t weighted_sum;
	uint64_t max;
	uint64_t weights[OCTAVE_BUCKETS];
};

struct histogram {
	uint64_t samples;
	uint64_t weight;
	uint64_t max;
	double weighted_sum;
	uint64_t weights[HISTOGRAM_BUCKETS];
};

/* A double's exponent and leading fraction bits are already a log-linear index. */
static inline unsigned int histogram_bucket(uint64_t value)
{
	union {
		double number;
		uint64_t bits;
	} as = { (double)(int64_t)value };

	if (value < OCTAVE_BUCKETS)
		return (unsigned int)value;
	if (unlikely(value >= HISTOGRAM_LIMIT))
		return HISTOGRAM_BUCKETS - 1;
	return (unsigned int)(as.bits >> (52 - OCTAVE_BITS)) -
	       (1022 + OCTAVE_BITS) * OCTAVE_BUCKETS;
}

/* An octave has one writer, and others may read it meanwhile. */
static inline void octave_add(struct octave *octave, unsigned int bucket, uint64_t value,
			      uint64_t weight)
{
	OWNER_ADD(octave->samples, 1);
	OWNER_ADD(octave->weighted_sum, value * weight);
	OWNER_ADD(octave->weights[bucket % OCTAVE_BUCKETS], weight);
	if (value > LOAD(octave->max))
		STORE(octave->max, value);
}

/* Returns the smallest value that a bucket holds. */
uint64_t histogram_bucket_floor(unsigned int bucket);

void histogram_add_octave(struct histogram *histogram, unsigned int index,
			  const struct octave *octave);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The quantile and the mean are 0 for an empty histogram. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);
uint64_t histogram_mean(const struct histogram *histogram);

/* Size class 0 is for length 0. Class k is for lengths above 2^(k-2), up to 2^(k-1). */
#define SIZE_CLASS_COUNT 66

static inline unsigned int size_class_of(uint64_t len)
{
	return len <= 1 ? (unsigned int)len : 65 - (unsigned int)__builtin_clzll(len - 1);
}

static inline uint64_t size_class_limit(unsigned int size_class)
{
	return !size_class ? 0 : size_class > 64 ? UINT64_MAX : 1ULL << (size_class - 1);
}

#endif
