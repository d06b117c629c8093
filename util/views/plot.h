/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PLOT_H
#define UTIL_VIEWS_PLOT_H

/*
 * These draw charts as inline SVG. Colours and fonts come from the page's style sheet. Only
 * plot_key() escapes its text, so no other text may come from the user.
 */

#include <stdio.h>

#include "src/base/base.h"
#include "src/text/units.h"

#define PLOT_COLOURS 6

struct axis {
	const char *title;
	double low;
	double high;
	bool logarithmic; /* The low end must then be positive. */
	bool binary; /* The ticks fall at powers of two. */
	bool reversed;
	struct formatted (*label)(uint64_t value);
};

struct point {
	double x;
	double y;
};

struct plot {
	FILE *out;
	struct axis x;
	struct axis y;
	bool dense; /* The plot has many plot_range() strokes, which must be thin. */
	bool is_wide; /* The plot takes the page's whole width. */
	bool is_tall;
};

struct formatted format_percent(uint64_t percent);

/* Extends an axis to include the value. Its low and high must start at 0. */
void axis_include(struct axis *axis, double value);

/*
 * Draws the axes. Draw the data next, and then call plot_legend(), any plot_key() or plot_scale(),
 * and plot_close().
 */
void plot_open(struct plot *plot, const char *id, const char *title);
void plot_legend(const struct plot *plot);
void plot_key(const struct plot *plot, unsigned int colour, const char *text);
void plot_scale(const struct plot *plot, const char *least, const char *most);
void plot_close(const struct plot *plot, const char *caption);
/* This replaces the calls from plot_open() to plot_close() when there is nothing to draw. */
void plot_nothing(FILE *out, const char *id, const char *title, const char *why);

void plot_line(const struct plot *plot, unsigned int colour, bool dashed,
	       const struct point *points, size_t count);
void plot_area(const struct plot *plot, unsigned int colour, const struct point *points,
	       size_t count);
/* Draws an upright stroke, which is a dot if it has no length. */
void plot_range(const struct plot *plot, unsigned int colour, struct point low, double high,
		const char *tip);
void plot_box(const struct plot *plot, unsigned int colour, struct point corner,
	      struct point opposite, const char *tip);
/* The heat is from 0 to 1. */
void plot_tile(const struct plot *plot, struct point corner, double side, double heat,
	       const char *tip);
/* A shape is any number of rectangles in one colour, with no tooltip. */
void plot_open_shape(const struct plot *plot, unsigned int colour);
void plot_add_rectangle(const struct plot *plot, struct point corner, struct point opposite);
void plot_close_shape(const struct plot *plot);

#endif
