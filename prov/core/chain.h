/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CHAIN_H
#define PROV_CORE_CHAIN_H

/* The chain holds the hooks that FI_HOOK names, and runs their callbacks in order. */

#include <fiscope/hook.h>

#include "src/base/base.h"

/* A hook must be among the first this many names in FI_HOOK, counting libfabric's own hooks. */
#define CHAIN_PLACES 16

/* Bit n represents chain.hooks[n]. */
typedef uint16_t hook_set;

/* These are the hooks that want one operation on one object. */
struct subscribers {
	hook_set calls; /* These have FISCOPE_WANT_CALLS. */
	hook_set any_calls; /* These have FISCOPE_WANT_CALLS or FISCOPE_WANT_SOME_CALLS. */
	hook_set posted;
	hook_set completions;
} __attribute__((aligned(8)));

struct chain {
	/*
	 * The running hooks are copied here by position in FI_HOOK, so that none moves when one
	 * joins.
	 */
	struct fiscope_hook hooks[CHAIN_PLACES];
	hook_set running;
	/* Each set holds the hooks that have the callback that it is named for. */
	hook_set with_post, with_amend, with_done, with_complete;
	hook_set with_timed; /* These hooks have FISCOPE_HOOK_TIMED. */
	/* Some hook has FISCOPE_HOOK_INNER, so no call takes the fast path (full_path.h). */
	bool sees_inner;
	/* Some hook needs pending transfers tracked (pending.h). The flag is never cleared. */
	bool tracks;
};

extern struct chain chain __attribute__((visibility("hidden")));

/* Takes the lowest hook out of a set that is not empty. */
ALWAYS_INLINE const struct fiscope_hook *chain_next(unsigned int *left)
{
	const struct fiscope_hook *hook = &chain.hooks[__builtin_ctz(*left)];

	*left &= *left - 1;
	return hook;
}

#define EACH_HOOK(hook, set)                     \
	for (unsigned int left_ = (set); left_;) \
		for (const struct fiscope_hook *hook = chain_next(&left_); hook; hook = NULL)

/*
 * Adds a hook that FI_HOOK names, before any fabric opens. Only the first of fiscope's hooks in
 * FI_HOOK gets open_fabric as its provider's fabric(); the others decline.
 */
struct fi_provider *chain_join(struct fiscope_hook *hook,
			       int (*open_fabric)(struct fi_fabric_attr *attr,
						  struct fid_fabric **fabric, void *hooked));
/* Starts the hooks that have joined since it last ran. */
void chain_start(void);
void chain_stop(void);
void chain_forked(void);
void chain_idle(bool idle);
void chain_tick(void);
void chain_observe(const struct fiscope_sample *sample);
void chain_sample(const struct fiscope_sample *sample, const struct fiscope_op *op);
void chain_peer_removed(const struct fiscope_peer *peer);

/* Returns NULL, or the name of a hook that refused the object, with every earlier ini undone. */
const char *chain_ini(struct fiscope_obj *obj, const struct fiscope_op *op, int *error);
void chain_fini(struct fiscope_obj *obj);
struct subscribers chain_subscribers(struct fiscope_obj *obj, enum fiscope_op_code code);
/* Returns the running hooks or, with inner, only those that have FISCOPE_HOOK_INNER. */
hook_set chain_hooks_of(bool inner);

/* Returns whether a hook consumed the call. */
static inline bool chain_post(hook_set hooks, struct fiscope_op *op)
{
	for (unsigned int left = hooks & chain.with_post; left;) {
		unsigned int last = 31 - (unsigned int)__builtin_clz(left);

		if (chain.hooks[last].post(op) == FISCOPE_CONSUMED)
			return op->consumed = true;
		left ^= 1U << last;
	}
	return false;
}

static inline void chain_amend(hook_set hooks, struct fiscope_op *op)
{
	EACH_HOOK (hook, hooks & chain.with_amend)
		hook->amend(op);
}

static inline void chain_done(hook_set hooks, struct fiscope_op *op)
{
	EACH_HOOK (hook, hooks & chain.with_done)
		hook->done(op);
}

static inline void chain_posted(hook_set hooks, const struct fiscope_transfer *transfer)
{
	EACH_HOOK (hook, hooks)
		hook->posted(transfer);
}

static inline void chain_complete(hook_set hooks, const struct fiscope_completion *completion)
{
	EACH_HOOK (hook, hooks & chain.with_complete)
		hook->complete(completion);
}

#endif
