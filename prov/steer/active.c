/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/active.h"

#include <stdlib.h>

#include "prov/steer/endpoint.h"
#include "prov/steer/totals.h"
#include "src/system/system.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define NAP_NS (20 * NS_PER_US)
#define MOST_COUNTING_RULES 32
#define MOST_COUNTING_TERMS 4
/* With more rules than this, every endpoint is taken to concern them all. */
#define MOST_RULES_TRIED_PER_ENDPOINT 256

#define BIT(field) (1U << FIELD_##field)

/* A value passes if (value & mask) - min <= span; so all do, if this is zeroes. */
struct range {
	uint64_t mask;
	uint64_t min;
	uint64_t span;
};

/* A rule that only counts, and matches on no more than struct fiscope_transfer tells. */
struct counting_rule {
	struct rule *rule;
	/* Its terms on len, tag and peer: the usual ones as ranges, and the others up to a NULL. */
	struct range len;
	struct range tag;
	const struct rule_term *terms[MOST_COUNTING_TERMS + 1];
};

struct active_set {
	const struct rule_set *set;
	uint64_t decided_ops; /* a bit for each op code that needs the tables walked */
	struct counting_rule counting[MOST_COUNTING_RULES];
	size_t counting_count;
	/* Up to a NULL, for each op code. */
	const struct counting_rule *counted_by[FISCOPE_OP_TRANSFER_END][MOST_COUNTING_RULES + 1];
};

static struct active_set *in_force, *incoming;
static struct thread *threads;
static bool may_hold, needs_ranks;

static NOINLINE struct thread *add_thread(struct fiscope_slots *slots)
{
	struct thread *thread = aligned_alloc(CACHE_LINE, CACHE_LINE);

	_Static_assert(sizeof(*thread) <= CACHE_LINE, "a thread has a cache line to itself");
	if (!thread) {
		fiscope_warn("steer-no-memory", "out of memory: some rules were passed over");
		return NULL;
	}
	*thread = (struct thread){ .next = LOAD(threads) };
	while (!__atomic_compare_exchange_n(&threads, &thread->next, thread, true, __ATOMIC_SEQ_CST,
					    __ATOMIC_RELAXED))
		;
	return STATE_IN(*slots) = thread;
}

struct thread *thread_of(struct fiscope_slots *slots)
{
	return likely(STATE_IN(*slots)) ? STATE_IN(*slots) : add_thread(slots);
}

ALWAYS_INLINE const struct active_set *name_set(struct thread *thread)
{
	const struct active_set *active = LOAD(in_force), *named;

	do {
		named = active;
		__atomic_store_n(&thread->named, named, __ATOMIC_SEQ_CST);
		active = __atomic_load_n(&in_force, __ATOMIC_SEQ_CST);
	} while (unlikely(active != named));
	return active;
}

const struct rule_set *active_enter(struct thread *thread)
{
	const struct active_set *active = name_set(thread);

	return active ? active->set : NULL;
}

void active_leave(struct thread *thread)
{
	STORE_RELEASE(thread->named, NULL);
}

ALWAYS_INLINE bool accepts(const struct rule_term *term, const struct fiscope_transfer *transfer)
{
	if (term->field != FIELD_PEER)
		return rule_term_accepts(term,
					 term->field == FIELD_LEN ? transfer->len : transfer->tag);
	return transfer->ep->ep_type != FI_EP_MSG && transfer->addr != FI_ADDR_UNSPEC &&
	       rule_term_accepts(term, transfer->addr);
}

ALWAYS_INLINE bool is_in(const struct range *range, uint64_t value)
{
	return (value & range->mask) - range->min <= range->span;
}

ALWAYS_INLINE bool is_in_ranges(const struct counting_rule *counting,
				const struct fiscope_transfer *transfer)
{
	return is_in(&counting->tag, transfer->tag) && is_in(&counting->len, transfer->len);
}

static NOINLINE void count_in_general(const struct fiscope_transfer *transfer,
				      struct thread *thread,
				      const struct counting_rule *const *rules)
{
	for (; *rules; rules++) {
		const struct rule_term *const *term = (*rules)->terms;

		while (*term && accepts(*term, transfer))
			term++;
		if (!*term && is_in_ranges(*rules, transfer))
			totals_count((*rules)->rule, transfer->len);
	}
	active_leave(thread);
}

static NOINLINE void count_in_new_thread(const struct fiscope_transfer *transfer)
{
	if (add_thread(transfer->thread))
		active_count(transfer);
}

/* Its loop calls nothing, and so saves no register. */
void active_count(const struct fiscope_transfer *transfer)
{
	struct thread *thread = STATE_IN(*transfer->thread);
	const struct counting_rule *const *rules;
	const struct active_set *active;

	if (unlikely(!thread))
		return count_in_new_thread(transfer);
	active = name_set(thread);
	if (unlikely(!active))
		return;
	for (rules = active->counted_by[transfer->code]; *rules; rules++) {
		if (!is_in_ranges(*rules, transfer))
			continue;
		if (unlikely((*rules)->terms[0] || !LOAD((*rules)->rule->hits)))
			return count_in_general(transfer, thread, rules);
		totals_add((*rules)->rule, transfer->len);
	}
	active_leave(thread);
}

static struct rule_facts facts_of_process(void)
{
	struct rule_facts facts = { 0 };

