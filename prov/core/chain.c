/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/chain.h"

#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>

#include "prov/core/clock.h"
#include "prov/core/libfabric.h"
#include "prov/core/provider.h"
#include "prov/core/store.h"

struct member {
	struct fiscope_hook *hook; /* The hook is NULL if none has this position. */
	struct fi_provider provider;
	bool tried;
};

struct chain chain;

/* This lock is held while hooks join and start. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct member members[CHAIN_PLACES];
static unsigned int member_count;

/* A hook's start callback may change the hook, so this is checked again afterwards. */
static bool fits(const struct fiscope_hook *hook)
{
	static const void *const unused[ARRAY_SIZE(hook->reserved)];

	if (hook->abi != FISCOPE_HOOK_ABI)
		say("the %s hook needs hook ABI %u and this fiscope has %d; running without it",
		    hook->name, hook->abi, FISCOPE_HOOK_ABI);
	else if (memcmp(hook->reserved, unused, sizeof(unused)) != 0 ||
		 (hook->store && (hook->store->format != RECORD_VERSION || store.format)))
		say("the %s hook keeps totals of its own, which only this fiscope's perf can; "
		    "running without it",
		    hook->name);
	else
		return true;
	return false;
}

static bool has_room_for(const struct fiscope_hook *hook, int place)
{
	if (member_count == FISCOPE_MAX_HOOKS)
		say("FI_HOOK names more than %d of fiscope's hooks; running without %s",
		    FISCOPE_MAX_HOOKS, hook->name);
	else if (place >= CHAIN_PLACES)
		say("FI_HOOK has more than %d names; running without %s", CHAIN_PLACES, hook->name);
	else
		return true;
	return false;
}

struct fi_provider *chain_join(struct fiscope_hook *hook,
			       int (*open_fabric)(struct fi_fabric_attr *attr,
						  struct fid_fabric **fabric, void *hooked))
{
	int place = place_in_fi_hook(hook->name, fiscope_libfabric()->param_get);
	struct fi_provider *provider = NULL;

	/*
	 * libfabric itself reads FI_HOOK in a setuid program, whose caller must not enable hooks.
	 */
	if (place < 0 || getauxval(AT_SECURE))
		return NULL;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < CHAIN_PLACES; i++)
		if (members[i].hook && !strcasecmp(members[i].hook->name, hook->name))
			provider = &members[i].provider;
	if (!provider && fits(hook) && has_room_for(hook, place) && !members[place].hook) {
		hook->slot = member_count++;
		members[place] =
			(struct member){ hook, HOOK_PROVIDER(hook->name, decline_fabric), false };
		provider = &members[place].provider;
		for (size_t i = 0, before = 0; i < CHAIN_PLACES; i++)
			if (members[i].hook)
				members[i].provider.fabric =
					before++ ? decline_fabric : open_fabric;
	}
	pthread_mutex_unlock(&lock);
	return provider;
}

/*
 * Hooks start in three rounds: perf, which provides the store (store.h); then those with an event
 * callback, so that they get what the others emit while starting; then the rest.
 */
static int starting_round(const struct fiscope_hook *hook)
{
	return hook->store ? 0 : hook->event ? 1 : 2;
}

static void start(size_t n)
{
	const struct fiscope_hook *given = members[n].hook;
	struct fiscope_hook *hook = &chain.hooks[n];
	hook_set bit = (hook_set)(1U << n);

	if ((given->start && given->start()) || !fits(given))
		return;
	*hook = *given;
	if (hook->store) {
		store = *hook->store;
		chain.tracks = true;
	}
	chain.with_post |= hook->post ? bit : 0;
	chain.with_amend |= hook->amend ? bit : 0;
	chain.with_done |= hook->done ? bit : 0;
	chain.with_complete |= hook->complete ? bit : 0;
	chain.with_timed |= hook->flags & FISCOPE_HOOK_TIMED ? bit : 0;
	chain.sees_inner |= !!(hook->flags & FISCOPE_HOOK_INNER);
	STORE_RELEASE(chain.running, (hook_set)(chain.running | bit));
}

