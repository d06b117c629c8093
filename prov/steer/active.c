/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/active.h"

#include <stdlib.h>
#include <string.h>

#include "prov/steer/endpoint.h"
#include "prov/steer/totals.h"
#include "src/base/heap.h"
#include "src/system/system.h"

#define TIMEOUT_NS (5 * NS_PER_S)
#define SLEEP_NS (20 * NS_PER_US)
/* With more rules than this, every rule is assumed to apply to every endpoint. */
#define MAX_RULES_TRIED_PER_ENDPOINT 256

#define BIT(field) (1U << FIELD_##field)

struct active_set {
	struct lookup lookup; /* lookup.set is NULL if no rule acts on libfabric calls. */
	struct rule *const *root_rules;
	uint64_t decided_ops; /* This has a bit for each op code that must go through decide(). */
	uint64_t counted_ops; /* This has a bit for each op code that some rule only counts. */
};

static struct active_set *in_force, *incoming;
static struct thread *threads;
static unsigned int thread_count;
static bool may_hold, needs_ranks;

static NOINLINE struct thread *add_thread(struct fiscope_slots *slots)
{
	struct thread *thread = heap_alloc(sizeof(*thread));

	if (!thread) {
		fiscope_warn("steer-no-memory", "out of memory: some rules were skipped");
		return NULL;
	}
	thread->steps.shard = ATOMIC_ADD(thread_count, 1) % SHARD_COUNT;
	thread->next = LOAD(threads);
	while (!__atomic_compare_exchange_n(&threads, &thread->next, thread, true, __ATOMIC_SEQ_CST,
					    __ATOMIC_RELAXED))
		;
	return STATE_IN(*slots) = thread;
}

struct thread *thread_of(struct fiscope_slots *slots)
{
	return likely(STATE_IN(*slots)) ? STATE_IN(*slots) : add_thread(slots);
}

ALWAYS_INLINE const struct active_set *protect_set(struct thread *thread)
{
	const struct active_set *active = LOAD(in_force), *hazard;

	do {
		hazard = active;
		__atomic_store_n(&thread->hazard, hazard, __ATOMIC_SEQ_CST);
		active = __atomic_load_n(&in_force, __ATOMIC_SEQ_CST);
	} while (unlikely(active != hazard));
	return active;
}

const struct lookup *active_enter(struct thread *thread)
{
	const struct active_set *active = protect_set(thread);

	return active && active->lookup.set ? &active->lookup : NULL;
}

void active_leave(struct thread *thread)
{
	STORE_RELEASE(thread->hazard, NULL);
}

static struct rule_facts facts_of_process(void)
{
	struct rule_facts facts = { 0 };

	if (fiscope_job()->rank >= 0)
		rule_facts_set(&facts, FIELD_RANK, (uint64_t)fiscope_job()->rank);
	return facts;
}

/* Returns whether the rule only counts, and needs no more than a struct fiscope_transfer. */
static bool only_counts(const struct rule *rule)
{
	const uint32_t available = BIT(OP) | BIT(LEN) | BIT(TAG) | BIT(PEER) | BIT(RANK) |
				   BIT(ENDPOINT) | BIT(PROVIDER) | BIT(DOMAIN);

	for (size_t i = 0; i < rule->term_count; i++)
		if (!(available & 1U << rule->terms[i].field))
			return false;
	return rule->action_count == 1 && rule->actions->kind == ACTION_COUNT;
}

static struct rule_facts facts_of_endpoint(const struct fiscope_obj *ep)
{
	struct rule_facts facts = facts_of_process();

	facts.known |= BIT(PROVIDER) | BIT(DOMAIN);
	facts.provider = ep->provider;
	facts.domain = ep->domain;
	rule_facts_set(&facts, FIELD_ENDPOINT, endpoint_of(ep)->number);
	return facts;
}

/*
 * lookup_find() packs a mask of the known fields into key.kind. This function does not, so their
 * keys never collide in the cache.
 */
ALWAYS_INLINE struct lookup_key key_of(const struct lookup *lookup,
				       const struct fiscope_transfer *transfer)
{
	return lookup_masked(
		lookup, (struct lookup_key){
				.len = transfer->len,
				.tag = transfer->tag,
				.peer = transfer->addr,
				.route = lookup->mask.route ? endpoint_of(transfer->ep)->number : 0,
				.kind = transfer->code });
}

static NOINLINE struct matches find_uncached(const struct lookup *lookup, struct thread *thread,
					     const struct fiscope_transfer *transfer)
{
	struct rule_facts facts = facts_of_endpoint(transfer->ep);
	struct lookup_key key = key_of(lookup, transfer);

	rule_facts_set(&facts, FIELD_OP, transfer->code);
	rule_facts_set(&facts, FIELD_LEN, transfer->len);
	if (fiscope_op_traits(transfer->code) & FISCOPE_TAGGED)
		rule_facts_set(&facts, FIELD_TAG, transfer->tag);
	if (transfer->ep->ep_type != FI_EP_MSG && transfer->addr != FI_ADDR_UNSPEC)
		rule_facts_set(&facts, FIELD_PEER, transfer->addr);
	return lookup_miss(lookup, &thread->cache, lookup->set->ops->tables[0], &facts, &key);
}

