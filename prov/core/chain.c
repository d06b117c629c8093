/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/chain.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>

#include "prov/core/classes.h"
#include "prov/core/clock.h"
#include "prov/core/process.h"
#include "prov/core/provider.h"
#include "prov/core/thread.h"

struct member {
	struct fiscope_hook *hook;
	struct fi_provider provider;
	int place;
	bool running;
};

struct chain chain;

static struct member members[FISCOPE_MAX_HOOKS];
/* Nearest the provider first, as in FI_HOOK. */
static struct member *in_order[FISCOPE_MAX_HOOKS];
static size_t member_count;
static bool started;

static struct member *join(struct fiscope_hook *hook, int place)
{
	struct member *member = &members[member_count];
	size_t at = member_count;

	hook->slot = (unsigned int)member_count++;
	*member = (struct member){ hook, HOOK_PROVIDER(hook->name, decline_fabric), place, false };
	for (; at && in_order[at - 1]->place > place; at--)
		in_order[at] = in_order[at - 1];
	in_order[at] = member;
	/* The first hook named interposes for them all. */
	for (size_t i = 0; i < member_count; i++)
		in_order[i]->provider.fabric = i ? decline_fabric : fabric_interpose;
	return member;
}

/* libfabric calls each fi_prov_ini() under one lock, before any fabric opens. */
struct fi_provider *fiscope_register(struct fiscope_hook *hook)
{
	int place = place_in_fi_hook(hook->name);

	/* libfabric itself reads FI_HOOK in a setuid program, whose caller must not steer it. */
	if (place < 0 || getauxval(AT_SECURE))
		return NULL;
	for (size_t i = 0; i < member_count; i++)
		if (!strcasecmp(members[i].hook->name, hook->name))
			return &members[i].provider;
	if (!hook->abi || hook->abi > FISCOPE_HOOK_ABI)
		say("the %s hook needs hook ABI %u and this fiscope has %d; running without it",
		    hook->name, hook->abi, FISCOPE_HOOK_ABI);
	else if (member_count == FISCOPE_MAX_HOOKS)
		say("FI_HOOK names more than %d of fiscope's hooks; running without %s",
		    FISCOPE_MAX_HOOKS, hook->name);
	else if (!started)
		return &join(hook, place)->provider;
	return NULL;
}

/* The nth hook if it runs and sees that layer, or else NULL. */
static struct fiscope_hook *hook_at(size_t n, bool inner)
{
	struct fiscope_hook *hook = in_order[n]->hook;

	if (!LOAD_ACQUIRE(in_order[n]->running))
		return NULL;
	return !inner || LOAD(hook->flags) & FISCOPE_HOOK_INNER ? hook : NULL;
}

static void list_callbacks(struct callbacks *layer, bool inner)
{
	size_t posts = 0, dones = 0, completes = 0;

	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *inward = hook_at(member_count - 1 - i, inner);
		const struct fiscope_hook *outward = hook_at(i, inner);

		if (inward && inward->post)
			layer->post[posts++] = inward->post;
		if (outward && outward->done)
			layer->done[dones++] = outward->done;
		if (outward && outward->complete)
			layer->complete[completes++] = outward->complete;
	}
}

static void update_sampled(void)
{
	const unsigned int all =
		FISCOPE_HOOK_SAMPLED | FISCOPE_HOOK_SAMPLED_POLLS | FISCOPE_HOOK_SAMPLED_RECEIVES;
	unsigned int sampled = chain.sees_inner ? 0 : all;
	bool sees_timed = false;

	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *hook = hook_at(i, false);
		unsigned int flags = hook ? LOAD(hook->flags) : FISCOPE_HOOK_SAMPLED;

		sampled &= flags & FISCOPE_HOOK_SAMPLED ? all : flags;
		sees_timed |= !!(flags & FISCOPE_HOOK_TIMED);
	}
	STORE(chain.sampled, sampled);
	STORE(chain.sampled_though_timed, sees_timed ? 0 : sampled);
}

void fiscope_set_sampled(struct fiscope_hook *hook, bool sampled)
{
	unsigned int others = LOAD(hook->flags) & ~(unsigned int)FISCOPE_HOOK_SAMPLED;

	objs_lock();
	STORE(hook->flags, others | (sampled ? FISCOPE_HOOK_SAMPLED : 0));
	if (started)
		update_sampled();
	objs_unlock();
	if (!sampled)
		threads_leave_fast_path();
}

