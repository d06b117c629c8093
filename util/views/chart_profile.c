/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This draws the time profile's totals: by cause of waiting, by rank, by node and by call site. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/delay_phrases.h"
#include "util/views/bars.h"
#include "util/views/charts.h"
#include "util/views/nodes.h"
#include "util/views/rank_bins.h"
#include "util/views/tables.h"

#define MAX_BARS 7
/* A cause, or all the remaining sites together, with a smaller share of the run is not drawn. */
#define MIN_CAUSE_SHARE 0.01
#define MIN_SITE_SHARE 0.005

static bool is_drawn(const struct job *job, const struct delay *delay)
{
	bool is_shown = false;

	for (size_t i = 0; i < delay->count; i++)
		is_shown |= job_shows(job, delay->processes[i]);
	return is_shown && share_in(delay->ns, job->delays->run_ns) >= MIN_CAUSE_SHARE;
}

static void draw_cause(const struct job *job, const struct delay *delay, FILE *out)
{
	bool computes = !strcmp(delay_kind(delay), "computing");
	char *label = must_format(
		"%s (%.0f%%): %s, %s %s.%s%s%s", format_ns(delay->ns).text,
		100 * share_in(delay->ns, job->delays->run_ns), phrase_late_ranks(delay).text,
		delay->code.state == CPU_DENIED ? "kept from a CPU" : delay_kind(delay),
		phrase_delay_code(delay).text, delay->waits_in ? " The others wait in " : "",
		delay->waits_in ? delay->waits_in->site->text : "", delay->waits_in ? "." : "");

	bar_open(out, label);
	bar_segment(out, computes ? layer_styles[LAYER_LATE].colour : COLOUR_OFF_CPU,
		    share_in(delay->ns, job->delays->run_ns));
	bar_close(out);
	free(label);
}

void chart_causes(const struct job *job, FILE *out)
{
	size_t drawn = 0;

	for (size_t i = 0; i < job->delays->count && drawn < MAX_BARS; i++) {
		if (!is_drawn(job, &job->delays->list[i]))
			continue;
		if (!drawn++)
			bars_open(out, "causes", "What the ranks wait for");
		draw_cause(job, &job->delays->list[i], out);
	}
	if (!drawn)
		return;
	bars_legend(out, 0);
	bars_close(out, "Each bar is how much shorter the run would be without that cause.");
}

static void draw_rank(const struct plot *plot, const struct process *process, double left,
		      double right)
{
	const struct times *times = &process->times;
	double low = 0;

	for (enum time_layer layer = 0; layer < TIME_LAYER_COUNT; layer++) {
		double percent = 100 * share_in(time_in_layer(times, layer), times->whole);
		struct phrase tip = phrase_of("rank %d: %.0f%% %s", process->rank, percent,
					      layer_styles[layer].name);

		if (percent > 0)
			plot_box(plot, layer_styles[layer].colour, (struct point){ left, low },
				 (struct point){ right, low + percent }, tip.text);
		low += percent;
	}
}

static void draw_bin(const struct plot *plot, const struct rank_bins *bins, int bin,
		     struct bin_extremes extremes)
{
	double middle = (bin + 0.5) * bins->width - 0.5, half = bins->width * 0.42;

	if (extremes.least == extremes.most) {
		draw_rank(plot, extremes.least, middle - half, middle + half);
		return;
	}
	draw_rank(plot, extremes.least, middle - half, middle);
	draw_rank(plot, extremes.most, middle, middle + half);
}

void chart_time_by_rank(const struct job *job, FILE *out)
{
	struct rank_bins bins = bin_ranks(job, "rank");
	struct plot plot = { .out = out,
			     .x = bins.axis,
			     .y = { "time", 0, 100, .label = format_percent } };
	struct bin_extremes extremes[MAX_RANK_BINS];
	struct phrase caption = { "" };

	find_extremes(job, &bins, extremes);
	plot_open(&plot, "time-by-rank", "Time by rank");
	for (int bin = 0; bin < MAX_RANK_BINS; bin++)
		if (extremes[bin].least)
			draw_bin(&plot, &bins, bin, extremes[bin]);
	plot_legend(&plot);
	for (enum time_layer layer = 0; layer < TIME_LAYER_COUNT; layer++)
		plot_key(&plot, layer_styles[layer].colour, layer_styles[layer].name);
	if (bins.width > 1)
		phrase_append(&caption,
			      "Of each %d ranks, the least and the most communicating are drawn.",
			      bins.width);
	plot_close(&plot, caption.text);
}

