/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has the call tree, in the order of a depth-first walk. */

#include <stdlib.h>

#include "util/views/tables.h"

#define MAX_ROWS 14
/* The text omits nodes below this share of the tree's time, and more to fit in MAX_ROWS. */
#define MIN_SHARE 0.02
#define MAX_INDENT 24

struct node_row {
	const struct call_node *node;
	size_t depth;
};

static struct value as_name(const struct node_row *row)
{
	const struct call_node *node = row->node;
	char *name = node->call ? NULL : frame_short_name(node->frame);
	struct phrase shown = { "" };

	phrase_append(&shown, "%*s%s", (int)min_u64(2 * row->depth, MAX_INDENT), "",
		      name ? function_tail(name) : node->call);
	free(name);
	return SHOWN_AS(shown.text, node->call ? node->call : node->frame->function);
}

#define NODE_COLUMNS(COLUMN)                                                                     \
	COLUMN(depth, NULL, UNIT_PLAIN, row->depth)                                              \
	COLUMN(name, "function", UNIT_TEXT | KEY | ELIDED, as_name(row))                         \
	COLUMN(file, "at", UNIT_TEXT | ELIDED,                                                   \
	       PRESENT_IF(row->node->call, as_source_line(row->node->frame)))                    \
	COLUMN(line, NULL, UNIT_PLAIN,                                                           \
	       PRESENT_IF(row->node->call,                                                       \
			  KNOWN_IF(row->node->frame->line, row->node->frame->line)))             \
	COLUMN(computing, "computing", UNIT_SHARE | OPTIONAL | EXTRA,                            \
	       KNOWN_IF(row->node->computing_ns,                                                 \
			as_share(row->node->computing_ns, job_of(source)->shares->total.whole))) \
	COLUMN(computing_ns, NULL, UNIT_NS | TOTAL, row->node->computing_ns)                     \
	COLUMN(share, "communicating", UNIT_SHARE | DASH,                                        \
	       as_share(row->node->ns, job_of(source)->shares->total.whole))                     \
	COLUMN(ns, NULL, UNIT_NS | TOTAL, row->node->ns)                                         \
	COLUMN(count, "calls", UNIT_COUNT | TOTAL | OPTIONAL,                                    \
	       KNOWN_IF(row->node->count, row->node->count))                                     \
	COLUMN(path, NULL, UNIT_HEX | KEY | EXTRA, row->node->key)
DEFINE_COLUMNS(node_columns, struct node_row, NODE_COLUMNS);

struct walk {
	struct rows *rows; /* If it is NULL, the rows are only counted. */
	uint64_t min_ns;
	bool shortens_chains;
	size_t count;
	size_t leaves;
};

static size_t children_shown(const struct walk *walk, const struct call_node *node)
{
	size_t count = 0;

	while (count < node->child_count && call_node_time(node->children[count]) >= walk->min_ns)
		count++;
	return count;
}

/* Of a chain of functions that each call only the next, the text shows the first and the last. */
static void walk_below(struct walk *walk, const struct call_node *parent, size_t depth)
{
	size_t count = children_shown(walk, parent);

	for (size_t i = 0; i < count; i++) {
		const struct call_node *node = parent->children[i];
		bool is_skipped = walk->shortens_chains && count == 1 &&
				  children_shown(walk, node) == 1 && !node->children[0]->call;

		if (walk->rows && !is_skipped)
			rows_add(walk->rows, &(struct node_row){ node, depth });
		walk->count += !is_skipped;
		walk->leaves += !children_shown(walk, node);
		walk_below(walk, node, depth + !is_skipped);
	}
}

static void add_nodes(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct call_node *root = &job->shares->tree.root;
	uint64_t min_ns = (uint64_t)(MIN_SHARE * (double)call_node_time(root)) + 1;
	struct walk walk;

	if (!rows->for_text || (job->options.detail && shares_are_telling(job->shares))) {
		walk_below(&(struct walk){ .rows = rows }, root, 0);
		return;
	}
	do {
		walk = (struct walk){ .min_ns = min_ns, .shortens_chains = true };
		walk_below(&walk, root, 0);
		min_ns += min_ns / 8 + 1;
	} while (walk.count > MAX_ROWS && min_ns > walk.min_ns);
	/*
	 * If the tree has one path or one function, the table of call sites already shows it all.
	 */
	if (!shares_are_telling(job->shares) || walk.leaves < 2 || walk.count < walk.leaves + 2)
		return;
	walk.rows = rows;
	walk_below(&walk, root, 0);
	rows_note(rows, "Functions that only lead to the next are omitted; --detail has all.");
}

const struct table call_tree_table = {
	.name = "call_tree",
	.title = "Time by caller",
	.columns = &node_columns,
	.rows = add_nodes,
};
