/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_BARS_H
#define UTIL_VIEWS_BARS_H

/*
 * These draw HTML figures of labelled bars. A layer is one use of time in a stacked bar, and has
 * the same colour in every figure.
 */

#include <stdio.h>

#include "util/model/profile.h"

enum time_layer { LAYER_LATE, LAYER_TRANSFER, LAYER_WORKING, LAYER_OUTSIDE, TIME_LAYER_COUNT };

extern const struct layer_style {
	const char *name;
	unsigned int colour;
} layer_styles[TIME_LAYER_COUNT];

#define COLOUR_OFF_CPU 6
/* This colour and the next two are pale, so that waiting stands out beside them. */
#define COLOUR_COMPUTING 7

enum time_layer layer_of_use(enum time_use use);
uint64_t time_in_layer(const struct times *times, enum time_layer layer);

/* A figure is bars_open(), rows, bars_legend() with any keys, and bars_close(). */
void bars_open(FILE *out, const char *id, const char *title);
void bars_legend(FILE *out, enum time_layer end); /* It adds a key for each layer below "end". */
void bars_close(FILE *out, const char *caption);

/* A row is bar_open(), its segments, and bar_close(). A segment's share is of the whole width. */
void bar_open(FILE *out, const char *label);
void bar_segment(FILE *out, unsigned int colour, double share);
void bar_close(FILE *out);
/* Draws a whole row, with a segment for each layer below "end". */
void bar_of_times(FILE *out, const char *label, const struct times *times, enum time_layer end,
		  uint64_t full_width_ns);

#endif
