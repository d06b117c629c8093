/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Charts with ranks along an axis. Neighbouring ranks share a bin once there are many. */

#include <math.h>
#include <stdlib.h>

#include "util/report/charts.h"
#include "util/report/peers.h"
#include "util/report/phrases.h"
#include "util/report/plot.h"
#include "util/report/traffic.h"

#define MOST_BINS 64

struct bins {
	int highest;
	int width;
	struct axis axis;
};

struct extent {
	bool used;
	uint64_t least;
	uint64_t most;
};

static struct bins bin_ranks(const struct job *job, const char *title)
{
	int highest = job->processes[job->by_rank[job->process_count - 1]].rank;

	return (struct bins){ highest,
			      highest / MOST_BINS + 1,
			      { title, -0.5, highest + 0.5, .label = words_of_count } };
}

static struct phrase phrase_bin(const struct bins *bins, int bin)
{
	int first = bin * bins->width;
	struct rank_list list = { 0 };

	rank_list_add_range(
		&list, first,
		first + (int)min_u64((uint64_t)bins->width - 1, (uint64_t)(bins->highest - first)));
	return rank_list_text(&list);
}

static void extend(struct extent *extent, uint64_t value)
{
	extent->least = extent->used ? min_u64(extent->least, value) : value;
	extent->most = max_u64(extent->most, value);
	extent->used = true;
}

static double heat_of(const struct extent *extent, uint64_t bytes)
{
	double least = log1p((double)extent->least), span = log1p((double)extent->most) - least;

	return span > 0 ? (log1p((double)bytes) - least) / span : 1;
}

struct tile {
	uint64_t count;
	uint64_t bytes;
};

static struct extent fill_tiles(const struct peers *peers, int width, struct tile *tiles)
{
	struct extent extent = { 0 };

	for (size_t i = 0; i < peers->link_count; i++) {
		const struct link *link = &peers->links[i];

		if (link->to == NO_RANK || link->to / width >= MOST_BINS)
			continue;
		tiles[link->from / width * MOST_BINS + link->to / width].count += link->count;
		tiles[link->from / width * MOST_BINS + link->to / width].bytes += link->bytes;
	}
	for (int i = 0; i < MOST_BINS * MOST_BINS; i++)
		if (tiles[i].count)
			extend(&extent, tiles[i].bytes);
	return extent;
}

static void draw_tiles(const struct plot *plot, const struct bins *bins, const struct tile *tiles,
		       const struct extent *extent)
{
	for (int i = 0; i < MOST_BINS * MOST_BINS; i++) {
		int from = i / MOST_BINS, to = i % MOST_BINS;
		struct phrase tip = { "" };

		if (!tiles[i].count)
			continue;
		phrase_append(&tip, "%s to %s: %s in %s", phrase_bin(bins, from).text,
			      phrase_bin(bins, to).text, words_of_bytes(tiles[i].bytes).text,
			      phrase_count(tiles[i].count, "transfer").text);
		plot_tile(plot, (struct point){ to * bins->width - 0.5, from * bins->width - 0.5 },
			  bins->width, heat_of(extent, tiles[i].bytes), tip.text);
	}
}

void chart_heat_map(const struct job *job, FILE *out)
{
	static const char id[] = "heat-map", title[] = "Bytes between ranks";
	struct tile *tiles = must_calloc((size_t)MOST_BINS * MOST_BINS, sizeof(*tiles));
	struct bins bins = bin_ranks(job, "to rank");
	struct plot plot = { out, bins.axis, bin_ranks(job, "from rank").axis, false };
	struct extent extent = fill_tiles(job->peers, bins.width, tiles);
	struct phrase caption = { "The scale is logarithmic." };

	if (bins.width > 1)
		phrase_append(&caption, " Each tile sums %d by %d ranks.", bins.width, bins.width);
	if (extent.used) {
		plot.y.reversed = true;
		plot_open(&plot, id, title);
		draw_tiles(&plot, &bins, tiles, &extent);
		plot_legend(&plot);
		plot_scale(&plot, words_of_bytes(extent.least).text,
			   words_of_bytes(extent.most).text);
		plot_close(&plot, caption.text);
	} else {
		plot_nothing(out, id, title, "Nothing was sent to a rank that has a record.");
	}
	free(tiles);
}

