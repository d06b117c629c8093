/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file has the table of libfabric's operations, and the views of it. */

#include "util/model/ops.h"

#include "util/views/tables.h"

#define ALL_SIZES SIZE_CLASS_COUNT

/* A row is an operation, or one size class of it. */
struct op_row {
	const struct op_stats *op;
	const struct stats *stats;
	unsigned int size_class;
	bool is_dense; /* The row has 0 for counts that do not apply, so that columns can be summed. */
};

static unsigned int code_of(const void *row)
{
	return ((const struct op_row *)row)->op->code;
}

static bool is_transfer(const void *row)
{
	return fiscope_op_is_transfer(code_of(row));
}

static bool is_poll(const void *row)
{
	return fiscope_op_traits(code_of(row)) & FISCOPE_POLL;
}

static bool is_registration(const void *row)
{
	return fiscope_op_traits(code_of(row)) & FISCOPE_REGISTERS;
}

static bool has_sizes(const void *row)
{
	return is_transfer(row) || is_registration(row);
}

/* A probe that finds nothing counts as an empty poll. */
static bool can_be_empty(const void *row)
{
	return is_poll(row) || ((const struct op_row *)row)->stats->empty;
}

static bool has_pmu_counts(const void *row)
{
	return ((const struct op_row *)row)->stats->pmu_weight;
}

static bool has_untimed(const void *data)
{
	const struct op_row *row = data;

	return row->stats->ambiguous || row->stats->untracked;
}

static bool exports_bytes(const void *row)
{
	return has_sizes(row) && strcmp(fiscope_op_name(code_of(row)), "unknown") != 0;
}

static bool is_exported(const void *row)
{
	return exports_bytes(row) || is_poll(row);
}

static struct value as_label(const struct op_row *row)
{
	if (row->size_class == ALL_SIZES)
		return as_text(fiscope_op_name(row->op->code));
	return as_format("  <= %s", format_bytes(size_class_limit(row->size_class)).text);
}

static struct value as_cause(const struct op_stats *op)
{
	return op->cause ? as_text(fiscope_op_name(op->cause)) :
			   as_shown("(its own thread)", as_null());
}

static struct value as_bytes_moved(const struct op_row *row)
{
	return as_moved(row->op->code, &row->stats->totals, row->stats->lengths_unknown);
}

static const struct table classes_table;

#define OP_COLUMNS(COLUMN)                                                                         \
	COLUMN(op, "operation", UNIT_TEXT | KEY, fiscope_op_name(row->op->code))                   \
	COLUMN(kind, NULL, UNIT_TEXT, op_kind(row->op->code))                                      \
	COLUMN(cause, NULL, UNIT_TEXT, PRESENT_IF(row->op->inner, as_cause(row->op)))              \
	COLUMN(count, "count", UNIT_COUNT | TOTAL | DASH, row->stats->totals.count)                \
	COLUMN(bytes, NULL, UNIT_BYTES | TOTAL, row->stats->totals.bytes)                          \
	COLUMN(moved_bytes, "bytes", UNIT_BYTES | TOTAL | EXTRA, as_bytes_moved(row))              \
	COLUMN(eagain, "EAGAIN", UNIT_COUNT | TOTAL | DASH, row->stats->eagain)                    \
	COLUMN(errors, "errors", UNIT_COUNT | TOTAL | DASH, row->stats->errors)                    \
	COLUMN(call_ns, NULL, UNIT_HISTOGRAM | TOTAL, row->stats->call)                            \
	COLUMN(completion_ns, NULL, UNIT_HISTOGRAM | TOTAL, row->stats->completion)                \
	COLUMN(completed, NULL, UNIT_COUNT | TOTAL,                                                \
	       PRESENT_IF(is_transfer(row) || row->is_dense, row->stats->totals.completed))        \
	COLUMN(untimed, NULL, UNIT_COUNT | TOTAL | DASH,                                           \
	       PRESENT_IF(is_transfer(row), row->stats->ambiguous))                                \
	COLUMN(untracked, NULL, UNIT_COUNT | TOTAL | DASH,                                         \
	       PRESENT_IF(is_transfer(row), row->stats->untracked))                                \
	COLUMN(abandoned, NULL, UNIT_COUNT | TOTAL,                                                \
	       PRESENT_IF(is_transfer(row), row->stats->abandoned))                                \
	COLUMN(received_bytes, NULL, UNIT_BYTES | TOTAL,                                           \
	       PRESENT_IF(is_receive(row->op->code), as_bytes_moved(row)))                         \
	COLUMN(empty, NULL, UNIT_COUNT | TOTAL | DASH,                                             \
	       PRESENT_IF(can_be_empty(row) || row->is_dense, row->stats->empty))                  \
	COLUMN(entries, NULL, UNIT_COUNT | TOTAL | DASH,                                           \
	       PRESENT_IF(is_poll(row), row->stats->totals.completed))                             \
	COLUMN(empty_ns, NULL, UNIT_HISTOGRAM | TOTAL,                                             \
	       PRESENT_IF(is_poll(row), row->stats->empty_call))                                   \
	COLUMN(pmu_mean, NULL, UNIT_COUNT,                                                         \
	       PRESENT_IF(has_pmu_counts(row),                                                     \
			  share_in(row->stats->pmu_sum, row->stats->pmu_weight)))                  \
	COLUMN(cancelled, NULL, UNIT_COUNT | TOTAL,                                                \
	       PRESENT_IF(is_transfer(row), row->stats->cancelled))                                \
	COLUMN(sizes, NULL, UNIT_TABLE, as_table(row->op), .nested = &classes_table)               \
	COLUMN(max_len, NULL, UNIT_BYTES | KEY | EXTRA,                                            \
	       PRESENT_IF(row->size_class != ALL_SIZES, size_class_limit(row->size_class)))        \
	COLUMN(label, NULL, UNIT_TEXT | EXTRA, as_label(row))                                      \
	COLUMN(productive, NULL, UNIT_COUNT | TOTAL | DASH | EXTRA,                                \
	       PRESENT_IF(is_poll(row), row->stats->totals.count - row->stats->empty))             \
	COLUMN(productive_ns, NULL, UNIT_HISTOGRAM | EXTRA,                                        \
	       PRESENT_IF(is_poll(row), row->stats->call))                                         \
	COLUMN(total_ns, NULL, UNIT_NS | TOTAL | EXTRA,                                            \
	       row->stats->call ? histogram_mean(row->stats->call) * row->stats->totals.count : 0) \
	COLUMN(failures, NULL, UNIT_COUNT | TOTAL | EXTRA,                                         \
	       elapsed(row->stats->routine_errors, row->stats->errors))
