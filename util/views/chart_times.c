/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This draws charts of latency and throughput over the whole job. */

#include <math.h>

#include "util/findings/phrases.h"
#include "util/model/ops.h"
#include "util/model/traffic.h"
#include "util/views/charts.h"
#include "util/views/plot.h"

#define BINS_PER_OCTAVE 2
#define LATENCY_BINS (BINS_PER_OCTAVE * (OCTAVE_COUNT + OCTAVE_BITS))

/* These are the most frequent transfers, each of which keeps its colour in every chart. */
struct series {
	const struct op_stats *ops[PLOT_COLOURS];
	unsigned int count;
};

/* An inject has no completion, so the time of its call is used. */
static const struct histogram *latency_of(const struct op_stats *op, const struct stats *stats)
{
	const struct histogram *histogram = op->all.completion ? stats->completion : stats->call;

	return histogram && histogram->weight ? histogram : NULL;
}

static struct series choose_series(const struct ops *ops)
{
	struct series series = { 0 };

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (op->inner || !fiscope_op_is_transfer(op->code) || !latency_of(op, &op->all) ||
		    (is_receive(op->code) && !op->all.completion))
			continue;
		series.count += series.count < PLOT_COLOURS;
		for (size_t place = 0; op && place < series.count; place++) {
			const struct op_stats *holder = series.ops[place];

			if (!holder || op->all.totals.count > holder->all.totals.count) {
				series.ops[place] = op;
				op = holder;
			}
		}
	}
	return series;
}

static void close_with_keys(const struct plot *plot, const struct series *series,
			    const char *caption)
{
	plot_legend(plot);
	for (unsigned int i = 0; i < series->count; i++) {
		struct phrase name = { "" };

		phrase_append(&name, "%s%s", fiscope_op_name(series->ops[i]->code),
			      series->ops[i]->all.completion ? "" : " (call)");
		plot_key(plot, i, name.text);
	}
	plot_close(plot, caption);
}

/*
 * Writes a point for each bin, from the empty bin before the first value to the one after the last.
 * Returns the number of points.
 */
static size_t bin_latencies(const struct histogram *histogram, struct point *points)
{
	double percents[LATENCY_BINS] = { 0 };
	int first = LATENCY_BINS - 1, last = 0;
	size_t count = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		int bin = (int)(log2(fmax((double)histogram_bucket_floor(i), 1)) * BINS_PER_OCTAVE);

		if (!histogram->weights[i])
			continue;
		percents[bin] += 100.0 * (double)histogram->weights[i] / (double)histogram->weight;
		first = bin < first ? bin : first;
		last = bin;
	}
	for (int bin = first - !!first; bin <= last + 1; bin++)
		points[count++] =
			(struct point){ exp2((bin + 0.5) / BINS_PER_OCTAVE), percents[bin] };
	return count;
}

void chart_distributions(const struct job *job, FILE *out)
{
	static const char id[] = "distributions", title[] = "Latency distributions";
	struct plot plot = {
		.out = out,
		.x = { "post to completion", .logarithmic = true, .label = format_ns },
		.y = { "share of operations", .label = format_percent },
	};
	struct point points[PLOT_COLOURS][LATENCY_BINS];
	struct series series = choose_series(job->ops);
	size_t counts[PLOT_COLOURS];

	if (!series.count) {
		plot_nothing(out, id, title, "No transfer was timed.");
		return;
	}
	for (unsigned int i = 0; i < series.count; i++) {
		counts[i] =
			bin_latencies(latency_of(series.ops[i], &series.ops[i]->all), points[i]);
		for (size_t bin = 0; bin < counts[i]; bin++) {
			axis_include(&plot.x, points[i][bin].x);
			axis_include(&plot.y, fmin(points[i][bin].y * 1.05, 100));
		}
	}
	plot_open(&plot, id, title);
	for (unsigned int i = 0; i < series.count; i++)
		plot_area(&plot, i, points[i], counts[i]);
	close_with_keys(&plot, &series, "A receive's latency includes the wait for its sender.");
}

static struct formatted format_size_class(uint64_t size_class)
{
	return format_bytes(size_class_limit((unsigned int)size_class));
}