#define SERIES 2

struct spread {
	const char *id;
	const char *title;
	struct axis axis;
	const char *names[SERIES];
	size_t members[SERIES]; /* offsets in struct volume */
};

static void measure(const struct job *job, struct plot *plot, int width, size_t member,
		    struct extent *extents)
{
	for (size_t i = 0; i < job->process_count; i++) {
		uint64_t value = *(
			const uint64_t *)(const void *)((char *)&job->traffic->volumes[i] + member);

		if (!job_shows(job, &job->processes[i]) || (!value && plot->y.logarithmic))
			continue;
		extend(&extents[job->processes[i].rank / width], value);
		axis_include(&plot->y, (double)value * 1.05);
	}
}

static void draw_extent(const struct plot *plot, const struct bins *bins, int bin,
			unsigned int series, const struct extent *extent)
{
	/* The series stand a little apart, so that equal values do not hide each other. */
	double middle = (bin + 0.5) * bins->width - 0.5;
	double nudge = (series - 0.5) * fmin((bins->highest + 1.0) / 40, bins->width / 2.0);
	struct phrase tip = phrase_bin(bins, bin);

	phrase_append(&tip, ": %s", plot->y.label(extent->least).text);
	if (extent->most > extent->least)
		phrase_append(&tip, " to %s", plot->y.label(extent->most).text);
	plot_range(plot, series, (struct point){ middle + nudge, (double)extent->least },
		   (double)extent->most, tip.text);
}

static void chart_spread(const struct job *job, const struct spread *spread, FILE *out)
{
	struct extent extents[SERIES][MOST_BINS] = { 0 };
	struct bins bins = bin_ranks(job, "rank");
	struct plot plot = { out, bins.axis, spread->axis, bins.highest > MOST_BINS / 2 };
	struct phrase caption = { "" };

	for (unsigned int series = 0; series < SERIES; series++)
		measure(job, &plot, bins.width, spread->members[series], extents[series]);
	if (!plot.y.high) {
		plot_nothing(out, spread->id, spread->title, "Nothing was measured.");
		return;
	}
	plot_open(&plot, spread->id, spread->title);
	for (unsigned int series = 0; series < SERIES; series++)
		for (int bin = 0; bin < MOST_BINS; bin++)
			if (extents[series][bin].used)
				draw_extent(&plot, &bins, bin, series, &extents[series][bin]);
	plot_legend(&plot);
	for (unsigned int series = 0; series < SERIES; series++)
		plot_key(&plot, series, spread->names[series]);
	if (bins.width > 1)
		phrase_append(&caption, "Each stroke spans the least and the most of %d ranks.",
			      bins.width);
	plot_close(&plot, caption.text);
}

void chart_latency_by_rank(const struct job *job, FILE *out)
{
	static const struct spread spread = {
		"rank-latency",
		"Latency by rank",
		{ "post to completion", .logarithmic = true, .label = words_of_ns },
		{ "median", "99th percentile" },
		{ offsetof(struct volume, p50), offsetof(struct volume, p99) },
	};

	chart_spread(job, &spread, out);
}

void chart_bytes_by_rank(const struct job *job, FILE *out)
{
	static const struct spread spread = {
		"rank-bytes",
		"Bytes by rank",
		{ "bytes", .binary = true, .label = words_of_bytes },
		{ "sent", "received" },
		{ offsetof(struct volume, transmitted_bytes),
		  offsetof(struct volume, received_bytes) },
	};

	chart_spread(job, &spread, out);
}
