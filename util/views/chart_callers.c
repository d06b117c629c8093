/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This draws the tree of callers, with computing and communication side by side. Its branches can
 * be folded.
 */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/phrases.h"
#include "util/table/formats.h"
#include "util/views/bars.h"
#include "util/views/charts.h"

/* These are shares of the tree's time. A smaller node is left out, or starts folded. */
#define MIN_SHARE 0.005
#define MIN_OPEN_SHARE 0.1
#define MAX_CHILDREN 12
#define MAX_INDENT 24
#define MAX_DEPTH 64

struct drawing {
	FILE *out;
	uint64_t tree_ns;
	uint64_t whole_ns; /* This is all ranks' time. */
	bool has_computing;
};

static size_t children_drawn(const struct drawing *drawing, const struct call_node *node)
{
	size_t count = 0;

	while (count < node->child_count && count < MAX_CHILDREN &&
	       share_in(call_node_time(node->children[count]), drawing->tree_ns) >= MIN_SHARE)
		count++;
	return count;
}

static void draw_share(const struct drawing *drawing, unsigned int colour, uint64_t ns)
{
	double share = share_in(ns, drawing->whole_ns);

	fputs("<span class=share>", drawing->out);
	if (ns)
		fprintf(drawing->out, "<b>%.1f%%</b>", 100 * share);
	fputs("<span>", drawing->out);
	bar_segment(drawing->out, colour, share);
	fputs("</span></span>", drawing->out);
}

static void draw_name(const struct call_node *node, FILE *out)
{
	char *name = node->call ? NULL : frame_short_name(node->frame);

	html_text(name ? name : node->call, out);
	if (node->call && node->frame->file && node->frame->line) {
		fputs(" at ", out);
		html_text(node->frame->file, out);
		fprintf(out, ":%d", node->frame->line);
	}
	free(name);
}

/*
 * A function whose time is nearly all in one callee shares a row with it. Returns the last function
 * of the row.
 */
static const struct call_node *end_of_chain(const struct drawing *drawing,
					    const struct call_node *first)
{
	const struct call_node *last = first;

	while (children_drawn(drawing, last) == 1 && !last->children[0]->call &&
	       share_in(call_node_time(first) - call_node_time(last->children[0]),
			drawing->tree_ns) < MIN_SHARE)
		last = last->children[0];
	return last;
}

/* Draws a row's shares, and opens the span of its name. */
static void begin_row(const struct drawing *drawing, const struct call_node *node, size_t depth)
{
	if (drawing->has_computing)
		draw_share(drawing, COLOUR_COMPUTING, node->computing_ns);
	draw_share(drawing, layer_styles[LAYER_LATE].colour, node->ns);
	fprintf(drawing->out, "<span class=name style='margin-left:%zuem'>",
		(size_t)min_u64(depth, MAX_INDENT));
}

static void draw_row(const struct drawing *drawing, const struct call_node *first,
		     const struct call_node *last, size_t depth)
{
	FILE *out = drawing->out;

	begin_row(drawing, first, depth);
	draw_name(first, out);
	if (last != first) {
		fputs(last == first->children[0] ? " &rsaquo; " : " &rsaquo; &hellip; &rsaquo; ",
		      out);
		draw_name(last, out);
	}
	fputs("</span>", out);
}

/* Adds up the children that have no row of their own. */
static void draw_others(const struct drawing *drawing, const struct call_node *parent, size_t first,
			size_t depth)
{
	struct call_node sum = { 0 };

	for (size_t i = first; i < parent->child_count; i++) {
		sum.ns += parent->children[i]->ns;
		sum.computing_ns += parent->children[i]->computing_ns;
	}
	if (share_in(call_node_time(&sum), drawing->tree_ns) < MIN_SHARE)
		return;
	fputs("<div class=row>", drawing->out);
	begin_row(drawing, &sum, depth);
	fprintf(drawing->out, "%s</span></div>\n",
		phrase_count(parent->child_count - first, "other").text);
}

static void draw_children(const struct drawing *drawing, const struct call_node *parent,
			  size_t depth)
{
	size_t count = children_drawn(drawing, parent);

	for (size_t i = 0; i < count; i++) {
		const struct call_node *first = parent->children[i],
				       *last = end_of_chain(drawing, first);
		bool is_leaf = !children_drawn(drawing, last) || depth == MAX_DEPTH;

		if (is_leaf)
			fputs("<div class=row>", drawing->out);
		else
			fprintf(drawing->out, "<details%s><summary class=row>",
				share_in(call_node_time(first), drawing->tree_ns) >=
						MIN_OPEN_SHARE ?
					" open" :
					"");
		draw_row(drawing, first, last, depth);
		fputs(is_leaf ? "</div>\n" : "</summary>\n", drawing->out);
		if (is_leaf)
			continue;
		draw_children(drawing, last, depth + 1);
		fputs("</details>\n", drawing->out);
	}
	draw_others(drawing, parent, count, depth);
}

void chart_callers(const struct job *job, FILE *out)
{
	const struct call_node *root = &job->shares->tree.root;
	struct drawing drawing = { out, call_node_time(root), job->shares->total.whole,
				   root->computing_ns > 0 };

	if (!drawing.tree_ns)
		return;
	fprintf(out,
		"<figure id=callers class=full><h2>Time by caller</h2>\n<div class='row heading'>%s"
		"<span class=share>%s</span><span class=name>function</span></div>\n",
		drawing.has_computing ? "<span class=share>computing</span>" : "",
		job->shares->is_exact ? "in MPI" : "communicating");
	draw_children(&drawing, root, 0);
	bars_legend(out, 0);
	bars_close(out, drawing.has_computing ?
				"Shares are of all ranks' time, and include callees. Computing is "
				"sampled, and [...] marks callers that a sample did not reach." :
				"Shares are of all ranks' time, and include callees.");
}