/* Size class k holds up to 2^(k-1) bytes. The axis is in k-1, so ticks fall on rounder sizes. */
static struct formatted format_exponent(uint64_t exponent)
{
	return format_size_class(exponent + 1);
}

static size_t trace_sizes(const struct op_stats *op, double share, struct point *points)
{
	size_t count = 0;

	for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++) {
		const struct histogram *histogram =
			op->sizes[size] ? latency_of(op, op->sizes[size]) : NULL;

		if (histogram)
			points[count++] =
				(struct point){ (double)size - 1,
						(double)histogram_quantile(histogram, share) };
	}
	return count;
}

static void draw_sizes(const struct plot *plot, unsigned int colour, const struct op_stats *op)
{
	struct point points[SIZE_CLASS_COUNT];
	size_t count = trace_sizes(op, 0.99, points);

	plot_line(plot, colour, true, points, count);
	count = trace_sizes(op, 0.5, points);
	plot_line(plot, colour, false, points, count);
	for (size_t i = 0; i < count; i++) {
		struct phrase tip = { "" };

		phrase_append(&tip, "%s, up to %s: %s", fiscope_op_name(op->code),
			      format_size_class((uint64_t)(points[i].x + 1)).text,
			      format_ns((uint64_t)points[i].y).text);
		plot_range(plot, colour, points[i], points[i].y, tip.text);
	}
}

void chart_sizes(const struct job *job, FILE *out)
{
	static const char id[] = "sizes", title[] = "Latency against size";
	static const double shares[] = { 0.5, 0.99 };
	struct plot plot = {
		.out = out,
		.x = { "message size, up to", .low = -1, .label = format_exponent },
		.y = { "post to completion", .logarithmic = true, .label = format_ns },
	};
	struct series series = choose_series(job->ops);
	struct point points[SIZE_CLASS_COUNT];

	if (!series.count) {
		plot_nothing(out, id, title, "No transfer was timed.");
		return;
	}
	for (unsigned int i = 0; i < series.count; i++) {
		for (size_t share = 0; share < ARRAY_SIZE(shares); share++) {
			for (size_t n = trace_sizes(series.ops[i], shares[share], points); n--;) {
				axis_include(&plot.x, points[n].x + 1);
				axis_include(&plot.y, points[n].y);
			}
		}
	}
	plot_open(&plot, id, title);
	for (unsigned int i = 0; i < series.count; i++)
		draw_sizes(&plot, i, series.ops[i]);
	close_with_keys(&plot, &series, "Solid: median. Dashed: 99th percentile.");
}

#define TIMELINE_STEPS 120

static uint64_t bytes_sent_in_step(const struct job *job, uint64_t step)
{
	uint64_t length = elapsed(job->start, job->end), bytes = 0;
	uint64_t from = job->start + scaled(length, step, TIMELINE_STEPS);
	uint64_t to = job->start + scaled(length, step + 1, TIMELINE_STEPS);

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			bytes += series_between(&job->processes[i].traffic.bytes_sent, from, to);
	return bytes;
}

void chart_throughput(const struct job *job, FILE *out)
{
	static const char id[] = "throughput", title[] = "Throughput over time";
	double length = fmax((double)elapsed(job->start, job->end), 1);
	double step = length / TIMELINE_STEPS;
	struct plot plot = {
		.out = out,
		.x = { "time since the first rank started", .high = length, .label = format_ns },
		.y = { "bytes per second", .binary = true, .label = format_bytes },
	};
	struct point points[TIMELINE_STEPS];

	for (int i = 0; i < TIMELINE_STEPS; i++) {
		points[i] = (struct point){ (i + 0.5) * step,
					    (double)bytes_sent_in_step(job, (uint64_t)i) / step *
						    NS_PER_S };
		axis_include(&plot.y, points[i].y * 1.05);
	}
	if (!plot.y.high) {
		plot_nothing(out, id, title, "No bytes were sent.");
		return;
	}
	plot_open(&plot, id, title);
	plot_area(&plot, 0, points, TIMELINE_STEPS);
	plot_legend(&plot);
	plot_close(&plot, "Sends, RMA and atomics of every kind, to every peer, when posted.");
}