/* Listeners start first, so that they hear what the others emit while starting. */
static int starting_round(const struct fiscope_hook *hook)
{
	return hook->tally ? 0 : hook->event ? 1 : 2;
}

static void ignore_call(struct fiscope_slots *thread UNUSED, struct fiscope_tally *tally UNUSED,
			uint64_t ns UNUSED, uint32_t weight UNUSED)
{
}

static void ignore_completion(struct fiscope_slots *thread UNUSED,
			      struct fiscope_tally *tally UNUSED, uint64_t ns UNUSED,
			      uint32_t weight UNUSED, size_t len UNUSED)
{
}

static void start(struct member *member)
{
	const struct fiscope_hook *hook = member->hook;

	if (hook->tally && chain.keeper.tally) {
		say("%s and %s both keep tallies, which one hook alone can; running without %s",
		    chain.keeper.name, hook->name, hook->name);
		return;
	}
	if (hook->start && hook->start())
		return;
	if (hook->tally) {
		chain.keeper = *hook;
		chain.keeper.time_call = hook->time_call ? hook->time_call : ignore_call;
		chain.keeper.time_completion =
			hook->time_completion ? hook->time_completion : ignore_completion;
	}
	chain.sees_inner |= !!(LOAD(hook->flags) & FISCOPE_HOOK_INNER);
	STORE_RELEASE(member->running, true);
}

static void start_hooks(void)
{
	process_start();
	for (int round = 0; round <= 2; round++)
		for (size_t i = 0; i < member_count; i++)
			if (!in_order[i]->running && starting_round(in_order[i]->hook) == round)
				start(in_order[i]);
	list_callbacks(&chain.layers[false], false);
	list_callbacks(&chain.layers[true], true);
	objs_lock();
	STORE_RELEASE(started, true);
	update_sampled();
	objs_unlock();
}

bool chain_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_hooks);
	for (size_t i = 0; i < member_count; i++)
		if (hook_at(i, false))
			return true;
	return false;
}

/* Listeners stop last. */
void chain_stop(void)
{
	for (int round = 2; round >= 0; round--) {
		for (size_t i = member_count; i--;) {
			const struct fiscope_hook *hook = hook_at(i, false);

			if (hook && hook->stop && starting_round(hook) == round)
				hook->stop();
		}
	}
}

void chain_tick(void)
{
	if (!LOAD_ACQUIRE(started))
		return;
	clock_anchor();
	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *hook = hook_at(i, false);

		if (hook && hook->tick)
			hook->tick(clock_now());
	}
}

void chain_forked(void)
{
	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *hook = hook_at(i, false);

		if (hook && hook->forked)
			hook->forked();
	}
}

static void fini_first(size_t count, struct fiscope_obj *obj)
{
	while (count--) {
		const struct fiscope_hook *hook = hook_at(count, obj->inner);

		if (hook && hook->fini[obj->fclass])
			hook->fini[obj->fclass](obj);
	}
}

int chain_ini(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *hook = hook_at(i, obj->inner);
		int error = hook && hook->ini[obj->fclass] ? hook->ini[obj->fclass](obj, op) : 0;

		if (!error)
			continue;
		fini_first(i, obj);
		fiscope_warn("object-unhooked",
			     "the %s hook refused a %s (%s); calls on it are not measured",
			     hook->name, fiscope_class_name(obj->fclass), fi_strerror(abs(error)));
		return error;
	}
	return 0;
}

void chain_fini(struct fiscope_obj *obj)
{
	fini_first(member_count, obj);
}

void fiscope_emit(const struct fiscope_event *event)
{
	for (size_t i = 0; i < member_count; i++) {
		const struct fiscope_hook *hook = hook_at(i, event->obj && event->obj->inner);

		if (hook && hook->event)
			hook->event(event);
	}
}

struct fiscope_tally *chain_tally(const struct fiscope_op *op)
{
	return chain.keeper.tally ? chain.keeper.tally(op) : NULL;
}

struct fiscope_flight *chain_flights(size_t count)
{
	size_t size = count * sizeof(struct fiscope_flight);
	struct fiscope_flight *flights = chain.keeper.flights ? chain.keeper.flights(count) : NULL;

	if (flights)
		return flights;
	flights = aligned_alloc(CACHE_LINE, size);
	return flights ? memset(flights, 0, size) : NULL;
}
