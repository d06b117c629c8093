/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This draws charts with ranks along an axis. Neighbouring ranks share a bin once there are many.
 */

#include <math.h>
#include <stdlib.h>

#include "util/model/peers.h"
#include "util/model/traffic.h"
#include "util/views/charts.h"
#include "util/views/rank_bins.h"

struct extent {
	bool used;
	uint64_t least;
	uint64_t most;
};

static void extend(struct extent *extent, uint64_t value)
{
	extent->least = extent->used ? min_u64(extent->least, value) : value;
	extent->most = max_u64(extent->most, value);
	extent->used = true;
}

/* The scale starts at zero, so that a few bytes look like none and equal links look equal. */
static double heat_of(uint64_t bytes, uint64_t most, bool logarithmic)
{
	if (!most)
		return 0;
	return logarithmic ? log1p((double)bytes) / log1p((double)most) :
			     (double)bytes / (double)most;
}

struct tile {
	uint64_t count;
	uint64_t bytes;
};

static void add_to_tile(struct tile *tile, uint64_t count, uint64_t bytes)
{
	tile->count += count;
	tile->bytes += bytes;
}

struct tiling {
	struct tile *tiles;
	int width;
	bool as_flowed;
	bool is_used;
};

static void add_link(const struct link *link, void *arg)
{
	struct tiling *tiling = arg;
	int from = link->from / tiling->width, to = link->to / tiling->width;

	if (link->to == NO_RANK || to >= MAX_RANK_BINS || !link->count)
		return;
	add_to_tile(&tiling->tiles[from * MAX_RANK_BINS + to], link->count - link->reads,
		    link->bytes - link->read_bytes);
	add_to_tile(&tiling->tiles[tiling->as_flowed ? to * MAX_RANK_BINS + from :
						       from * MAX_RANK_BINS + to],
		    link->reads, link->read_bytes);
	tiling->is_used = true;
}

static void draw_tiles(const struct plot *plot, const struct rank_bins *bins,
		       const struct tile *tiles, uint64_t most, bool logarithmic)
{
	for (int i = 0; i < MAX_RANK_BINS * MAX_RANK_BINS; i++) {
		int from = i / MAX_RANK_BINS, to = i % MAX_RANK_BINS;
		struct phrase tip = { "" };

		if (!tiles[i].count)
			continue;
		phrase_append(&tip, "%s to %s: %s in %s", phrase_bin(bins, from).text,
			      phrase_bin(bins, to).text, format_bytes(tiles[i].bytes).text,
			      phrase_count(tiles[i].count, "transfer").text);
		plot_tile(plot, (struct point){ to * bins->width - 0.5, from * bins->width - 0.5 },
			  bins->width, heat_of(tiles[i].bytes, most, logarithmic), tip.text);
	}
}

struct heat_map {
	const char *id;
	const char *title;
	const struct peers *peers;
	bool as_flowed;
};

static void draw_heat_map(const struct job *job, struct heat_map map, bool logarithmic, FILE *out)
{
	struct tile *tiles = must_calloc((size_t)MAX_RANK_BINS * MAX_RANK_BINS, sizeof(*tiles));
	struct rank_bins bins = bin_ranks(job, "to rank");
	struct plot plot = { .out = out, .x = bins.axis, .y = bin_ranks(job, "from rank").axis };
	struct tiling tiling = { .tiles = tiles, .width = bins.width, .as_flowed = map.as_flowed };
	struct phrase caption = { "" };
	uint64_t most = 0;

	phrase_append(&caption, "The scale is %s.", logarithmic ? "logarithmic" : "linear");
	if (peers_have_reads(map.peers))
		phrase_append(&caption, " A read counts from %s.",
			      map.as_flowed ? "its target" : "the rank that posted it");
	if (bins.width > 1)
		phrase_append(&caption, " Each tile sums %d by %d ranks.", bins.width, bins.width);
	peers_each(job, map.peers, add_link, &tiling);
	if (tiling.is_used) {
		for (int i = 0; i < MAX_RANK_BINS * MAX_RANK_BINS; i++)
			most = max_u64(most, tiles[i].bytes);
		plot.y.reversed = true;
		plot_open(&plot, map.id, map.title);
		draw_tiles(&plot, &bins, tiles, most, logarithmic);
		plot_legend(&plot);
		plot_scale(&plot, format_bytes(0).text, format_bytes(most).text);
		plot_close(&plot, caption.text);
	} else {
		plot_nothing(out, map.id, map.title,
			     "Nothing was sent to a rank that has a record.");
	}
	free(tiles);
}

