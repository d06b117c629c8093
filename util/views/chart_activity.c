/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This draws the chart of ranks against time. Each cell is a stack of coloured bands, which show
 * what its rank did in that period.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/computing_paths.h"
#include "util/analysis/shares.h"
#include "util/views/bars.h"
#include "util/views/charts.h"
#include "util/views/rank_bins.h"

#define MAX_TIME_BINS 80
#define MIN_SAMPLES_IN_TIME_BIN 6
#define NAMED_FUNCTIONS 3
#define MIN_FUNCTION_SHARE 0.03
/* Shares are rounded to about a pixel, so that equal neighbours can be drawn as one. */
#define HEIGHT_IN_STEPS 256
#define MIN_STEPS_IN_ROW 4

/* The first bands are those of enum time_layer, and the others subdivide LAYER_OUTSIDE. */
enum {
	BAND_OFF_CPU = TIME_LAYER_COUNT,
	BAND_FUNCTIONS,
	BAND_COUNT = BAND_FUNCTIONS + NAMED_FUNCTIONS
};

struct function_time {
	const struct frame *frame;
	uint64_t ns;
};

struct chart {
	const struct job *job;
	struct plot plot;
	struct rank_bins ranks;
	uint64_t start;
	uint64_t bin_ns;
	size_t bin_count;
	struct function_time functions[NAMED_FUNCTIONS];
	bool is_used[BAND_COUNT];
};

struct cell {
	uint64_t ns[TIME_LAYER_COUNT];
	uint64_t samples[BAND_COUNT];
	int tops[BAND_COUNT]; /* Each band ends at this step of the row's height. */
};

static unsigned int colour_of(unsigned int band)
{
	if (band >= BAND_FUNCTIONS)
		return COLOUR_COMPUTING + band - BAND_FUNCTIONS;
	return band == BAND_OFF_CPU ? COLOUR_OFF_CPU : layer_styles[band].colour;
}

static void add_function(const struct computing_path *path, void *functions)
{
	const struct frame *frame = sampled_function(path->sample);
	struct function_time *time;

	if (!frame || path->sample->state != CPU_COMPUTING)
		return;
	time = map_intern(functions, hash_text(frame->function), sizeof(*time));
	*time = (struct function_time){ frame, time->ns + path->ns };
}

static int longest_first(const void *left, const void *right)
{
	const struct function_time *a = *(void *const *)left, *b = *(void *const *)right;

	return a->ns != b->ns ? compare_u64(b->ns, a->ns) :
				strcmp(a->frame->function, b->frame->function);
}

static void choose_functions(struct chart *chart)
{
	struct map functions = { 0 };
	struct function_time **sorted;
	size_t count;

	computing_paths_each(chart->job, add_function, &functions);
	sorted = (struct function_time **)map_sorted(&functions, &count, longest_first);
	for (size_t i = 0; i < count && i < NAMED_FUNCTIONS; i++)
		if (share_in(sorted[i]->ns, chart->job->shares->total.whole) >= MIN_FUNCTION_SHARE)
			chart->functions[i] = *sorted[i];
	free(sorted);
	map_free_values(&functions);
}

static unsigned int band_of(const struct chart *chart, const struct computing_sample *sample)
{
	const struct frame *frame = sampled_function(sample);

	if (sample->state == CPU_BLOCKED || sample->state == CPU_DENIED)
		return BAND_OFF_CPU;
	for (unsigned int i = 0; frame && i < NAMED_FUNCTIONS && chart->functions[i].frame; i++)
		if (!strcmp(chart->functions[i].frame->function, frame->function))
			return BAND_FUNCTIONS + i;
	return LAYER_OUTSIDE;
}

static void bin_time(struct chart *chart)
{
	const struct job *job = chart->job;
	double count = samples_per_rank(job->shares) / MIN_SAMPLES_IN_TIME_BIN;
	uint64_t first = UINT64_MAX, last = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process_profile *profile = &job->processes[i].profile;

		if (job->processes[i].times.whole) {
			first = min_u64(first, max_u64(profile->from, profile->counted->start));
			last = max_u64(last, min_u64(profile->to, profile->counted->end));
		}
	}
	chart->start = min_u64(first, last);
	chart->bin_count = min_u64((uint64_t)count + 1, MAX_TIME_BINS);
	chart->bin_ns = elapsed(first, last) / chart->bin_count + 1;
}

/*
 * Divides the cell's height among the bands. The time outside communication is divided in
 * proportion to the CPU samples.
 */
static void stack_bands(struct cell *cell, int steps)
{
	uint64_t whole = 0, samples = 0, below = 0;

	for (unsigned int band = 0; band < BAND_COUNT; band++) {
		whole += band < TIME_LAYER_COUNT ? cell->ns[band] : 0;
		samples += cell->samples[band];
	}
	for (unsigned int band = 0; band < BAND_COUNT; band++) {
		if (band >= LAYER_OUTSIDE && samples)
			below += scaled(cell->ns[LAYER_OUTSIDE], cell->samples[band], samples);
		else if (band < TIME_LAYER_COUNT)
			below += cell->ns[band];
		cell->tops[band] = (int)lround(steps * share_in(below, whole));
	}
}

