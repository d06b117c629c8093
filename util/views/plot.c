/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/plot.h"

#include <math.h>

#include "util/table/formats.h"

#define NARROW_WIDTH 440
#define FULL_WIDTH 1240
#define USUAL_HEIGHT 270
#define TALL_HEIGHT 500
#define LEFT_MARGIN 76
#define RIGHT_MARGIN 22
#define TOP 10
#define BOTTOM_MARGIN 43
#define MAX_TICKS 6
/* This opacity is enough to tell a tile from none. */
#define MIN_OPACITY 0.03

struct formatted format_percent(uint64_t percent)
{
	struct formatted result;

	snprintf(result.text, sizeof(result.text), "%u%%", (unsigned int)percent);
	return result;
}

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

static int right_of(const struct plot *plot)
{
	return (plot->is_wide ? FULL_WIDTH : NARROW_WIDTH) - RIGHT_MARGIN;
}

static int bottom_of(const struct plot *plot)
{
	return (plot->is_tall ? TALL_HEIGHT : USUAL_HEIGHT) - BOTTOM_MARGIN;
}

static double x_of(const struct plot *plot, double value)
{
	return LEFT_MARGIN + share_of(&plot->x, value) * (right_of(plot) - LEFT_MARGIN);
}

static double y_of(const struct plot *plot, double value)
{
	return bottom_of(plot) - share_of(&plot->y, value) * (bottom_of(plot) - TOP);
}

/* Returns 1, 2 or 5 times a power of ten, or a power of two, and at least 1. */
static double linear_step(const struct axis *axis)
{
	double least = fmax((axis->high - axis->low) / (MAX_TICKS - 1), 1);
	double unit = pow(10, floor(log10(least)));

	if (axis->binary)
		return exp2(ceil(log2(least)));
	return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

/* Returns the number of ticks, and widens the axis if it would have none. */
static size_t place_ticks(struct axis *axis, double ticks[MAX_TICKS])
{
	size_t count = 0;
	double step, tick;

	if (axis->logarithmic) {
		double first = floor(log10(fmax(axis->low, 1)));
		double last = fmax(ceil(log10(fmax(axis->high, 1))), first + 1);

		axis->low = tick = pow(10, first);
		axis->high = pow(10, last);
		step = pow(10, ceil((last - first) / (MAX_TICKS - 1)));
	} else {
		axis->high = axis->high > axis->low ? axis->high : axis->low + 1;
		step = linear_step(axis);
		tick = ceil(axis->low / step) * step;
	}
	while (count < MAX_TICKS && tick <= axis->high && tick < (double)INT64_MAX) {
		ticks[count++] = fabs(tick);
		tick = axis->logarithmic ? tick * step : tick + step;
	}
	return count;
}

static void draw_axes(struct plot *plot)
{
	double ticks[MAX_TICKS];
	size_t count = place_ticks(&plot->x, ticks);

	for (size_t i = 0; i < count; i++)
		fprintf(plot->out,
			"<path class=grid d='M%.1f %dV%d'/><text x=%.1f y=%d class=mid>%s</text>\n",
			x_of(plot, ticks[i]), TOP, bottom_of(plot) + 4, x_of(plot, ticks[i]),
			bottom_of(plot) + 20, plot->x.label((uint64_t)ticks[i]).text);
	count = place_ticks(&plot->y, ticks);
	for (size_t i = 0; i < count; i++)
		fprintf(plot->out,
			"<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f class=end>%s</text>\n",
			LEFT_MARGIN - 4, y_of(plot, ticks[i]), right_of(plot), LEFT_MARGIN - 7,
			y_of(plot, ticks[i]) + 4, plot->y.label((uint64_t)ticks[i]).text);
	fprintf(plot->out,
		"<path class=frame d='M%d %dV%dH%d'/><text x=%d y=%d class=mid>%s</text>"
		"<text transform='translate(11 %d) rotate(-90)' class=mid>%s</text>\n",
		LEFT_MARGIN, TOP, bottom_of(plot), right_of(plot),
		(LEFT_MARGIN + right_of(plot)) / 2, bottom_of(plot) + BOTTOM_MARGIN - 5,
		plot->x.title, (TOP + bottom_of(plot)) / 2, plot->y.title);
}

void plot_open(struct plot *plot, const char *id, const char *title)
{
	fprintf(plot->out,
		"<figure id=%s%s><h2>%s</h2><svg viewBox='0 0 %d %d' role=img aria-label='%s'>\n",
		id, plot->is_wide ? " class=full" : "", title, right_of(plot) + RIGHT_MARGIN,
		bottom_of(plot) + BOTTOM_MARGIN, title);
	draw_axes(plot);
}

void plot_legend(const struct plot *plot)
{
	fputs("</svg><figcaption>", plot->out);
}

void plot_key(const struct plot *plot, unsigned int colour, const char *text)
{
	fprintf(plot->out, "<span><i class=c%u></i>", colour);
	html_text(text, plot->out);
	fputs("</span> ", plot->out);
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
	fprintf(plot->out, "V%dH%.1fZ'/>\n", bottom_of(plot), x_of(plot, points[0].x));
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

void plot_add_rectangle(const struct plot *plot, struct point corner, struct point opposite)
{
	fprintf(plot->out, "M%.1f %.1fH%.1fV%.1fH%.1fZ", x_of(plot, corner.x), y_of(plot, corner.y),
		x_of(plot, opposite.x), y_of(plot, opposite.y), x_of(plot, corner.x));
}

void plot_open_shape(const struct plot *plot, unsigned int colour)
{
	fprintf(plot->out, "<path class='box c%u' d='", colour);
}

void plot_close_shape(const struct plot *plot)
{
	fputs("'/>\n", plot->out);
}

void plot_box(const struct plot *plot, unsigned int colour, struct point corner,
	      struct point opposite, const char *tip)
{
	plot_open_shape(plot, colour);
	plot_add_rectangle(plot, corner, opposite);
	fprintf(plot->out, "'><title>%s</title></path>\n", tip);
}

void plot_tile(const struct plot *plot, struct point corner, double side, double heat,
	       const char *tip)
{
	fprintf(plot->out, "<path class=tile fill-opacity=%.2f d='",
		MIN_OPACITY + (1 - MIN_OPACITY) * heat);
	plot_add_rectangle(plot, corner, (struct point){ corner.x + side, corner.y + side });
	fprintf(plot->out, "'><title>%s</title></path>\n", tip);
}