void chart_mpi_heat_map(const struct job *job, bool logarithmic, FILE *out)
{
	struct heat_map map = { "mpi-heat-map", "Bytes between ranks, in MPI",
				&job->mpi_peers->pairs, false };

	if (job->mpi_peers->pairs.totals.count)
		draw_heat_map(job, map, logarithmic, out);
}

void chart_heat_maps(const struct job *job, bool logarithmic, FILE *out)
{
	struct heat_map posted = { "heat-map", "Bytes between ranks", job->peers, false };
	struct heat_map flowed = { "flow-map", "Bytes as they flowed", job->peers, true };

	if (job_has_mpi_layer(job))
		posted.title = "Bytes between ranks, in libfabric";
	draw_heat_map(job, posted, logarithmic, out);
	if (peers_have_reads(job->peers))
		draw_heat_map(job, flowed, logarithmic, out);
}

#define SERIES 2

struct spread {
	const char *id;
	const char *title;
	struct axis axis;
	const char *names[SERIES];
	size_t members[SERIES]; /* These are offsets in struct traffic. */
};

static void measure(const struct job *job, struct plot *plot, int width, size_t member,
		    struct extent *extents)
{
	for (size_t i = 0; i < job->process_count; i++) {
		uint64_t value =
			*(const uint64_t *)(const void *)((char *)&job->processes[i].traffic +
							  member);

		if (!job_shows(job, &job->processes[i]) || (!value && plot->y.logarithmic))
			continue;
		extend(&extents[job->processes[i].rank / width], value);
		axis_include(&plot->y, (double)value * 1.05);
	}
}

static void draw_extent(const struct plot *plot, const struct rank_bins *bins, int bin,
			unsigned int series, const struct extent *extent)
{
	/* The series are drawn slightly apart, so that equal values do not hide each other. */
	double middle = (bin + 0.5) * bins->width - 0.5;
	double offset = (series - 0.5) * fmin((bins->highest + 1.0) / 40, bins->width / 2.0);
	struct phrase tip = phrase_bin(bins, bin);

	phrase_append(&tip, ": %s", plot->y.label(extent->least).text);
	if (extent->most > extent->least)
		phrase_append(&tip, " to %s", plot->y.label(extent->most).text);
	plot_range(plot, series, (struct point){ middle + offset, (double)extent->least },
		   (double)extent->most, tip.text);
}

static void chart_spread(const struct job *job, const struct spread *spread, FILE *out)
{
	struct extent extents[SERIES][MAX_RANK_BINS] = { 0 };
	struct rank_bins bins = bin_ranks(job, "rank");
	struct plot plot = { .out = out,
			     .x = bins.axis,
			     .y = spread->axis,
			     .dense = bins.highest > MAX_RANK_BINS / 2 };
	struct phrase caption = { "" };

	for (unsigned int series = 0; series < SERIES; series++)
		measure(job, &plot, bins.width, spread->members[series], extents[series]);
	if (!plot.y.high) {
		plot_nothing(out, spread->id, spread->title, "Nothing was measured.");
		return;
	}
	plot_open(&plot, spread->id, spread->title);
	for (unsigned int series = 0; series < SERIES; series++)
		for (int bin = 0; bin < MAX_RANK_BINS; bin++)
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
		{ "post to completion", .logarithmic = true, .label = format_ns },
		{ "median", "99th percentile" },
		{ offsetof(struct traffic, p50), offsetof(struct traffic, p99) },
	};

	chart_spread(job, &spread, out);
}

void chart_bytes_by_rank(const struct job *job, FILE *out)
{
	static const struct spread spread = {
		"rank-bytes",
		"Bytes by rank",
		{ "bytes", .binary = true, .label = format_bytes },
		{ "sent", "received" },
		{ offsetof(struct traffic, transmitted_bytes),
		  offsetof(struct traffic, received_bytes) },
	};

	chart_spread(job, &spread, out);
}