ALWAYS_INLINE void count_matches(const struct active_set *active, struct thread *thread,
				 const struct fiscope_transfer *transfer)
{
	const struct lookup *lookup = &active->lookup;
	struct lookup_key key = key_of(lookup, transfer);
	const struct lookup_entry *entry = lookup_entry_for(&thread->cache, key);
	struct matches matches = { entry->places, entry->count };
	/*
	 * A transfer that began under the previous rules may meet new ones that do more than count.
	 */
	bool all_count = !(active->decided_ops >> transfer->code & 1);

	if (unlikely(!lookup_is_cached(lookup, &thread->cache, entry, key)))
		matches = find_uncached(lookup, thread, transfer);
	for (size_t i = 0; i < matches.count; i++) {
		struct rule *rule = active->root_rules[matches.places[i]];

		if (likely(all_count) || only_counts(rule))
			totals_count(rule, thread->steps.shard, transfer->len);
	}
}

void active_count(const struct fiscope_transfer *transfer)
{
	struct thread *thread = thread_of(transfer->thread);
	const struct active_set *active;

	if (unlikely(!thread))
		return;
	active = protect_set(thread);
	if (likely(active && active->counted_ops >> transfer->code & 1))
		count_matches(active, thread, transfer);
	active_leave(thread);
}

/* Whether a receive or a collective names a peer depends on more than its address. */
static uint64_t ops_with_optional_peer(void)
{
	uint64_t ops = 0;

	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++)
		if (fiscope_op_traits(code) & (FISCOPE_RECV | FISCOPE_COLLECTIVE))
			ops |= 1ULL << code;
	return ops;
}

void active_free(struct active_set *active)
{
	if (active)
		lookup_free(&active->lookup);
	free(active);
}

struct active_set *active_prepare(const struct rule_set *set)
{
	const struct rule_table *root = set->ops ? set->ops->tables[0] : NULL;
	struct active_set *active = calloc(1, sizeof(*active));
	struct rule_facts facts = facts_of_process();

	if (!active || !root)
		return active;
	if (!lookup_build(&active->lookup, set)) {
		active_free(active);
		return NULL;
	}
	active->root_rules = root->rules;
	for (size_t i = 0; i < root->rule_count; i++) {
		const struct rule *rule = root->rules[i];
		uint64_t ops = rule_possible_ops(rule, &facts, BIT(RANK));

		if (only_counts(rule)) {
			active->counted_ops |= ops;
			ops &= rule_find_term(rule, FIELD_PEER) ? ops_with_optional_peer() : 0;
		}
		active->decided_ops |= ops;
	}
	return active;
}

static bool applies_to(const struct rule_set *set, const struct fiscope_obj *ep,
		       enum fiscope_op_code code)
{
	const uint32_t fields = BIT(PROVIDER) | BIT(DOMAIN) | BIT(ENDPOINT);
	const struct rule_table *root = set->ops->tables[0];
	struct rule_facts facts;

	if (!(set->fields & fields) || root->rule_count > MAX_RULES_TRIED_PER_ENDPOINT)
		return true;
	facts = facts_of_endpoint(ep);
	for (size_t i = 0; i < root->rule_count; i++)
		if (rule_possible_ops(root->rules[i], &facts, fields | BIT(RANK)) >> code & 1)
			return true;
	return false;
}

static unsigned int wants_of(const struct active_set *active, const struct fiscope_obj *ep,
			     enum fiscope_op_code code)
{
	if (!active || !((active->decided_ops | active->counted_ops) >> code & 1) ||
	    !applies_to(active->lookup.set, ep, code))
		return 0;
	return active->decided_ops >> code & 1 ? FISCOPE_WANT_CALLS : FISCOPE_WANT_POSTED;
}

/*
 * The fiscope core holds its object lock during this call, so active_swap() cannot free incoming or
 * in_force meanwhile.
 */
unsigned int active_wants(const struct fiscope_obj *ep, enum fiscope_op_code code)
{
	unsigned int wants = wants_of(LOAD_ACQUIRE(incoming), ep, code);

	wants |= wants_of(LOAD_ACQUIRE(in_force), ep, code);
	return wants & FISCOPE_WANT_CALLS ? FISCOPE_WANT_CALLS : wants;
}

bool active_may_hold(void)
{
	return LOAD(may_hold);
}

bool active_needs_ranks(void)
{
	return LOAD(needs_ranks);
}

static bool any_rule_alters(const struct rule_set *set)
{
	for (size_t i = 0; set && i < set->rule_count; i++)
		if (set->rules[i]->alters && !set->rules[i]->place)
			return true;
	return false;
}

static bool await_threads(const struct active_set *old)
{
	uint64_t deadline = fiscope_now() + TIMEOUT_NS;

	for (struct thread *thread = __atomic_load_n(&threads, __ATOMIC_SEQ_CST); old && thread;
	     thread = thread->next) {
		while (__atomic_load_n(&thread->hazard, __ATOMIC_SEQ_CST) == old) {
			if (fiscope_now() > deadline)
				return false;
			sleep_ns(SLEEP_NS);
		}
	}
	return true;
}

/* During the swap, steer subscribes to the calls that the old or the new rules need. */
bool active_swap(struct active_set *next)
{
	const struct rule_set *set = next->lookup.set;
	bool alters = any_rule_alters(set), unused;
	struct active_set *old;

	STORE(may_hold, may_hold || alters);
	STORE(needs_ranks, set && set->fields & BIT(PEER_RANK));
	STORE_RELEASE(incoming, next);
	fiscope_resubscribe(NULL);
	old = __atomic_exchange_n(&in_force, next, __ATOMIC_SEQ_CST);
	unused = await_threads(old);
	STORE(may_hold, alters || !unused);
	STORE_RELEASE(incoming, NULL);
	fiscope_resubscribe(NULL);
	if (unused)
		active_free(old);
	return unused;
}

void active_forked(void)
{
	for (struct thread *thread = threads; thread; thread = thread->next) {
		thread->hazard = NULL;
		thread->entered = NULL;
	}
}
