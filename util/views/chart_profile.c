/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Charts of the time profile. Neighbouring ranks share a bin once there are many. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/table/formats.h"
#include "util/views/charts.h"
#include "util/views/plot.h"
#include "util/views/rank_bins.h"

#define TIME_BINS 60
#define LEAST_SAMPLES_IN_TIME_BIN 5
#define SITES_DRAWN 7

enum layer { LATE, TRANSFER, WORKING, OUTSIDE, LAYER_COUNT };

static const struct {
	const char *name;
	unsigned int colour;
} layers[LAYER_COUNT] = {
	[LATE] = { "waiting", 1 },
	[TRANSFER] = { "waiting while data moves", 0 },
	[WORKING] = { "posting and completing", 2 },
	[OUTSIDE] = { "not communicating", 5 },
};

static double share_of_layer(const struct times *times, enum layer layer, uint64_t whole)
{
	const uint64_t ns[LAYER_COUNT] = {
		[LATE] = times_waiting(times) - times->ns[USE_TRANSFER],
		[TRANSFER] = times->ns[USE_TRANSFER],
		[WORKING] = times->ns[USE_WORKING],
		[OUTSIDE] = times->ns[USE_OUTSIDE],
	};

	return share_in(ns[layer], whole);
}

static struct words words_of_percent(uint64_t percent)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "%u%%", (unsigned int)percent);
	return words;
}

static void draw_bar(const struct plot *plot, const struct rank_bins *bins, int bin,
		     const struct times *times)
{
	double left = bin * bins->width - 0.5, gap = bins->width * 0.08, low = 0;

	for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
		double percent = 100 * share_of_layer(times, layer, times->whole);
		struct phrase tip = phrase_bin(bins, bin);

		phrase_append(&tip, ": %.0f%% %s", percent, layers[layer].name);
		if (percent > 0)
			plot_box(plot, layers[layer].colour, (struct point){ left + gap, low },
				 (struct point){ left + bins->width - gap, low + percent },
				 tip.text);
		low += percent;
	}
}

/* A mean would hide one straggler among many, so a bin shows the rank furthest from the job's. */
static void chart_time_by_rank(const struct job *job, FILE *out)
{
	const struct times *total = &job->shares->total, *shown[MOST_RANK_BINS] = { 0 };
	double usual = share_in(total->ns[USE_OUTSIDE], total->whole), furthest[MOST_RANK_BINS];
	struct rank_bins bins = bin_ranks(job, "rank");
	struct plot plot = { out, bins.axis, { "time", 0, 100, .label = words_of_percent }, false };
	struct phrase caption = { "" };

	for (size_t i = 0; i < job->process_count; i++) {
		const struct times *times = &job->processes[i].times;
		double off = share_in(times->ns[USE_OUTSIDE], times->whole) - usual;
		int bin = job->processes[i].rank / bins.width;

		if (times->whole && job_shows(job, &job->processes[i]) &&
		    (!shown[bin] || off * off > furthest[bin])) {
			shown[bin] = times;
			furthest[bin] = off * off;
		}
	}
	plot_open(&plot, "time-by-rank", "Time by rank");
	for (int bin = 0; bin < MOST_RANK_BINS; bin++)
		if (shown[bin])
			draw_bar(&plot, &bins, bin, shown[bin]);
	plot_legend(&plot);
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
		plot_key(&plot, layers[layer].colour, layers[layer].name);
	if (bins.width > 1)
		phrase_append(&caption, "Each bar is the least typical of %d ranks.", bins.width);
	plot_close(&plot, caption.text);
}

