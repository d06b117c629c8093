/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/plot.h"

#include <math.h>

#define WIDTH 440
#define HEIGHT 270
#define LEFT 76
#define RIGHT (WIDTH - 22)
#define TOP 10
#define BOTTOM (HEIGHT - 43)
#define MOST_TICKS 6
/* Enough to tell a tile from none. */
#define FAINTEST 0.03

void axis_include(struct axis *axis, double value)
{
	if (axis->logarithmic && (!axis->low || value < axis->low))
		axis->low = fmax(value, 1);
	axis->high = fmax(axis->high, value);
}

static double share_of(const struct axis *axis, double value)
{
	double share = axis->logarithmic ? log(fmax(value, axis->low) / axis->low) /
						   log(axis->high / axis->low) :
					   (value - axis->low) / (axis->high - axis->low);

	share = fmin(fmax(share, 0), 1);
	return axis->reversed ? 1 - share : share;
}

static double x_of(const struct plot *plot, double value)
{
	return LEFT + share_of(&plot->x, value) * (RIGHT - LEFT);
}

static double y_of(const struct plot *plot, double value)
{
	return BOTTOM - share_of(&plot->y, value) * (BOTTOM - TOP);
}

/* A whole number of 1, 2 or 5 times a power of ten, or a power of two. */
static double linear_step(const struct axis *axis)
{
	double least = fmax((axis->high - axis->low) / (MOST_TICKS - 1), 1);
	double unit = pow(10, floor(log10(least)));

	if (axis->binary)
		return exp2(ceil(log2(least)));
	return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

/* Also widens the axis as far as it takes to have some. Returns their number. */
static size_t place_ticks(struct axis *axis, double ticks[MOST_TICKS])
{
	size_t count = 0;
	double step, tick;

	if (axis->logarithmic) {
		double first = floor(log10(fmax(axis->low, 1)));
		double last = fmax(ceil(log10(fmax(axis->high, 1))), first + 1);

		axis->low = tick = pow(10, first);
		axis->high = pow(10, last);
		step = pow(10, ceil((last - first) / (MOST_TICKS - 1)));
	} else {
		axis->high = axis->high > axis->low ? axis->high : axis->low + 1;
		step = linear_step(axis);
		tick = ceil(axis->low / step) * step;
	}
	while (count < MOST_TICKS && tick <= axis->high && tick < (double)INT64_MAX) {
		ticks[count++] = fabs(tick);
		tick = axis->logarithmic ? tick * step : tick + step;
	}
	return count;
}

static void draw_axes(struct plot *plot)
{
	double ticks[MOST_TICKS];
	size_t count = place_ticks(&plot->x, ticks);

	for (size_t i = 0; i < count; i++)
		fprintf(plot->out,
			"<path class=grid d='M%.1f %dV%d'/><text x=%.1f y=%d class=mid>%s</text>\n",
			x_of(plot, ticks[i]), TOP, BOTTOM + 4, x_of(plot, ticks[i]), BOTTOM + 20,
			plot->x.label((uint64_t)ticks[i]).text);
	count = place_ticks(&plot->y, ticks);
	for (size_t i = 0; i < count; i++)
		fprintf(plot->out,
			"<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f class=end>%s</text>\n",
			LEFT - 4, y_of(plot, ticks[i]), RIGHT, LEFT - 7, y_of(plot, ticks[i]) + 4,
			plot->y.label((uint64_t)ticks[i]).text);
	fprintf(plot->out,
		"<path class=frame d='M%d %dV%dH%d'/><text x=%d y=%d class=mid>%s</text>"
		"<text transform='translate(11 %d) rotate(-90)' class=mid>%s</text>\n",
		LEFT, TOP, BOTTOM, RIGHT, (LEFT + RIGHT) / 2, HEIGHT - 5, plot->x.title,
		(TOP + BOTTOM) / 2, plot->y.title);
}

void plot_open(struct plot *plot, const char *id, const char *title)
{
	fprintf(plot->out,
		"<figure id=%s><h2>%s</h2><svg viewBox='0 0 %d %d' role=img aria-label='%s'>\n", id,
		title, WIDTH, HEIGHT, title);
	draw_axes(plot);
}

void plot_legend(const struct plot *plot)
{
	fputs("</svg><figcaption>", plot->out);
}

void plot_key(const struct plot *plot, unsigned int colour, const char *text)
{
	fprintf(plot->out, "<span><i class=c%u></i>%s</span> ", colour, text);
}

void plot_scale(const struct plot *plot, const char *least, const char *most)
{
	fprintf(plot->out, "<span>%s <i class=scale></i>%s</span> ", least, most);
}

void plot_close(const struct plot *plot, const char *caption)
{
	fprintf(plot->out, "<p>%s</p></figcaption></figure>\n", caption);
}

void plot_nothing(FILE *out, const char *id, const char *title, const char *why)
{
	fprintf(out, "<figure id=%s><h2>%s</h2><figcaption>%s</figcaption></figure>\n", id, title,
		why);
}

static void trace_points(const struct plot *plot, const struct point *points, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(plot->out, "%c%.1f %.1f", i ? 'L' : 'M', x_of(plot, points[i].x),
			y_of(plot, points[i].y));
}

void plot_line(const struct plot *plot, unsigned int colour, bool dashed,
	       const struct point *points, size_t count)
{
	fprintf(plot->out, "<path class='line c%u%s' d='", colour, dashed ? " dashed" : "");
	trace_points(plot, points, count);
	fputs("'/>\n", plot->out);
}

void plot_area(const struct plot *plot, unsigned int colour, const struct point *points,
	       size_t count)
{
	fprintf(plot->out, "<path class='area c%u' d='", colour);
	trace_points(plot, points, count);
	fprintf(plot->out, "V%dH%.1fZ'/>\n", BOTTOM, x_of(plot, points[0].x));
	plot_line(plot, colour, false, points, count);
}

void plot_range(const struct plot *plot, unsigned int colour, struct point low, double high,
		const char *tip)
{
	fprintf(plot->out,
		"<path class='range c%u%s' d='M%.1f %.1fV%.1f'><title>%s</title></path>\n", colour,
		plot->dense ? " dense" : "", x_of(plot, low.x), y_of(plot, low.y), y_of(plot, high),
		tip);
}

static void trace_rectangle(const struct plot *plot, struct point corner, struct point opposite)
{
	fprintf(plot->out, "d='M%.1f %.1fH%.1fV%.1fH%.1fZ'", x_of(plot, corner.x),
		y_of(plot, corner.y), x_of(plot, opposite.x), y_of(plot, opposite.y),
		x_of(plot, corner.x));
}

void plot_box(const struct plot *plot, unsigned int colour, struct point corner,
	      struct point opposite, const char *tip)
{
	fprintf(plot->out, "<path class='box c%u' ", colour);
	trace_rectangle(plot, corner, opposite);
	fprintf(plot->out, "><title>%s</title></path>\n", tip);
}

static void open_tile(const struct plot *plot, struct point corner, struct point opposite,
		      double heat)
{
	fprintf(plot->out, "<path class=tile fill-opacity=%.2f ", FAINTEST + (1 - FAINTEST) * heat);
	trace_rectangle(plot, corner, opposite);
}

void plot_tile(const struct plot *plot, struct point corner, double side, double heat,
	       const char *tip)
{
	open_tile(plot, corner, (struct point){ corner.x + side, corner.y + side }, heat);
	fprintf(plot->out, "><title>%s</title></path>\n", tip);
}

void plot_patch(const struct plot *plot, struct point corner, struct point opposite, double heat)
{
	open_tile(plot, corner, opposite, heat);
	fputs("/>\n", plot->out);
}
