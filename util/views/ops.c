/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Operations and objects, for programs. */

#include <string.h>

#include "util/model/ops.h"
#include "util/views/tables.h"

#define STATS_COLUMNS                                                                          \
	COLUMN("count", NULL, UNIT_COUNT), COLUMN("bytes", NULL, UNIT_BYTES),                  \
		COLUMN("eagain", NULL, UNIT_COUNT), COLUMN("errors", NULL, UNIT_COUNT),        \
		COLUMN("call_ns", NULL, UNIT_HISTOGRAM),                                       \
		COLUMN("completion_ns", NULL, UNIT_HISTOGRAM),                                 \
		COLUMN("completed", NULL, UNIT_COUNT), COLUMN("untimed", NULL, UNIT_COUNT),    \
		COLUMN("untracked", NULL, UNIT_COUNT), COLUMN("abandoned", NULL, UNIT_COUNT),  \
		COLUMN("received_bytes", NULL, UNIT_BYTES), COLUMN("empty", NULL, UNIT_COUNT), \
		COLUMN("entries", NULL, UNIT_COUNT), COLUMN("empty_ns", NULL, UNIT_HISTOGRAM), \
		COLUMN("pmu_mean", NULL, UNIT_PLAIN), COLUMN("cancelled", NULL, UNIT_COUNT)

#define STATS_VALUES(code, stats)                                                               \
	as_uint((stats)->tally.count), as_uint((stats)->tally.bytes), as_uint((stats)->eagain), \
		as_uint((stats)->errors), as_histogram((stats)->call),                          \
		as_histogram((stats)->completion), of_transfer(code, (stats)->tally.completed), \
		of_transfer(code, (stats)->ambiguous), of_transfer(code, (stats)->untracked),   \
		of_transfer(code, (stats)->abandoned),                                          \
		as_received(code, &(stats)->tally, (stats)->lengths_unknown),                   \
		as_empty(code, stats), of_poll(code, as_uint((stats)->tally.completed)),        \
		of_poll(code, as_histogram((stats)->empty_call)), as_pmu_mean(stats),           \
		of_transfer(code, (stats)->cancelled)

static struct value of_transfer(unsigned int code, uint64_t count)
{
	return present_if(fiscope_op_is_transfer(code), as_uint(count));
}

static struct value of_poll(unsigned int code, struct value value)
{
	return present_if(fiscope_op_traits(code) & FISCOPE_POLL, value);
}

static struct value as_empty(unsigned int code, const struct stats *stats)
{
	return stats->empty ? as_uint(stats->empty) : of_poll(code, as_uint(0));
}

static struct value as_pmu_mean(const struct stats *stats)
{
	return stats->pmu_weight ? as_real((double)stats->pmu_sum / (double)stats->pmu_weight) :
				   as_absent();
}

static bool has_sizes(const struct op_stats *op)
{
	return fiscope_op_is_transfer(op->code) || fiscope_op_traits(op->code) & FISCOPE_REGISTERS;
}

static const struct column class_columns[] = {
	COLUMN("max_len", NULL, UNIT_BYTES),
	STATS_COLUMNS,
};

static void add_classes(struct rows *rows, const void *source)
{
	const struct op_stats *op = source;

	for (unsigned int size = 0; has_sizes(op) && size < SIZE_CLASS_COUNT; size++)
		if (op->sizes[size])
			ROW(rows, as_uint(size_class_limit(size)),
			    STATS_VALUES(op->code, op->sizes[size]));
}

static const struct table classes_table = {
	COLUMNS(class_columns),
	.rows = add_classes,
};

static const struct column op_columns[] = {
	COLUMN("op", NULL, UNIT_TEXT),
	COLUMN("kind", NULL, UNIT_TEXT),
	COLUMN("cause", NULL, UNIT_TEXT),
	STATS_COLUMNS,
	COLUMN("sizes", NULL, UNIT_TABLE, .nested = &classes_table),
};

static void add_layer_ops(struct rows *rows, const struct ops *ops, bool inner)
{
	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (op->inner == inner)
			ROW(rows, as_text(fiscope_op_name(op->code)), as_text(op_kind(op->code)),
			    present_if(inner,
				       as_text(op->cause ? fiscope_op_name(op->cause) : NULL)),
			    STATS_VALUES(op->code, &op->all), as_table(op));
	}
}

static void add_ops(struct rows *rows, const void *report)
{
	add_layer_ops(rows, job_of(report)->ops, false);
}

const struct table ops_table = {
	.name = "ops",
	COLUMNS(op_columns),
	.rows = add_ops,
};

static const struct column size_columns[] = {
	COLUMN("op", NULL, UNIT_TEXT),		 COLUMN("max_len", NULL, UNIT_BYTES),
	COLUMN("count", NULL, UNIT_COUNT),	 COLUMN("bytes", NULL, UNIT_BYTES),
	COLUMN("eagain", NULL, UNIT_COUNT),	 COLUMN("errors", NULL, UNIT_COUNT),
	COLUMN("empty", NULL, UNIT_COUNT),	 COLUMN("completed", NULL, UNIT_COUNT),
	COLUMN("call_ns", NULL, UNIT_HISTOGRAM), COLUMN("completion_ns", NULL, UNIT_HISTOGRAM),
};