static void chart_sites(const struct job *job, FILE *out)
{
	const struct shares *shares = job->shares;

	fputs("<figure id=sites><h2>Time in communication by site</h2>\n", out);
	for (size_t i = 0; i < shares->site_count && i < SITES_DRAWN; i++) {
		const struct site_times *site = &shares->sites[i];

		fprintf(out, "<div class=site>%.1f%% ",
			100 * share_in(site->times.whole, shares->total.whole));
		html_text(site->site ? site->site->text : "no stack", out);
		if (site->site && site->caller_count && !site->site->frame.line) {
			fputs(site->caller_count > 1 ? ", most of all from " : ", from ", out);
			html_text(site->callers->frame->function, out);
		}
		fputs("<p>", out);
		for (enum layer layer = 0; layer < OUTSIDE; layer++)
			fprintf(out, "<i class=c%u style='width:%.1f%%'></i>", layers[layer].colour,
				99.7 * share_of_layer(&site->times, layer,
						      shares->sites[0].times.whole));
		fputs("</p></div>\n", out);
	}
	fputs("<figcaption>Shares are of all ranks' time.</figcaption></figure>\n", out);
}

struct patch {
	uint64_t whole;
	uint64_t waiting;
};

struct time_bins {
	uint64_t start;
	uint64_t width;
};

static struct time_bins bin_time(const struct job *job)
{
	uint64_t first = UINT64_MAX, last = 0;
	double count = samples_per_rank(job->shares) / LEAST_SAMPLES_IN_TIME_BIN;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process_profile *profile = &job->processes[i].profile;

		if (job->processes[i].times.whole) {
			first = min_u64(first, max_u64(profile->from, profile->counted->start));
			last = max_u64(last, min_u64(profile->to, profile->counted->end));
		}
	}
	return (struct time_bins){ first,
				   (last - first) / min_u64((uint64_t)count + 1, TIME_BINS) + 1 };
}

static void draw_row(const struct plot *plot, const struct rank_bins *ranks, int bin,
		     uint64_t width, const struct patch *row)
{
	for (size_t i = 0; i < TIME_BINS; i++) {
		struct point corner = { plot->x.low + (double)(i * width),
					bin * ranks->width - 0.5 };

		if (row[i].whole)
			plot_patch(
				plot, corner,
				(struct point){ corner.x + (double)width, corner.y + ranks->width },
				share_in(row[i].waiting, row[i].whole));
	}
}

static void chart_waiting_over_time(const struct job *job, FILE *out)
{
	struct patch *patches = must_calloc((size_t)MOST_RANK_BINS * TIME_BINS, sizeof(*patches));
	struct rank_bins ranks = bin_ranks(job, "rank");
	struct time_bins time = bin_time(job);
	double low = (double)elapsed(job->start, time.start);
	struct plot plot = {
		out, { "time since the start", low, low, .label = words_of_ns }, ranks.axis, false
	};
	struct phrase caption = {
		"A rank that stays pale while others are dark keeps them waiting."
	};

	for (size_t i = 0; i < job->process_count; i++) {
		struct patch *row =
			&patches[(size_t)(job->processes[i].rank / ranks.width) * TIME_BINS];

		if (!job->processes[i].times.whole || !job_shows(job, &job->processes[i]))
			continue;
		MOMENT_EACH (moment, job, job->processes[i].profile.counted) {
			uint64_t bin =
				min_u64((moment.start - time.start) / time.width, TIME_BINS - 1);

			row[bin].whole += moment.ns;
			row[bin].waiting += is_waiting(moment.use) ? moment.ns : 0;
			axis_include(&plot.x, low + (double)((bin + 1) * time.width));
		}
	}
	plot.y.reversed = true;
	plot_open(&plot, "waiting-over-time", "Waiting over time");
	for (int bin = 0; bin < MOST_RANK_BINS; bin++)
		draw_row(&plot, &ranks, bin, time.width, &patches[(size_t)bin * TIME_BINS]);
	plot_legend(&plot);
	plot_scale(&plot, "0%", "100%");
	if (ranks.width > 1)
		phrase_append(&caption, " Each row is the mean of %d ranks.", ranks.width);
	plot_close(&plot, caption.text);
	free(patches);
}

void chart_profile(const struct job *job, FILE *out)
{
	if (!shares_are_telling(job->shares))
		return;
	chart_time_by_rank(job, out);
	chart_sites(job, out);
	chart_waiting_over_time(job, out);
}
