/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Operations, for people: a table for each kind. */

#include "util/model/ops.h"
#include "util/views/tables.h"

static const struct column transfer_stats_columns[] = {
	COLUMN(NULL, "within", UNIT_TEXT),
	COLUMN(NULL, "operation", UNIT_TEXT),
	COLUMN(NULL, "count", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "bytes", UNIT_BYTES),
	COLUMN(NULL, "EAGAIN", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "errors", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "call p50", UNIT_NS),
	COLUMN(NULL, "p99", UNIT_NS),
	COLUMN(NULL, "completion p50", UNIT_NS),
	COLUMN(NULL, "p99", UNIT_NS),
	COLUMN(NULL, "max", UNIT_NS),
};

static void add_stats(struct rows *rows, const char *name, const struct op_stats *op,
		      const struct stats *stats)
{
	ROW(rows,
	    present_if(op->inner,
		       as_text(op->cause ? fiscope_op_name(op->cause) : "(its own thread)")),
	    as_text(name), as_uint(stats->tally.count),
	    as_moved(op->code, &stats->tally, stats->lengths_unknown), as_uint(stats->eagain),
	    as_uint(stats->errors), as_quantile(stats->call, 0.5), as_quantile(stats->call, 0.99),
	    as_quantile(stats->completion, 0.5), as_quantile(stats->completion, 0.99),
	    as_quantile(stats->completion, 1));
}

static bool has_many_classes(const struct op_stats *op)
{
	size_t classes = 0;

	for (size_t size = 0; size < SIZE_CLASS_COUNT; size++)
		classes += !!op->sizes[size];
	return classes > 1;
}

static bool shows_classes(const struct report *report, const struct op_stats *op)
{
	for (size_t i = 0; i < report->findings.count; i++)
		if (report->findings.list[i]->sized_op == op->code)
			return true;
	return report->job.options.detail;
}

static void add_classes(struct rows *rows, const struct op_stats *op)
{
	for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++) {
		struct phrase name = { "" };

		phrase_append(&name, "  <= %s", words_of_bytes(size_class_limit(size)).text);
		if (op->sizes[size])
			add_stats(rows, name.text, op, op->sizes[size]);
	}
}

static void add_transfers(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	bool hides_classes = false;

	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (op->inner || !fiscope_op_is_transfer(op->code))
			continue;
		add_stats(rows, fiscope_op_name(op->code), op, &op->all);
		if (has_many_classes(op) && shows_classes(report, op))
			add_classes(rows, op);
		else
			hides_classes |= has_many_classes(op);
	}
	if (hides_classes)
		rows_note(rows, "--detail splits these by size");
	if (!rows->count && !filter_is_set(&job->options.filter) && job_has_fabric(job) &&
	    !job_has_mpi_layer(job))
		rows_note(rows,
			  "libfabric was opened, but nothing was sent or received through it.");
}

const struct table transfers_table = {
	.title = "Transfers (a receive's bytes are those that arrived)",
	COLUMNS(transfer_stats_columns),
	.rows = add_transfers,
};

static void add_inner_ops(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (op->inner && (fiscope_op_is_transfer(op->code) ||
				  fiscope_op_traits(op->code) & FISCOPE_REGISTERS))
			add_stats(rows, fiscope_op_name(op->code), op, &op->all);
	}
}

const struct table inner_ops_table = {
	.title = "Inner layer: what the provider did beneath the application's calls",
	COLUMNS(transfer_stats_columns),
	.rows = add_inner_ops,
};

static const struct column poll_columns[] = {
	COLUMN(NULL, "call", UNIT_TEXT),
	COLUMN(NULL, "productive", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "p50", UNIT_NS),
	COLUMN(NULL, "p99", UNIT_NS),
	COLUMN(NULL, "entries", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "empty", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "p50", UNIT_NS),
};

static void add_polls(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (!op->inner && fiscope_op_traits(op->code) & FISCOPE_POLL)
			ROW(rows, as_text(fiscope_op_name(op->code)),
			    as_uint(op->all.tally.count - op->all.empty),
			    as_quantile(op->all.call, 0.5), as_quantile(op->all.call, 0.99),
			    as_uint(op->all.tally.completed), as_uint(op->all.empty),
			    as_quantile(op->all.empty_call, 0.5));
		else if (!op->inner && op->all.empty)
			ROW(rows, as_text("probes (fi_trecvmsg)"), as_null(), as_null(), as_null(),
			    as_null(), as_uint(op->all.empty), as_null());
	}
}

const struct table polls_table = {
	.title = "Polls and waits",
	COLUMNS(poll_columns),
	.rows = add_polls,
};

static uint64_t total_ns(const struct stats *stats)
{
	return stats->call ? histogram_mean(stats->call) * stats->tally.count : 0;
}

static const struct column registration_columns[] = {
	COLUMN(NULL, "call", UNIT_TEXT),   COLUMN(NULL, "count", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "bytes", UNIT_BYTES), COLUMN(NULL, "errors", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "p50", UNIT_NS),	   COLUMN(NULL, "p99", UNIT_NS),
	COLUMN(NULL, "in all", UNIT_NS),
};

static void add_registrations(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (!op->inner && fiscope_op_traits(op->code) & FISCOPE_REGISTERS)
			ROW(rows, as_text(fiscope_op_name(op->code)), as_uint(op->all.tally.count),
			    as_uint(op->all.tally.bytes), as_uint(op->all.errors),
			    as_quantile(op->all.call, 0.5), as_quantile(op->all.call, 0.99),
			    as_uint(total_ns(&op->all)));
	}
	rows_retitle(rows, "Memory registration (at most %s at once in a process)",
		     words_of_bytes(ops->layers[false].registered_peak).text);
}

const struct table registrations_table = {
	COLUMNS(registration_columns),
	.rows = add_registrations,
};

static const struct column pmu_columns[] = {
	COLUMN(NULL, "operation", UNIT_TEXT),
	COLUMN(NULL, "mean", UNIT_COUNT, .dash = true),
};

static void add_pmu(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (!op->inner && op->all.pmu_weight)
			ROW(rows, as_text(fiscope_op_name(op->code)),
			    as_uint(op->all.pmu_sum / op->all.pmu_weight));
	}
	rows_retitle(rows, "%s", ops->pmu);
}

const struct table pmu_table = {
	COLUMNS(pmu_columns),
	.rows = add_pmu,
};

static const struct column untimed_columns[] = {
	COLUMN(NULL, "count", UNIT_COUNT),
	COLUMN(NULL, "of", UNIT_TEXT),
	COLUMN(NULL, "why", UNIT_TEXT),
};

static void add_limit(struct rows *rows, uint64_t count, const char *what, const char *why)
{
	if (count)
		ROW(rows, as_uint(count), as_text(what), as_text(why));
}

static void add_untimed(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count && !ops->list[i]->inner; i++) {
		const char *name = fiscope_op_name(ops->list[i]->code);

		add_limit(rows, ops->list[i]->all.ambiguous, name,
			  "its context did not tell it from another");
		add_limit(rows, ops->list[i]->all.untracked, name,
			  "more were outstanding than FI_SCOPE_INFLIGHT");
	}
	add_limit(rows, ops->layers[false].unmatched, "completions", "no tracked post matched");
}

const struct table untimed_table = {
	.title = "Counted but not timed",
	COLUMNS(untimed_columns),
	.rows = add_untimed,
};
