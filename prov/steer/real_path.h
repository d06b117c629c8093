/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_REAL_PATH_H
#define PROV_STEER_REAL_PATH_H

/*
 * Estimates how long a domain's messages take through the provider and the real network. A message
 * on a modelled link is posted that much early, so that the two times do not add up.
 */

#include "prov/steer/endpoint.h"
#include "src/base/histogram.h"

/*
 * The estimate is the minimum of this many samples, which ignores a post that had to connect or was
 * preempted.
 */
#define REAL_PATH_SAMPLES 3

struct real_path {
	uint64_t samples[SIZE_CLASS_COUNT][REAL_PATH_SAMPLES]; /* The newest sample comes first. */
	/* These describe the latest post, while its completion is awaited. */
	/* This is NULL if no completion is awaited. It may be read without the lock. */
	const struct fiscope_obj *cq;
	const void *context;
	unsigned int size_class;
	uint64_t posted_at;
};

/* The caller holds the domain's lock (see outbox.c) for each function below. */

/* Returns when to post a transmit that should arrive at the given time. */
uint64_t real_path_post_time(const struct real_path *path, const struct fiscope_op *op,
			     uint64_t arrival);
void real_path_posted(struct real_path *path, const struct fiscope_op *op, uint64_t start,
		      uint64_t end);
/* Call this after a read of a CQ, with the result that the application gets. */
void real_path_polled(struct real_path *path, const struct fiscope_op *read);

#endif