	if (fiscope_job()->rank >= 0)
		rule_facts_set(&facts, FIELD_RANK, (uint64_t)fiscope_job()->rank);
	return facts;
}

/* Only the whole call tells whether these name a peer. */
static uint64_t ops_with_doubtful_peer(void)
{
	uint64_t ops = 0;

	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++)
		if (fiscope_op_traits(code) & (FISCOPE_RECV | FISCOPE_COLLECTIVE))
			ops |= 1ULL << code;
	return ops;
}

static bool take_as_range(struct counting_rule *counting, const struct rule_term *term)
{
	struct range *range = term->field == FIELD_LEN ? &counting->len : &counting->tag;

	if (term->field == FIELD_PEER || term->negated || term->value_count != 1 || range->mask ||
	    !term->value.mask)
		return false;
	*range = (struct range){ term->value.mask, term->value.min,
				 term->value.max - term->value.min };
	return true;
}

/* Returns those of the rule's op codes that counting cannot deal with. */
static uint64_t add_counting(struct active_set *active, struct rule *rule, uint64_t ops)
{
	struct counting_rule counting = { .rule = rule };
	size_t terms = 0;

	if (active->counting_count == MOST_COUNTING_RULES || rule->action_count != 1 ||
	    rule->actions->kind != ACTION_COUNT)
		return ops;
	for (const struct rule_term *term = rule->terms; term < rule->terms + rule->term_count;
	     term++) {
		if (1U << term->field & (BIT(OP) | BIT(RANK)))
			continue;
		if (!(1U << term->field & (BIT(LEN) | BIT(TAG) | BIT(PEER))) ||
		    terms == MOST_COUNTING_TERMS)
			return ops;
		if (!take_as_range(&counting, term))
			counting.terms[terms++] = term;
	}
	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++) {
		const struct counting_rule **end = active->counted_by[code];

		while (*end)
			end++;
		*end = ops >> code & 1 ? &active->counting[active->counting_count] : NULL;
	}
	active->counting[active->counting_count++] = counting;
	return rule_find_term(rule, FIELD_PEER) ? ops & ops_with_doubtful_peer() : 0;
}

struct active_set *active_prepare(const struct rule_set *set)
{
	const struct rule_table *root = set->ops ? set->ops->tables[0] : NULL;
	struct active_set *active = calloc(1, sizeof(*active));
	struct rule_facts facts = facts_of_process();

	if (!active)
		return NULL;
	active->set = root ? set : NULL;
	for (size_t i = 0; root && i < root->rule_count; i++) {
		uint64_t ops = rule_possible_ops(root->rules[i], &facts, BIT(RANK));

		if (ops)
			active->decided_ops |= add_counting(active, root->rules[i], ops);
	}
	return active;
}

static bool concerns(const struct rule_set *set, const struct fiscope_obj *ep,
		     enum fiscope_op_code code)
{
	const uint32_t fields = BIT(PROVIDER) | BIT(DOMAIN) | BIT(ENDPOINT);
	const struct rule_table *root = set->ops->tables[0];
	struct rule_facts facts = facts_of_process();

	if (!(set->fields & fields) || root->rule_count > MOST_RULES_TRIED_PER_ENDPOINT)
		return true;
	facts.known |= fields;
	facts.provider = ep->provider;
	facts.domain = ep->domain;
	facts.values[FIELD_ENDPOINT] = endpoint_of(ep)->number;
	for (size_t i = 0; i < root->rule_count; i++)
		if (rule_possible_ops(root->rules[i], &facts, fields | BIT(RANK)) >> code & 1)
			return true;
	return false;
}

static unsigned int wants_of(const struct active_set *active, const struct fiscope_obj *ep,
			     enum fiscope_op_code code)
{
	if (!active)
		return 0;
	if (active->decided_ops >> code & 1 && concerns(active->set, ep, code))
		return FISCOPE_WANT_CALLS;
	return active->counted_by[code][0] ? FISCOPE_WANT_POSTED : 0;
}

/* The core has its objects locked, so active_swap() cannot get as far as freeing either set. */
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
	uint64_t deadline = fiscope_now() + PATIENCE_NS;

	for (struct thread *thread = __atomic_load_n(&threads, __ATOMIC_SEQ_CST); old && thread;
	     thread = thread->next) {
		while (__atomic_load_n(&thread->named, __ATOMIC_SEQ_CST) == old) {
			if (fiscope_now() > deadline)
				return false;
			sleep_ns(NAP_NS);
		}
	}
	return true;
}

/* While the sets change places, steer gets the calls that either needs. */
bool active_swap(struct active_set *next)
{
	bool alters = any_rule_alters(next->set), unused;
	struct active_set *old;

	STORE(may_hold, may_hold || alters);
	STORE(needs_ranks, next->set && next->set->fields & BIT(PEER_RANK));
	STORE_RELEASE(incoming, next);
	fiscope_resubscribe(NULL);
	old = __atomic_exchange_n(&in_force, next, __ATOMIC_SEQ_CST);
	unused = await_threads(old);
	STORE(may_hold, alters || !unused);
	STORE_RELEASE(incoming, NULL);
	fiscope_resubscribe(NULL);
	if (unused)
		free(old);
	return unused;
}

void active_forked(void)
{
	for (struct thread *thread = threads; thread; thread = thread->next) {
		thread->named = NULL;
		thread->entered = NULL;
	}
}
