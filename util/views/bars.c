/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/bars.h"

#include <math.h>

#include "util/analysis/shares.h"
#include "util/table/formats.h"
#include "util/views/plot.h"

const struct layer_style layer_styles[TIME_LAYER_COUNT] = {
	[LAYER_LATE] = { "waiting", 1 },
	[LAYER_TRANSFER] = { "waiting while data moves", 0 },
	[LAYER_WORKING] = { "posting and completing", 2 },
	[LAYER_OUTSIDE] = { "not communicating", 5 },
};

enum time_layer layer_of_use(enum time_use use)
{
	return use == USE_OUTSIDE  ? LAYER_OUTSIDE :
	       use == USE_WORKING  ? LAYER_WORKING :
	       use == USE_TRANSFER ? LAYER_TRANSFER :
				     LAYER_LATE;
}

uint64_t time_in_layer(const struct times *times, enum time_layer layer)
{
	uint64_t ns = 0;

	for (enum time_use use = 0; use < USE_COUNT; use++)
		ns += layer_of_use(use) == layer ? times->ns[use] : 0;
	return ns;
}

void bars_open(FILE *out, const char *id, const char *title)
{
	fprintf(out, "<figure id=%s><h2>%s</h2>\n", id, title);
}

void bars_legend(FILE *out, enum time_layer end)
{
	fputs("<figcaption>", out);
	for (enum time_layer layer = 0; layer < end; layer++)
		plot_key(&(struct plot){ .out = out }, layer_styles[layer].colour,
			 layer_styles[layer].name);
}

void bars_close(FILE *out, const char *caption)
{
	plot_close(&(struct plot){ .out = out }, caption);
}

void bar_open(FILE *out, const char *label)
{
	fputs("<div class=bar>", out);
	html_text(label, out);
	fputs("<p>", out);
}

void bar_segment(FILE *out, unsigned int colour, double share)
{
	if (share > 0)
		fprintf(out, "<i class=c%u style='width:%.1f%%'></i>", colour,
			100 * fmin(share, 1));
}

void bar_close(FILE *out)
{
	fputs("</p></div>\n", out);
}

void bar_of_times(FILE *out, const char *label, const struct times *times, enum time_layer end,
		  uint64_t full_width_ns)
{
	bar_open(out, label);
	for (enum time_layer layer = 0; layer < end; layer++)
		bar_segment(out, layer_styles[layer].colour,
			    share_in(time_in_layer(times, layer), full_width_ns));
	bar_close(out);
}
