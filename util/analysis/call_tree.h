/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_CALL_TREE_H
#define UTIL_ANALYSIS_CALL_TREE_H

/* The call tree adds up communication and computing by call path, from the outermost function down. */

#include "util/analysis/computing_paths.h"

/*
 * A node is a function or, as a leaf, an MPI or libfabric call that one line makes. Its totals
 * include its callees.
 */
struct call_node {
	const struct frame *frame; /* A leaf has the frame that makes the call. */
	const char *call; /* It is NULL unless the node is a leaf. */
	uint64_t key; /* This hash of the path is the same in every run. */
	uint64_t ns; /* This is the time in communication. */
	uint64_t computing_ns; /* This is the time outside MPI, on or off a CPU. */
	uint64_t count;
	struct call_node **children; /* The longest comes first. */
	size_t child_count;
};

/* A zeroed tree is empty. */
struct call_tree {
	struct call_node root;
	struct map by_key;
};

void call_tree_add(struct call_tree *tree, const struct stack *stack, uint64_t ns, uint64_t count);
/* This is a visitor for computing_paths_each(). */
void call_tree_add_computing(const struct computing_path *path, void *tree);
void call_tree_sort(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);

static inline uint64_t call_node_time(const struct call_node *node)
{
	return node->ns + node->computing_ns;
}

#endif