/* One row for each operation and size class, so that every column of counts can be summed. */
static void add_sizes(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count && !ops->list[i]->inner; i++) {
		for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++) {
			const struct stats *stats = ops->list[i]->sizes[size];

			if (stats)
				ROW(rows, as_text(fiscope_op_name(ops->list[i]->code)),
				    as_uint(size_class_limit(size)), as_uint(stats->tally.count),
				    as_uint(stats->tally.bytes), as_uint(stats->eagain),
				    as_uint(stats->errors), as_uint(stats->empty),
				    as_uint(stats->tally.completed), as_histogram(stats->call),
				    as_histogram(stats->completion));
		}
	}
}

const struct table sizes_table = {
	.name = "sizes",
	COLUMNS(size_columns),
	.rows = add_sizes,
};

static const struct column object_columns[] = {
	COLUMN("class", NULL, UNIT_TEXT),
	COLUMN("opened", NULL, UNIT_COUNT),
	COLUMN("closed", NULL, UNIT_COUNT),
};

static void add_layer_objects(struct rows *rows, const void *source)
{
	const struct layer_totals *layer = source;

	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++)
		if (layer->opened[fclass])
			ROW(rows, as_text(fiscope_class_name(fclass)),
			    as_uint(layer->opened[fclass]), as_uint(layer->closed[fclass]));
}

static void add_objects(struct rows *rows, const void *report)
{
	add_layer_objects(rows, &job_of(report)->ops->layers[false]);
}

const struct table objects_table = {
	.name = "objects",
	COLUMNS(object_columns),
	.rows = add_objects,
};

#define LAYER_COLUMNS                                              \
	COLUMN("registered_peak_bytes", NULL, UNIT_BYTES),         \
		COLUMN("unmatched_completions", NULL, UNIT_COUNT), \
		COLUMN("remote_completions", NULL, UNIT_COUNT)

#define LAYER_VALUES(layer) \
	as_uint((layer)->registered_peak), as_uint((layer)->unmatched), as_uint((layer)->remote)

static void add_inner_ops(struct rows *rows, const void *ops)
{
	add_layer_ops(rows, ops, true);
}

static const struct table inner_list = { COLUMNS(op_columns), .rows = add_inner_ops };
static const struct table inner_objects = { COLUMNS(object_columns), .rows = add_layer_objects };

static const struct column inner_columns[] = {
	COLUMN("ops", NULL, UNIT_TABLE, .nested = &inner_list),
	COLUMN("objects", NULL, UNIT_TABLE, .nested = &inner_objects),
	LAYER_COLUMNS,
};

static void add_inner(struct rows *rows, const void *source)
{
	const struct ops *ops = source;

	ROW(rows, as_table(ops), as_table(&ops->layers[true]), LAYER_VALUES(&ops->layers[true]));
}

static const struct table inner_table = {
	COLUMNS(inner_columns),
	.rows = add_inner,
	.layout = LAYOUT_OBJECT,
};

static const struct column total_columns[] = {
	LAYER_COLUMNS,
	COLUMN("pmu", NULL, UNIT_TEXT),
	COLUMN("inner", NULL, UNIT_TABLE, .nested = &inner_table),
};

static void add_totals(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	ROW(rows, LAYER_VALUES(&ops->layers[false]), known_if(*ops->pmu, as_text(ops->pmu)),
	    present_if(ops->layers[true].opened[FISCOPE_CLASS_FABRIC], as_table(ops)));
}

const struct table totals_table = {
	.name = "totals",
	COLUMNS(total_columns),
	.rows = add_totals,
	.layout = LAYOUT_MEMBERS,
};

static bool is_exported(const struct op_stats *op)
{
	return !op->inner && strcmp(fiscope_op_name(op->code), "unknown") != 0 &&
	       (fiscope_op_is_transfer(op->code) ||
		fiscope_op_traits(op->code) & (FISCOPE_POLL | FISCOPE_REGISTERS));
}

static const struct column metric_columns[] = {
	COLUMN("op", NULL, UNIT_TEXT),
	COLUMN("count", NULL, UNIT_COUNT),
	COLUMN("bytes", NULL, UNIT_BYTES),
	COLUMN("eagain", NULL, UNIT_COUNT),
	COLUMN("errors", NULL, UNIT_COUNT),
	COLUMN("call_ns", NULL, UNIT_HISTOGRAM),
	COLUMN("completion_ns", NULL, UNIT_HISTOGRAM),
};

static void add_metrics(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];
		const struct stats *all = &op->all;
		bool posts = !(fiscope_op_traits(op->code) & FISCOPE_POLL);

		if (is_exported(op))
			ROW(rows, as_text(fiscope_op_name(op->code)), as_uint(all->tally.count),
			    present_if(posts,
				       as_moved(op->code, &all->tally, all->lengths_unknown)),
			    present_if(posts, as_uint(all->eagain)), as_uint(all->errors),
			    present_if(all->call, as_histogram(all->call)),
			    present_if(all->completion, as_histogram(all->completion)));
	}
}

static const struct family families[] = {
	{ "operations_total", "count", "op", "Calls that were accepted." },
	{ "bytes_total", "bytes", "op", "Bytes sent, registered, or arrived." },
	{ "eagain_total", "eagain", "op", "Calls refused with -FI_EAGAIN." },
	{ "errors_total", "errors", "op", "Failed calls and error completions." },
	{ "call_seconds", "call_ns", "op", "Time inside a call." },
	{ "completion_seconds", "completion_ns", "op", "Time from post to completion." },
};

const struct table op_metrics_table = {
	COLUMNS(metric_columns),
	.rows = add_metrics,
	FAMILIES(families),
};
