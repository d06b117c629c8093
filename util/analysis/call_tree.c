/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/call_tree.h"

#include <stdlib.h>

#include "util/model/job.h"

static struct call_node *child_of(struct call_tree *tree, struct call_node *parent,
				  const struct frame *frame, const char *call)
{
	uint64_t key = hash_u64(parent->key) ^ (call ? hash_text(call) + (uint64_t)frame->line :
						       hash_text(frame->function));
	struct call_node *child = map_intern(&tree->by_key, key, sizeof(*child));

	if (!child->frame) {
		*child = (struct call_node){ .frame = frame, .call = call, .key = key };
		*PUSH(parent->children, parent->child_count) = child;
	}
	return child;
}

/* Frames without a name are left out, since their offsets would split one function into many. */
void call_tree_add(struct call_tree *tree, const struct stack *stack, uint64_t ns, uint64_t count)
{
	struct call_node *node = &tree->root;

	for (size_t i = stack->frame_count + 1; i--;) {
		if (i && !stack->frames[i - 1].function)
			continue;
		node = i ? child_of(tree, node, &stack->frames[i - 1], NULL) :
			   child_of(tree, node, &stack->site->frame, stack->site->call);
		node->ns += ns;
		node->count += count;
	}
	tree->root.ns += ns;
}

/* Plain computing is a function's own time, and any other state gets a leaf. */
void call_tree_add_computing(const struct computing_path *path, void *arg)
{
	struct call_tree *tree = arg;
	struct call_node *node = &tree->root;

	node->computing_ns += path->ns;
	for (size_t i = 0; i <= path->depth; i++) {
		const struct frame *frame = i < path->depth ? path->frames[i] : path->state;

		if (!frame->function || (i == path->depth && path->sample->state == CPU_COMPUTING &&
					 node != &tree->root))
			continue;
		node = child_of(tree, node, frame, NULL);
		node->computing_ns += path->ns;
	}
}

static int longest_first(const void *left, const void *right)
{
	const struct call_node *a = *(void *const *)left, *b = *(void *const *)right;

	return call_node_time(a) != call_node_time(b) ?
		       compare_u64(call_node_time(b), call_node_time(a)) :
		       compare_u64(a->key, b->key);
}

static void sort_children(struct call_node *node)
{
	if (node->children)
		qsort(node->children, node->child_count, sizeof(void *), longest_first);
}

void call_tree_sort(struct call_tree *tree)
{
	struct call_node *node;

	sort_children(&tree->root);
	for (size_t at = 0; (node = map_next(&tree->by_key, &at));)
		sort_children(node);
}

void call_tree_free(struct call_tree *tree)
{
	struct call_node *node;

	free(tree->root.children);
	for (size_t at = 0; (node = map_next(&tree->by_key, &at));)
		free(node->children);
	map_free_values(&tree->by_key);
}
