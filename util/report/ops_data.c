/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The operations as JSON and CSV. */

#include <inttypes.h>

#include "util/report/ops.h"
#include "util/report/phrases.h"

static const struct {
	const char *name;
	double share;
} quantiles[] = { { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p999", 0.999 } };

static const struct histogram *or_empty(const struct histogram *histogram)
{
	static const struct histogram empty;

	return histogram ? histogram : &empty;
}

static void json_histogram(struct json *json, const char *key, const struct histogram *histogram)
{
	histogram = or_empty(histogram);
	json_open_object(json, key);
	json_uint(json, "samples", histogram->samples);
	json_uint(json, "mean", histogram_mean(histogram));
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		json_uint(json, quantiles[i].name,
			  histogram_quantile(histogram, quantiles[i].share));
	json_uint(json, "max", histogram->max);
	json_close_object(json);
}

static void json_stats(struct json *json, unsigned int code, const struct stats *stats)
{
	json_uint(json, "count", stats->tally.count);
	json_uint(json, "bytes", stats->tally.bytes);
	json_uint(json, "eagain", stats->eagain);
	json_uint(json, "errors", stats->errors);
	json_histogram(json, "call_ns", stats->call);
	json_histogram(json, "completion_ns", stats->completion);
	if (fiscope_op_is_transfer(code)) {
		json_uint(json, "completed", stats->tally.completed);
		json_uint(json, "untimed", stats->ambiguous);
		json_uint(json, "untracked", stats->untracked);
		json_uint(json, "abandoned", stats->abandoned);
	}
	json_received(json, code, &stats->tally, stats->lengths_unknown);
	if (fiscope_op_traits(code) & FISCOPE_POLL) {
		json_uint(json, "empty", stats->empty);
		json_uint(json, "entries", stats->tally.completed);
		json_histogram(json, "empty_ns", stats->empty_call);
	}
	if (stats->pmu_weight)
		json_double(json, "pmu_mean", (double)stats->pmu_sum / (double)stats->pmu_weight);
}

static bool has_sizes(const struct op_stats *op)
{
	return fiscope_op_is_transfer(op->code) || fiscope_op_traits(op->code) & FISCOPE_REGISTERS;
}

static void json_op(struct json *json, const struct op_stats *op)
{
	json_open_object(json, NULL);
	json_string(json, "op", fiscope_op_name(op->code));
	json_string(json, "kind", op_kind(op->code));
	if (op->inner)
		json_string(json, "cause", op->cause ? fiscope_op_name(op->cause) : NULL);
	json_stats(json, op->code, &op->all);
	json_open_array(json, "sizes");
	for (unsigned int size = 0; has_sizes(op) && size < SIZE_CLASS_COUNT; size++) {
		if (!op->sizes[size])
			continue;
		json_open_object(json, NULL);
		json_uint(json, "max_len", size_class_limit(size));
		json_stats(json, op->code, op->sizes[size]);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void json_layer(struct json *json, const struct ops *ops, bool inner)
{
	const struct layer_totals *layer = &ops->layers[inner];

	json_open_array(json, "ops");
	for (size_t i = 0; i < ops->count; i++)
		if (ops->list[i]->inner == inner)
			json_op(json, ops->list[i]);
	json_close_array(json);
	json_open_array(json, "objects");
	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++) {
		if (!layer->opened[fclass])
			continue;
		json_open_object(json, NULL);
		json_string(json, "class", fiscope_class_name(fclass));
		json_uint(json, "opened", layer->opened[fclass]);
		json_uint(json, "closed", layer->closed[fclass]);
		json_close_object(json);
	}
	json_close_array(json);
	json_uint(json, "registered_peak_bytes", layer->registered_peak);
	json_uint(json, "unmatched_completions", layer->unmatched);
	json_uint(json, "remote_completions", layer->remote);
}

void ops_print_json(const struct job *job, struct json *json)
{
	json_layer(json, job->ops, false);
	json_string(json, "pmu", *job->ops->pmu ? job->ops->pmu : NULL);
	if (job->ops->layers[true].opened[FISCOPE_CLASS_FABRIC]) {
		json_open_object(json, "inner");
		json_layer(json, job->ops, true);
		json_close_object(json);
	}
}

static void csv_histogram(const struct histogram *histogram, FILE *out)
{
	histogram = or_empty(histogram);
	fprintf(out, ",%" PRIu64 ",%" PRIu64, histogram->samples, histogram_mean(histogram));
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		fprintf(out, ",%" PRIu64, histogram_quantile(histogram, quantiles[i].share));
	fprintf(out, ",%" PRIu64, histogram->max);
}

static void csv_headings(const char *metric, FILE *out)
{
	fprintf(out, ",%s_samples,%s_mean_ns", metric, metric);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		fprintf(out, ",%s_%s_ns", metric, quantiles[i].name);
	fprintf(out, ",%s_max_ns", metric);
}

/* One row for each operation and size class, so that every column of counts can be summed. */
void job_print_csv(const struct job *job, FILE *out)
{
	fputs("op,max_len,count,bytes,eagain,errors,empty,completed", out);
	csv_headings("call", out);
	csv_headings("completion", out);
	putc('\n', out);
	for (size_t i = 0; i < job->ops->count && !job->ops->list[i]->inner; i++) {
		for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++) {
			const struct stats *stats = job->ops->list[i]->sizes[size];

			if (!stats)
				continue;
			fprintf(out,
				"%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
				",%" PRIu64 ",%" PRIu64,
				fiscope_op_name(job->ops->list[i]->code), size_class_limit(size),
				stats->tally.count, stats->tally.bytes, stats->eagain,
				stats->errors, stats->empty, stats->tally.completed);
			csv_histogram(stats->call, out);
			csv_histogram(stats->completion, out);
			putc('\n', out);
		}
	}
}
