/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/real_path.h"

#include <string.h>

#include "prov/steer/cq.h"

/*
 * A transmit is posted early by at most 1/11 of its remaining delay. So however wrong the samples
 * are, a modelled link is at most 10% faster than its rule asks.
 */
#define MAX_EARLY_DIVISOR 11

uint64_t real_path_post_time(const struct real_path *path, const struct fiscope_op *op,
			     uint64_t arrival)
{
	uint64_t early = elapsed(fiscope_now(), arrival) / MAX_EARLY_DIVISOR;

	for (size_t i = 0; i < REAL_PATH_SAMPLES; i++)
		early = min_u64(early, path->samples[size_class_of(op->len)][i]);
	return arrival - early;
}

/*
 * An eager send's completion does not show its arrival, so the estimate is twice the duration of
 * the posting call.
 */
void real_path_posted(struct real_path *path, const struct fiscope_op *op, uint64_t start,
		      uint64_t end)
{
	uint64_t *samples = path->samples[size_class_of(op->len)];
	bool awaits = op->expects_completion && !transfer_is_eager(op) &&
		      !held_is_ours(op->context) && cq_is_reachable(transfer_cq(op));

	memmove(samples + 1, samples, (REAL_PATH_SAMPLES - 1) * sizeof(*samples));
	samples[0] = 2 * elapsed(start, end);
	STORE(path->cq, awaits ? transfer_cq(op) : NULL);
	path->context = op->context;
	path->size_class = size_class_of(op->len);
	path->posted_at = start;
}

static bool has_entry_for(const struct fiscope_op *read, const void *context)
{
	for (ssize_t i = 0; i < read->ret; i++) {
		const struct fi_cq_entry *entry =
			(void *)((char *)read->rbuf + (size_t)i * cq_of(read->obj)->entry_size);

		if (entry->op_context == context)
			return true;
	}
	return false;
}

/*
 * Only an empty read lengthens the sample, since it proves that the transmit is still under way.
 * The read that finds the completion may come long after it.
 */
void real_path_polled(struct real_path *path, const struct fiscope_op *read)
{
	uint64_t *sample = path->samples[path->size_class];

	if (read->obj != path->cq || !read->rbuf || !read->count)
		return;
	if (read->ret == -FI_EAGAIN)
		*sample = max_u64(*sample, elapsed(path->posted_at, fiscope_now()));
	else if (read->ret == -FI_EAVAIL || has_entry_for(read, path->context))
		STORE(path->cq, NULL);
}