static void fill_row(const struct chart *chart, const struct process *process, struct cell *row,
		     int steps)
{
	MOMENT_EACH (moment, chart->job, process->profile.counted)
		row[min_u64(elapsed(chart->start, moment.start) / chart->bin_ns,
			    chart->bin_count - 1)]
			.ns[layer_of_use(moment.use)] += moment.ns;
	PLACED_SAMPLE_EACH(placed, &process->computing)
	{
		uint64_t first = elapsed(chart->start, placed.span.start) / chart->bin_ns;

		/* In a large job, a sample may represent several bins. */
		for (uint64_t bin = first;
		     bin < chart->bin_count &&
		     chart->start + bin * chart->bin_ns <=
			     max_u64(placed.span.end,
				     placed.span.start + process->computing.sample_ns / 2);
		     bin++)
			row[bin].samples[band_of(chart, placed.sample)]++;
	}
	for (size_t bin = 0; bin < chart->bin_count; bin++)
		stack_bands(&row[bin], steps);
}

static int bottom_of(const struct cell *cell, unsigned int band)
{
	return band ? cell->tops[band - 1] : 0;
}

static void draw_band(struct chart *chart, const struct cell *row, unsigned int band, double floor,
		      double step)
{
	bool is_open = false;

	for (size_t first = 0, end = 0; first < chart->bin_count; first = end) {
		int bottom = bottom_of(&row[first], band), top = row[first].tops[band];

		while (end < chart->bin_count && bottom_of(&row[end], band) == bottom &&
		       row[end].tops[band] == top)
			end++;
		if (top == bottom)
			continue;
		if (!is_open)
			plot_open_shape(&chart->plot, colour_of(band));
		is_open = chart->is_used[band] = true;
		plot_add_rectangle(
			&chart->plot,
			(struct point){ chart->plot.x.low + (double)(first * chart->bin_ns),
					floor - bottom * step },
			(struct point){ chart->plot.x.low + (double)(end * chart->bin_ns),
					floor - top * step });
	}
	if (is_open)
		plot_close_shape(&chart->plot);
}

static void draw_row(struct chart *chart, int bin, const struct process *process)
{
	int rows = chart->ranks.highest / chart->ranks.width + 1;
	int steps = (int)max_u64((uint64_t)(HEIGHT_IN_STEPS / rows), MIN_STEPS_IN_ROW);
	/* Rows that are tall enough are drawn apart. */
	double height = chart->ranks.width * (steps > 2 * MIN_STEPS_IN_ROW ? 0.92 : 1);
	struct cell row[MAX_TIME_BINS] = { 0 };

	fill_row(chart, process, row, steps);
	for (unsigned int band = 0; band < BAND_COUNT; band++)
		draw_band(chart, row, band, (bin + 1) * chart->ranks.width - 0.5, height / steps);
}

static void draw_keys(const struct chart *chart)
{
	for (unsigned int band = BAND_COUNT; band--;) {
		char *function;

		if (!chart->is_used[band])
			continue;
		if (band >= BAND_FUNCTIONS) {
			function = frame_short_name(chart->functions[band - BAND_FUNCTIONS].frame);
			plot_key(&chart->plot, colour_of(band), function);
			free(function);
		} else {
			plot_key(&chart->plot, colour_of(band),
				 band == BAND_OFF_CPU ? "blocked, or kept from a CPU" :
				 band == LAYER_OUTSIDE && chart->functions->frame ?
							"other computing" :
							layer_styles[band].name);
		}
	}
}

void chart_activity(const struct job *job, FILE *out)
{
	struct chart chart = { .job = job, .ranks = bin_ranks(job, "rank") };
	struct phrase caption = {
		"A rank that does not wait while the others do keeps them waiting."
	};
	const struct process *shown[MAX_RANK_BINS];
	double low;

	bin_time(&chart);
	choose_functions(&chart);
	choose_least_typical(job, &chart.ranks, shown);
	low = (double)elapsed(job->start, chart.start);
	chart.plot = (struct plot){ .out = out,
				    .x = { "time since the start", low,
					   low + (double)(chart.bin_count * chart.bin_ns),
					   .label = format_ns },
				    .y = chart.ranks.axis,
				    .is_wide = true,
				    .is_tall = chart.ranks.highest >= MAX_RANK_BINS / 4 };
	chart.plot.y.reversed = true;
	plot_open(&chart.plot, "activity", "What each rank did, over time");
	for (int bin = 0; bin < MAX_RANK_BINS; bin++)
		if (shown[bin])
			draw_row(&chart, bin, shown[bin]);
	plot_legend(&chart.plot);
	draw_keys(&chart);
	if (chart.ranks.width > 1)
		phrase_append(&caption, " Each row is the least typical of %d ranks.",
			      chart.ranks.width);
	plot_close(&chart.plot, caption.text);
}
