/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CHAIN_H
#define PROV_CORE_CHAIN_H

/* The hooks that FI_HOOK names, and the order in which their callbacks run. */

#include <fiscope/hook.h>

#include "src/base.h"

/* The callbacks for one layer, in running order; each list ends with NULL. */
struct callbacks {
	enum fiscope_verdict (*post[FISCOPE_MAX_HOOKS + 1])(struct fiscope_op *op);
	void (*done[FISCOPE_MAX_HOOKS + 1])(struct fiscope_op *op);
	void (*complete[FISCOPE_MAX_HOOKS + 1])(const struct fiscope_completion *completion);
};

struct chain {
	/* The FISCOPE_HOOK_SAMPLED flags that hold for every hook: what may take the fast path. */
	unsigned int sampled;
	unsigned int sampled_though_timed;
	bool sees_inner;
	struct callbacks layers[2]; /* [inner] */
	struct fiscope_hook keeper; /* a copy of the hook that keeps the books, or zeroes */
};

extern struct chain chain __attribute__((visibility("hidden")));

/* Starts the hooks, once. Returns whether any runs. */
bool chain_start(void);
void chain_stop(void);
void chain_tick(void);
void chain_forked(void);

/* Returns nonzero, with every earlier ini undone, if a hook refuses the object. */
int chain_ini(struct fiscope_obj *obj, const struct fiscope_op *op);
void chain_fini(struct fiscope_obj *obj);

/* NULL if no hook keeps tallies or it has no room. */
struct fiscope_tally *chain_tally(const struct fiscope_op *op);
struct fiscope_flight *chain_flights(size_t count);

void warn_no_memory(void);
bool memory_was_short(void);

static inline void chain_time_call(const struct fiscope_op *op)
{
	if (op->weight && op->tally && !op->failed)
		chain.keeper.time_call(op->thread, op->tally, elapsed(op->start, op->end),
				       op->weight);
}

/* Returns whether a hook consumed the call. */
static inline bool chain_post(struct fiscope_op *op)
{
	const struct callbacks *layer = &chain.layers[op->obj->inner];

	for (size_t i = 0; layer->post[i]; i++)
		if (layer->post[i](op) == FISCOPE_CONSUMED)
			return op->consumed = true;
	return false;
}

static inline void chain_done(struct fiscope_op *op)
{
	const struct callbacks *layer = &chain.layers[op->obj->inner];

	for (size_t i = 0; layer->done[i]; i++)
		layer->done[i](op);
}

static inline void chain_complete(const struct fiscope_completion *completion)
{
	const struct callbacks *layer = &chain.layers[completion->read->obj->inner];

	for (size_t i = 0; layer->complete[i]; i++)
		layer->complete[i](completion);
}

#endif
