/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/ops.h"

#include <stdlib.h>

#include "src/text.h"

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

/* Gives the two places that a subject's numbers go: its operation, and its size class. */
static void stats_of(struct ops *ops, struct subject subject, struct stats *both[2])
{
	bool inner = subject.flags & SUBJECT_INNER;
	struct op_stats *op =
		map_intern(&ops->by_key, order_of(inner, subject.cause, subject.code), sizeof(*op));

	op->code = subject.code;
	op->cause = subject.cause;
	op->inner = inner;
	if (!op->sizes[subject.size_class])
		op->sizes[subject.size_class] = must_calloc(1, sizeof(struct stats));
	both[0] = &op->all;
	both[1] = op->sizes[subject.size_class];
}

static void add_cell(struct stats *stats, const struct record_cell *cell)
{
	tally_add(&stats->tally, &cell->tally);
	if (cell->subject.flags & SUBJECT_EMPTY)
		stats->empty += cell->tally.count;
	stats->eagain += cell->eagain;
	stats->errors += cell->errors;
	stats->untracked += cell->untracked;
	stats->ambiguous += cell->ambiguous;
	stats->abandoned += cell->abandoned;
	stats->lengths_unknown |= cell->lengths_unknown;
	stats->pmu_weight += cell->pmu_weight;
	stats->pmu_sum += cell->pmu_sum;
}

static void add_octave(struct stats *stats, const struct record_octave *block)
{
	struct histogram **histogram = block->metric == METRIC_COMPLETION   ? &stats->completion :
				       block->subject.flags & SUBJECT_EMPTY ? &stats->empty_call :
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
	struct ops *ops = job->ops = job->ops ? job->ops : must_calloc(1, sizeof(*ops));
	struct stats *both[2];

	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL) {
		if (!cell_is_used(cell) || !job_admits(job, process, cell->subject))
			continue;
		stats_of(ops, cell->subject, both);
		add_cell(both[0], cell);
		add_cell(both[1], cell);
	}
	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR) {
		if (!error->subject.code || !error_is_routine(error) ||
		    !job_admits(job, process, error->subject))
			continue;
		stats_of(ops, error->subject, both);
		both[0]->routine_errors += error->count;
		both[1]->routine_errors += error->count;
	}
	RECORD_EACH (record_octave, octave, record->header, BLOCK_OCTAVE) {
		if (!job_admits(job, process, octave->subject))
			continue;
		stats_of(ops, octave->subject, both);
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
	if (!job->ops)
		return;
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
	free(job->ops);
}

const struct section ops_section = { merge, finish, ops_print_text, ops_print_json, free_ops };
