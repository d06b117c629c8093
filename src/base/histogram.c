/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/base/histogram.h"

uint64_t histogram_bucket_floor(unsigned int bucket)
{
	unsigned int octave = bucket / OCTAVE_BUCKETS;

	return octave ? (uint64_t)(OCTAVE_BUCKETS + bucket % OCTAVE_BUCKETS) << (octave - 1) :
			bucket;
}

void histogram_add_octave(struct histogram *histogram, unsigned int index,
			  const struct octave *octave)
{
	histogram->samples += octave->samples;
	histogram->weighted_sum += (double)octave->weighted_sum;
	histogram->max = max_u64(histogram->max, octave->max);
	for (unsigned int i = 0; i < OCTAVE_BUCKETS; i++) {
		histogram->weights[index * OCTAVE_BUCKETS + i] += octave->weights[i];
		histogram->weight += octave->weights[i];
	}
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	into->samples += from->samples;
	into->weight += from->weight;
	into->weighted_sum += from->weighted_sum;
	into->max = max_u64(into->max, from->max);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->weights[i] += from->weights[i];
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
	double wanted = share * (double)histogram->weight;
	uint64_t seen = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->weights[i];
		if (histogram->weights[i] && (double)seen >= wanted)
			return min_u64((histogram_bucket_floor(i) + histogram_bucket_floor(i + 1)) /
					       2,
				       histogram->max);
	}
	return 0;
}

uint64_t histogram_mean(const struct histogram *histogram)
{
	double mean = histogram->weight ? histogram->weighted_sum / (double)histogram->weight : 0;

	return mean + 0.5 < (double)histogram->max ? (uint64_t)(mean + 0.5) : histogram->max;
}
