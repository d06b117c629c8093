/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/ops.h"

#include <stdlib.h>

#include "src/text/text.h"

const char *op_kind(unsigned int code)
{
	if (fiscope_op_is_transfer(code))
		return "transfer";
	return fiscope_op_traits(code) & FISCOPE_POLL ? "poll" : "call";
}

static uint64_t order_of(bool inner, unsigned int cause, unsigned int code)
{
	return (uint64_t)inner << 16 | cause << 8 | code;
}

/* Sets both[0] to the stats of the category's operation, and both[1] to those of its size class. */
static void stats_of(struct ops *ops, struct category category, struct stats *both[2])
{
	bool inner = category.flags & CATEGORY_INNER;
	struct op_stats *op = map_intern(
		&ops->by_key, order_of(inner, category.cause, category.code), sizeof(*op));

	op->code = category.code;
	op->cause = category.cause;
	op->inner = inner;
	if (!op->sizes[category.size_class])
		op->sizes[category.size_class] = must_calloc(1, sizeof(struct stats));
	both[0] = &op->all;
	both[1] = op->sizes[category.size_class];
}

static void add_counts(struct stats *stats, const struct record_counts *counts)
{
	record_totals_add(&stats->totals, &counts->totals);
	if (counts->category.flags & CATEGORY_EMPTY)
		stats->empty += counts->totals.count;
	stats->eagain += counts->eagain;
	stats->errors += counts->errors;
	stats->untracked += counts->untracked;
	stats->ambiguous += counts->ambiguous;
	stats->abandoned += counts->abandoned;
	stats->lengths_unknown |= counts->lengths_unknown;
	stats->pmu_weight += counts->pmu_weight;
	stats->pmu_sum += counts->pmu_sum;
}

static void add_routine_error(struct stats *stats, const struct record_error *error)
{
	if (is_empty_probe(error))
		stats->empty += error->count;
	else if (is_cancelled_receive(error))
		stats->cancelled += error->count;
	else
		stats->routine_errors += error->count;
}

static void add_octave(struct stats *stats, const struct record_octave *block)
{
	struct histogram **histogram = block->metric == METRIC_COMPLETION     ? &stats->completion :
				       block->category.flags & CATEGORY_EMPTY ? &stats->empty_call :
										&stats->call;

	if (!*histogram)
		*histogram = must_calloc(1, sizeof(**histogram));
	histogram_add_octave(*histogram, block->index, &block->octave);
}

static void add_layer(struct layer_totals *totals, const struct record_layer *layer)
{
	for (size_t i = 0; i < FISCOPE_CLASS_LIMIT; i++) {
		totals->opened[i] += layer->opened[i];
		totals->closed[i] += layer->closed[i];
	}
	totals->registered_peak = max_u64(totals->registered_peak, layer->registered_peak);
	totals->unmatched += layer->unmatched;
	totals->remote += layer->remote;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct ops *ops = job->ops;
	struct stats *both[2];

	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		if (!counts_are_used(counts) ||
		    !job_admits_category(job, &job->processes[process], counts->category))
			continue;
		stats_of(ops, counts->category, both);
		add_counts(both[0], counts);
		add_counts(both[1], counts);
	}
	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR) {
		if (!error->category.code || !error_is_routine(error) ||
		    !job_admits_category(job, &job->processes[process], error->category))
			continue;
		stats_of(ops, error->category, both);
		add_routine_error(both[0], error);
		add_routine_error(both[1], error);
	}
	RECORD_EACH (record_octave, octave, record->header, BLOCK_OCTAVE) {
		if (!job_admits_category(job, &job->processes[process], octave->category))
			continue;
		stats_of(ops, octave->category, both);
		add_octave(both[0], octave);
		add_octave(both[1], octave);
	}
	if (!job_shows(job, &job->processes[process]))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(ops->layers); i++)
		add_layer(&ops->layers[i], &record->header->layers[i]);
	if (*record->header->pmu)
		TEXT_COPY(ops->pmu, record->header->pmu);
}

static int in_table_order(const void *left, const void *right)
{
	const struct op_stats *a = *(struct op_stats *const *)left;
	const struct op_stats *b = *(struct op_stats *const *)right;

	return compare_u64(order_of(a->inner, a->cause, a->code),
			   order_of(b->inner, b->cause, b->code));
}

static void finish(struct job *job)
{
	job->ops->list =
		(struct op_stats **)map_sorted(&job->ops->by_key, &job->ops->count, in_table_order);
}

static void free_histograms(struct stats *stats)
{
	free(stats->call);
	free(stats->empty_call);
	free(stats->completion);
}

static void free_ops(struct job *job)
{
	for (size_t i = 0; i < job->ops->count; i++) {
		struct op_stats *op = job->ops->list[i];

		free_histograms(&op->all);
		for (size_t size = 0; size < SIZE_CLASS_COUNT; size++) {
			if (op->sizes[size])
				free_histograms(op->sizes[size]);
			free(op->sizes[size]);
		}
	}
	free(job->ops->list);
	map_free_values(&job->ops->by_key);
}

const struct part ops_part = {
	.size = sizeof(struct ops),
	.merge = merge,
	.finish = finish,
	.free = free_ops,
};
