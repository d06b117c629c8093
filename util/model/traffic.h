/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_TRAFFIC_H
#define UTIL_MODEL_TRAFFIC_H

/* This part has one process's libfabric transfers, in all and over time. */

#include "util/model/series.h"

struct traffic {
	/* These are of the transfers that the filter admits. */
	uint64_t transmits;
	uint64_t transmitted_bytes;
	uint64_t receives; /* Only completed receives count. */
	uint64_t received_bytes;
	uint64_t eagain;
	uint64_t errors;
	uint64_t p50; /* The percentiles are of completion times, and 0 if none was timed. */
	uint64_t p99;
	/*
	 * Under job_options.keep_latencies, these are the nonempty buckets of the histogram of
	 * completion times.
	 */
	struct bucket {
		unsigned int index;
		uint64_t weight;
	} * buckets;
	size_t bucket_count;
	/* These series cover all transfers, whatever the filter. */
	struct time_series transfers; /* This counts transmits and completed receives. */
	struct time_series bytes_sent;
};

/* Returns a process's totals from its start to now, at times since 1970. The caller frees them. */
struct record_progress *read_progress(const struct record *record, size_t *count);

#endif
