/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The operations as tables. */

#include "src/units.h"
#include "util/install.h"
#include "util/report/ops.h"
#include "util/report/phrases.h"
#include "util/table.h"

static void add_count(struct table *table, uint64_t count)
{
	table_text(table, words_or_dash(count, words_of_count).text);
}

static void add_time(struct table *table, const struct histogram *histogram, double share)
{
	table_text(table, words_of_quantile(histogram, share).text);
}

static void add_transfer(struct table *table, unsigned int code, const struct stats *stats)
{
	add_count(table, stats->tally.count);
	table_text(table, words_of_moved(code, &stats->tally, stats->lengths_unknown).text);
	add_count(table, stats->eagain);
	add_count(table, stats->errors);
	add_time(table, stats->call, 0.5);
	add_time(table, stats->call, 0.99);
	add_time(table, stats->completion, 0.5);
	add_time(table, stats->completion, 0.99);
	add_time(table, stats->completion, 1);
}

static void print_transfers(const struct job *job, FILE *out)
{
	const struct ops *ops = job->ops;
	struct table table = TABLE("<operation", "count", "bytes", "EAGAIN", "errors", "call p50",
				   "p99", "completion p50", "p99", "max");

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];
		size_t classes = 0;

		if (op->inner || !fiscope_op_is_transfer(op->code))
			continue;
		table_text(&table, fiscope_op_name(op->code));
		add_transfer(&table, op->code, &op->all);
		for (size_t size = 0; size < SIZE_CLASS_COUNT; size++)
			classes += !!op->sizes[size];
		for (unsigned int size = 0; classes > 1 && size < SIZE_CLASS_COUNT; size++) {
			if (!op->sizes[size])
				continue;
			table_cell(&table, "  <= %s", words_of_bytes(size_class_limit(size)).text);
			add_transfer(&table, op->code, op->sizes[size]);
		}
	}
	if (!table.count && !filter_is_set(&job->options.filter))
		fprintf(out,
			"\nlibfabric was opened, but nothing was sent or received through it.\n%s",
			mpi_advice);
	table_print(&table, "Transfers (a receive's bytes are those that arrived)", out);
}

static void print_polls(const struct ops *ops, FILE *out)
{
	struct table table = TABLE("<call", "productive", "p50", "p99", "entries", "empty", "p50");

	for (size_t i = 0; i < ops->count; i++) {
		const struct stats *stats = &ops->list[i]->all;

		if (ops->list[i]->inner || !(fiscope_op_traits(ops->list[i]->code) & FISCOPE_POLL))
			continue;
		table_text(&table, fiscope_op_name(ops->list[i]->code));
		add_count(&table, stats->tally.count - stats->empty);
		add_time(&table, stats->call, 0.5);
		add_time(&table, stats->call, 0.99);
		add_count(&table, stats->tally.completed);
		add_count(&table, stats->empty);
		add_time(&table, stats->empty_call, 0.5);
	}
	table_print(&table, "Polls and waits", out);
}

static uint64_t total_ns(const struct stats *stats)
{
	return stats->call ? histogram_mean(stats->call) * stats->tally.count : 0;
}

static void print_registrations(const struct ops *ops, FILE *out)
{
	struct table table = TABLE("<call", "count", "bytes", "errors", "p50", "p99", "in all");
	char title[96];

	for (size_t i = 0; i < ops->count; i++) {
		const struct stats *stats = &ops->list[i]->all;

		if (ops->list[i]->inner ||
		    !(fiscope_op_traits(ops->list[i]->code) & FISCOPE_REGISTERS))
			continue;
		table_text(&table, fiscope_op_name(ops->list[i]->code));
		add_count(&table, stats->tally.count);
		table_text(&table, words_of_bytes(stats->tally.bytes).text);
		add_count(&table, stats->errors);
		add_time(&table, stats->call, 0.5);
		add_time(&table, stats->call, 0.99);
		table_text(&table, words_of_ns(total_ns(stats)).text);
	}
	snprintf(title, sizeof(title), "Memory registration (at most %s at once in a process)",
		 words_of_bytes(ops->layers[false].registered_peak).text);
	table_print(&table, title, out);
}

static void print_inner(const struct ops *ops, FILE *out)
{
	struct table table = TABLE("<within", "<operation", "count", "bytes", "EAGAIN", "errors",
				   "call p50", "p99", "completion p50", "p99", "max");

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (!op->inner || !(fiscope_op_is_transfer(op->code) ||
				    fiscope_op_traits(op->code) & FISCOPE_REGISTERS))
			continue;
		table_text(&table, op->cause ? fiscope_op_name(op->cause) : "(its own thread)");
		table_text(&table, fiscope_op_name(op->code));
		add_transfer(&table, op->code, &op->all);
	}
	table_print(&table, "Inner layer: what the provider did beneath the application's calls",
		    out);
}

static void print_pmu(const struct ops *ops, FILE *out)
{
	struct table table = TABLE("<operation", "mean");

	for (size_t i = 0; i < ops->count; i++) {
		const struct stats *stats = &ops->list[i]->all;

		if (ops->list[i]->inner || !stats->pmu_weight)
			continue;
		table_text(&table, fiscope_op_name(ops->list[i]->code));
		add_count(&table, stats->pmu_sum / stats->pmu_weight);
	}
	table_print(&table, ops->pmu, out);
}

static void add_limit(struct table *table, uint64_t count, const char *what, const char *why)
{
	if (!count)
		return;
	add_count(table, count);
	table_text(table, what);
	table_text(table, why);
}

static void print_unmeasured(const struct ops *ops, FILE *out)
{
	struct table table = TABLE("count", "<of", "<why");

	for (size_t i = 0; i < ops->count && !ops->list[i]->inner; i++) {
		const char *name = fiscope_op_name(ops->list[i]->code);

		add_limit(&table, ops->list[i]->all.ambiguous, name,
			  "its context did not tell it from another");
		add_limit(&table, ops->list[i]->all.untracked, name,
			  "more were outstanding than FI_SCOPE_INFLIGHT");
	}
	add_limit(&table, ops->layers[false].unmatched, "completions", "no tracked post matched");
	table_print(&table, "Counted but not timed", out);
}

void ops_print_text(const struct job *job, FILE *out)
{
	print_transfers(job, out);
	print_polls(job->ops, out);
	print_registrations(job->ops, out);
	print_inner(job->ops, out);
	print_pmu(job->ops, out);
	print_unmeasured(job->ops, out);
}
