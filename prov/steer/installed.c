/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The set in force. A thread names the set that it uses, so that a transfer meets one set from
 * start to end, and so that an old one is freed only when no thread names it.
 */

#include <stdlib.h>

#include "prov/steer/steer.h"
#include "src/system.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define NAP_NS (20 * NS_PER_US)

static const struct rule_set *in_force;
static struct poster *posters;

static NOINLINE struct poster *add_poster(struct fiscope_op *op)
{
	struct poster *poster = aligned_alloc(CACHE_LINE, CACHE_LINE);

	_Static_assert(sizeof(*poster) <= CACHE_LINE, "a poster has a cache line to itself");
	if (!poster) {
		fiscope_warn("steer-no-memory", "out of memory: some rules were passed over");
		return NULL;
	}
	*poster = (struct poster){ .next = LOAD(posters) };
	while (!__atomic_compare_exchange_n(&posters, &poster->next, poster, true, __ATOMIC_SEQ_CST,
					    __ATOMIC_RELAXED))
		;
	return STATE_IN(*op->thread) = poster;
}

const struct rule_set *installed_enter(struct fiscope_op *op)
{
	const struct rule_set *set = LOAD(in_force), *named;
	struct poster *poster = STATE_IN(*op->thread);

	if (!set || (unlikely(!poster) && !(poster = add_poster(op))))
		return NULL;
	do {
		named = set;
		__atomic_store_n(&poster->set, named, __ATOMIC_SEQ_CST);
		set = __atomic_load_n(&in_force, __ATOMIC_SEQ_CST);
	} while (set != named);
	return set;
}

void installed_leave(struct poster *poster)
{
	STORE_RELEASE(poster->set, NULL);
}

bool installed_swap(const struct rule_set *set)
{
	const struct rule_set *old =
		__atomic_exchange_n(&in_force, set && set->ops ? set : NULL, __ATOMIC_SEQ_CST);
	uint64_t deadline = fiscope_now() + PATIENCE_NS;

	for (struct poster *poster = __atomic_load_n(&posters, __ATOMIC_SEQ_CST); old && poster;
	     poster = poster->next) {
		while (__atomic_load_n(&poster->set, __ATOMIC_SEQ_CST) == old) {
			if (fiscope_now() > deadline)
				return false;
			sleep_ns(NAP_NS);
		}
	}
	return true;
}

void installed_forked(void)
{
	for (struct poster *poster = posters; poster; poster = poster->next)
		poster->set = NULL;
}