/* Nodes without a profile come last. */
static int least_communication_first(const void *left, const void *right)
{
	const struct node_totals *a = *(void *const *)left, *b = *(void *const *)right;
	double difference = communicating_share(&a->times) - communicating_share(&b->times);

	if (!a->times.whole != !b->times.whole)
		return a->times.whole ? -1 : 1;
	return difference ? (difference > 0) - (difference < 0) : a->ranks[0] - b->ranks[0];
}

static void draw_nodes(const char *name, const struct times *times, FILE *out)
{
	char *label =
		must_format("%s: %.0f%% communicating", name, 100 * communicating_share(times));

	bar_of_times(out, label, times, TIME_LAYER_COUNT, times->whole);
	free(label);
}

static void draw_node_list(struct node_totals *const *nodes, size_t count, FILE *out)
{
	size_t named = count > MAX_BARS ? MAX_BARS - 1 : count;
	struct times others = { 0 };

	bars_open(out, "time-by-node", "Time by node");
	for (size_t i = 0; i < named; i++) {
		struct rank_list ranks = rank_list_of(nodes[i]->ranks, nodes[i]->rank_count);

		draw_nodes(phrase_of("%s (%s)", nodes[i]->host, rank_list_text(&ranks).text).text,
			   &nodes[i]->times, out);
	}
	for (size_t i = named; i < count; i++)
		times_add(&others, &nodes[i]->times);
	if (named < count)
		draw_nodes(phrase_count(count - named, "other node").text, &others, out);
	bars_legend(out, TIME_LAYER_COUNT);
	bars_close(
		out,
		"The nodes that communicate least come first, since the others may wait for them.");
}

void chart_time_by_node(const struct job *job, FILE *out)
{
	struct node_list list = node_list_of(job);
	size_t profiled = 0;

	for (size_t i = 0; i < list.count; i++)
		profiled += list.nodes[i]->times.whole > 0;
	if (profiled > 1) {
		qsort(list.nodes, list.count, sizeof(struct node_totals *),
		      least_communication_first);
		draw_node_list(list.nodes, profiled, out);
	}
	node_list_free(&list);
}

static size_t sites_drawn(const struct shares *shares)
{
	size_t count = !!shares->site_count;

	while (count < shares->site_count && count < MAX_BARS &&
	       share_in(sites_total(shares, count).whole, shares->total.whole) >= MIN_SITE_SHARE)
		count++;
	return count;
}

void chart_sites(const struct job *job, FILE *out)
{
	const struct shares *shares = job->shares;
	size_t count = sites_drawn(shares);
	struct times rest = sites_total(shares, count);
	uint64_t widest = count ? max_u64(shares->sites->times.whole, rest.whole) : 0;

	bars_open(out, "sites",
		  shares->is_exact ? "Time in MPI by site" : "Time in communication by site");
	for (size_t i = 0; i < count; i++) {
		const struct site_times *site = &shares->sites[i];
		struct phrase label = { "" };

		phrase_append(&label, "%.1f%% %s",
			      100 * share_in(site->times.whole, shares->total.whole),
			      site->site ? site->site->text : "no stack");
		if (site->site && site->caller_count && !site->site->frame.line)
			phrase_append(&label, ", %s %s",
				      site->caller_count > 1 ? "most of all from" : "from",
				      site->callers->frame->function);
		bar_of_times(out, label.text, &site->times, LAYER_OUTSIDE, widest);
	}
	if (share_in(rest.whole, shares->total.whole) >= MIN_SITE_SHARE)
		bar_of_times(out,
			     phrase_of("%.1f%% %s", 100 * share_in(rest.whole, shares->total.whole),
				       phrase_count(shares->site_count - count, "other site").text)
				     .text,
			     &rest, LAYER_OUTSIDE, widest);
	bars_legend(out, LAYER_OUTSIDE);
	bars_close(out, "Shares are of all ranks' time.");
}