void chain_start(void)
{
	pthread_mutex_lock(&lock);
	for (int round = 0; round <= 2; round++) {
		for (size_t i = 0; i < CHAIN_PLACES; i++) {
			struct member *member = &members[i];

			if (!member->hook || member->tried || starting_round(member->hook) != round)
				continue;
			member->tried = true;
			start(i);
		}
	}
	pthread_mutex_unlock(&lock);
}

hook_set chain_hooks_of(bool inner)
{
	hook_set running = LOAD_ACQUIRE(chain.running), seeing = 0;

	if (!inner)
		return running;
	EACH_HOOK (hook, running)
		if (hook->flags & FISCOPE_HOOK_INNER)
			seeing |= (hook_set)(1U << (hook - chain.hooks));
	return seeing;
}

#define CALL_EACH(set, callback, ...)                        \
	do {                                                 \
		EACH_HOOK (hook, set)                        \
			if (hook->callback)                  \
				hook->callback(__VA_ARGS__); \
	} while (0)

/* Hooks with an event callback stop last. */
void chain_stop(void)
{
	for (int round = 2; round >= 0; round--)
		for (size_t i = CHAIN_PLACES; i--;)
			if (chain.hooks[i].stop && starting_round(&chain.hooks[i]) == round)
				chain.hooks[i].stop();
}

void chain_tick(void)
{
	CALL_EACH(chain_hooks_of(false), tick, clock_now());
}

void chain_forked(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	CALL_EACH(chain_hooks_of(false), forked, );
}

void chain_idle(bool idle)
{
	CALL_EACH(chain_hooks_of(false), idle, idle);
}

void chain_observe(const struct fiscope_sample *sample)
{
	CALL_EACH(chain_hooks_of(false), observe, sample);
}

void chain_sample(const struct fiscope_sample *sample, const struct fiscope_op *op)
{
	CALL_EACH(chain_hooks_of(false), sample, sample, op);
}

void chain_peer_removed(const struct fiscope_peer *peer)
{
	CALL_EACH(chain_hooks_of(false), peer_removed, peer);
}

void fiscope_emit(const struct fiscope_event *event)
{
	CALL_EACH(chain_hooks_of(event->obj && event->obj->inner), event, event);
}

static void fini_first(size_t count, struct fiscope_obj *obj)
{
	hook_set hooks = chain_hooks_of(obj->inner);

	while (count--)
		if (hooks >> count & 1 && chain.hooks[count].fini[obj->fclass])
			chain.hooks[count].fini[obj->fclass](obj);
}

const char *chain_ini(struct fiscope_obj *obj, const struct fiscope_op *op, int *error)
{
	EACH_HOOK (hook, chain_hooks_of(obj->inner)) {
		if (!hook->ini[obj->fclass] || !(*error = hook->ini[obj->fclass](obj, op)))
			continue;
		fini_first((size_t)(hook - chain.hooks), obj);
		return hook->name;
	}
	return NULL;
}

void chain_fini(struct fiscope_obj *obj)
{
	fini_first(CHAIN_PLACES, obj);
}

struct subscribers chain_subscribers(struct fiscope_obj *obj, enum fiscope_op_code code)
{
	struct subscribers subscribers = { 0 };

	EACH_HOOK (hook, chain_hooks_of(obj->inner)) {
		hook_set bit = (hook_set)(1U << (hook - chain.hooks));
		unsigned int wants = hook->wants ? hook->wants(obj, code) :
						   FISCOPE_WANT_CALLS | FISCOPE_WANT_COMPLETIONS;

		if (wants & FISCOPE_WANT_CALLS)
			subscribers.calls |= bit;
		if (wants & (FISCOPE_WANT_CALLS | FISCOPE_WANT_SOME_CALLS))
			subscribers.any_calls |= bit;
		if (wants & FISCOPE_WANT_POSTED && hook->posted)
			subscribers.posted |= bit;
		if (wants & FISCOPE_WANT_COMPLETIONS)
			subscribers.completions |= bit;
		if (wants & (FISCOPE_WANT_SOME_CALLS | FISCOPE_WANT_COMPLETIONS))
			STORE(chain.tracks, true);
	}
	return subscribers;
}