DEFINE_COLUMNS(op_columns, struct op_row, OP_COLUMNS);

static void add_classes(struct rows *rows, const void *source)
{
	const struct op_stats *op = source;

	for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++)
		if (op->sizes[size])
			rows_add(rows, &(struct op_row){ op, op->sizes[size], size,
							 rows->table == &sizes_table });
}

static void add_layer(struct rows *rows, const struct ops *ops, bool inner)
{
	for (size_t i = 0; i < ops->count; i++)
		if (ops->list[i]->inner == inner)
			rows_add(rows, &(struct op_row){ ops->list[i], &ops->list[i]->all,
							 ALL_SIZES, false });
}

static void add_ops(struct rows *rows, const void *report)
{
	add_layer(rows, job_of(report)->ops, false);
}

static void add_inner_ops(struct rows *rows, const void *report)
{
	add_layer(rows, job_of(report)->ops, true);
}

static void add_sizes(struct rows *rows, const void *report)
{
	const struct ops *ops = job_of(report)->ops;

	for (size_t i = 0; i < ops->count && !ops->list[i]->inner; i++)
		add_classes(rows, ops->list[i]);
}

const struct table ops_table = {
	.name = "ops",
	.title = "libfabric's operations",
	.columns = &op_columns,
	.rows = add_ops,
	.metrics = METRICS(
		METRIC("operations_total", "count", "Calls that were accepted.", PICK("op"),
		       is_exported),
		METRIC("bytes_total", "moved_bytes", "Bytes sent, registered, or arrived.",
		       PICK("op"), exports_bytes),
		METRIC("eagain_total", "eagain", "Calls that returned -FI_EAGAIN.", PICK("op"),
		       exports_bytes),
		METRIC("errors_total", "errors", "Failed calls and error completions.", PICK("op"),
		       is_exported),
		METRIC("call_seconds", "call_ns", "Time inside a call.", PICK("op"), is_exported),
		METRIC("completion_seconds", "completion_ns", "Time from post to completion.",
		       PICK("op"), is_exported)),
};

static const struct table classes_table = {
	.columns = &op_columns,
	.rows = add_classes,
	.includes = has_sizes,
	.pick = PICK("max_len", "count", "bytes", "eagain", "errors", "call_ns", "completion_ns",
		     "completed", "untimed", "untracked", "abandoned", "received_bytes", "empty",
		     "entries", "empty_ns", "pmu_mean", "cancelled"),
};

const struct table sizes_table = {
	.name = "sizes",
	.columns = &op_columns,
	.rows = add_sizes,
	.pick = PICK("op", "max_len=size <=", "count", "bytes=bytes", "eagain", "errors", "empty",
		     "completed", "call_ns", "completion_ns"),
};

const struct table inner_list_table = { .columns = &op_columns, .rows = add_inner_ops };

const struct table count_metrics_table = {
	.columns = &op_columns,
	.rows = add_ops,
	.includes = has_sizes,
	.pick = PICK("count=count", "moved_bytes=bytes", "eagain=eagain", "failures=errors"),
};

const struct table latency_metrics_table = {
	.columns = &op_columns,
	.rows = add_sizes,
	.includes = has_sizes,
	.pick = PICK("call_ns.p50=call-p50", "call_ns.p99=call-p99",
		     "completion_ns.p50=completion-p50", "completion_ns.p99=completion-p99"),
};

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

static void add_transfers(struct rows *rows, const void *source)
{
	const struct report *report = source;
	const struct job *job = &report->job;
	bool hides_classes = false, has_eagain = false;

	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (op->inner || !fiscope_op_is_transfer(op->code))
			continue;
		rows_add(rows, &(struct op_row){ op, &op->all, ALL_SIZES, false });
		has_eagain |= op->all.eagain > 0;
		if (has_many_classes(op) && shows_classes(report, op))
			add_classes(rows, op);
		else
			hides_classes |= has_many_classes(op);
	}
	if (has_eagain && !findings_get(&report->findings, "eagain-streak") &&
	    !report_has(report, KIND_FAILURE))
		rows_note(
			rows,
			"EAGAIN is no error: a queue was full or a peer was connecting, and never for long.");
	if (hides_classes)
		rows_note(rows, "--detail splits these by size");
	if (!rows->count && !filter_is_set(&job->options.filter) && job_has_fabric(job) &&
	    !job_has_mpi_layer(job))
		rows_note(rows,
			  "libfabric was opened, but nothing was sent or received through it.");
}

#define TRANSFER_PICK                                                                            \
	"label=operation", "count", "moved_bytes", "eagain", "errors", "?call_ns.p50=call p50",  \
		"?call_ns.p99=p99", "completion_ns.p50=completion p50", "completion_ns.p99=p99", \
		"?completion_ns.max=max"

const struct table transfers_table = {
	.title = "Transfers (a receive's bytes are those that arrived)",
	.columns = &op_columns,
	.rows = add_transfers,
	.pick = PICK(TRANSFER_PICK),
};

const struct table inner_ops_table = {
	.title = "Inner layer: what the provider did beneath the application's calls",
	.columns = &op_columns,
	.rows = add_inner_ops,
	.includes = has_sizes,
	.pick = PICK("cause=within", TRANSFER_PICK),
};

const struct table polls_table = {
	.title = "Polls, waits and probes",
	.columns = &op_columns,
	.rows = add_ops,
	.includes = can_be_empty,
	.pick = PICK("op=call", "productive=productive", "productive_ns.p50=p50",
		     "productive_ns.p99=p99", "entries=entries", "empty=empty", "empty_ns.p50=p50"),
};

static void add_registrations(struct rows *rows, const void *report)
{
	add_ops(rows, report);
	rows_retitle(rows, "Memory registration (at most %s at once in a process)",
		     format_bytes(job_of(report)->ops->layers[false].registered_peak).text);
}

const struct table registrations_table = {
	.columns = &op_columns,
	.rows = add_registrations,
	.includes = is_registration,
	.pick = PICK("op=call", "count", "moved_bytes", "errors", "call_ns.p50=p50",
		     "call_ns.p99=p99", "total_ns=in all"),
};

static void add_pmu(struct rows *rows, const void *report)
{
	add_ops(rows, report);
	rows_retitle(rows, "%s", job_of(report)->ops->pmu);
}

const struct table pmu_table = {
	.columns = &op_columns,
	.rows = add_pmu,
	.includes = has_pmu_counts,
	.pick = PICK("op", "pmu_mean=mean"),
};

static void add_untimed(struct rows *rows, const void *report)
{
	uint64_t unmatched = job_of(report)->ops->layers[false].unmatched;

	add_ops(rows, report);
	if (unmatched)
		rows_note(rows, "%s matched no tracked post, and could not be timed.",
			  phrase_count(unmatched, "completion").text);
}

const struct table untimed_table = {
	.title = "Counted but not timed",
	.columns = &op_columns,
	.rows = add_untimed,
	.includes = has_untimed,
	.pick = PICK("op", "untimed=shared a context", "untracked=exceeded FI_SCOPE_INFLIGHT"),
};
