/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/decide.h"

#include <stdlib.h>

#include "prov/steer/av.h"
#include "prov/steer/cq.h"
#include "prov/steer/outbox.h"
#include "prov/steer/totals.h"
#include "src/base/heap.h"

#define FIRST_STEP_CAPACITY 16
#define LONGEST_DELAY_NS (1ULL << 60)

struct step {
	struct rule *rule;
	/*
	 * The transfer is the rule's nth match, counting from 1. This is 0 unless the rule uses
	 * nth, chance or sample.
	 */
	uint64_t candidate;
	struct meter_charge charge;
	uint64_t link_ns; /* The transfer has reserved the rule's link for this long. */
	bool hit;
	bool unhonoured;
};

struct decision {
	struct fiscope_op *op;
	struct plan *plan;
	struct step *step;
	const struct lookup *lookup;
	struct lookup_cache *cache;
	const struct rule_table *next_table;
	bool table_ended;
	struct rule_facts facts;
};

static unsigned int traits_of(const struct decision *decision)
{
	return fiscope_op_traits(decision->op->code);
}

/* Returns false for transfers that are tied to their context, or that complete more than once. */
static bool completes_plainly(const struct decision *decision)
{
	unsigned int traits = traits_of(decision);
	uint64_t unusual = FI_TRIGGER;

	if (traits & FISCOPE_RECV)
		unusual |= FI_MULTI_RECV | FI_PEEK | FI_CLAIM | FI_DISCARD;
	if (traits & FISCOPE_COLLECTIVE || fiscope_op_flags(decision->op) & unusual)
		return false;
	return transfer_cq(decision->op) ? cq_is_reachable(transfer_cq(decision->op)) :
					   !!transfer_counter(decision->op);
}

static bool may_go_to(const struct decision *decision, fi_addr_t addr)
{
	return !(traits_of(decision) & (FISCOPE_RECV | FISCOPE_COLLECTIVE)) &&
	       !(fiscope_op_flags(decision->op) & FI_MULTICAST) &&
	       av_reaches(decision->op->obj, addr);
}

/* Each do_ function returns false if its action cannot be applied to this transfer. */

static bool do_nothing(struct decision *decision UNUSED, const struct rule_action *action UNUSED)
{
	return true;
}

static bool do_tag(struct decision *decision, const struct rule_action *action)
{
	decision->op->label = (uint32_t)action->number;
	return true;
}

static bool do_goto(struct decision *decision, const struct rule_action *action)
{
	decision->next_table = rule_domain_table(decision->lookup->set->ops, action->table);
	return true;
}

static bool do_unposted(struct decision *decision, const struct rule_action *action)
{
	if (!completes_plainly(decision))
		return false;
	decision->plan->unposted = true;
	decision->plan->error = action->kind == ACTION_FAIL ? (int)action->number : 0;
	return true;
}

static bool do_set(struct decision *decision, const struct rule_action *action)
{
	const union rule_value *value = &action->set->value;
	struct plan *plan = decision->plan;
	uint64_t *field = action->set->field == FIELD_TAG ? &plan->tag : &plan->data;

	if (!(decision->facts.known & 1U << action->set->field) &&
	    !(field == &plan->data && plan->adds_data)) {
		if (field == &plan->tag || !variant_with_data(decision->op->code) ||
		    !endpoint_of(decision->op->obj)->carries_data)
			return false;
		plan->adds_data = true;
		plan->data = 0;
	}
	*field = (*field & ~value->mask) | value->min;
	return true;
}

static bool do_to(struct decision *decision, const struct rule_action *action)
{
	if (!may_go_to(decision, action->dests->number))
		return false;
	decision->plan->addr = action->dests->number;
	return true;
}

static bool may_be_copied(const struct decision *decision)
{
	return traits_of(decision) & FISCOPE_SEND && completes_plainly(decision) &&
	       outbox_can_take(decision->op);
}

static bool do_mirror(struct decision *decision, const struct rule_action *action)
{
	struct plan *plan = decision->plan;
	size_t wanted = plan->copy_count + action->dest_count;

	for (size_t i = 0; i < action->dest_count && may_be_copied(decision); i++)
		if (plan->copy_count < MAX_COPIES && may_go_to(decision, action->dests[i].number))
			plan->copies[plan->copy_count++] = action->dests[i].number;
	return plan->copy_count == wanted;
}

static bool do_meter(struct decision *decision, const struct rule_action *action)
{
	struct pacing *pacing = state_of(decision->step->rule)->pacing;
	enum meter_colour colour;

	pthread_mutex_lock(&pacing->lock);
	colour = meter_mark(&pacing->meter, fiscope_now(), decision->op->len,
			    &decision->step->charge);
	pthread_mutex_unlock(&pacing->lock);
	rule_facts_set(&decision->facts, FIELD_COLOUR, colour);
	decision->plan->refused = colour == COLOUR_RED && !action->meter->passes_red;
	return true;
}

static bool comes_inward(const struct fiscope_op *op)
{
	return fiscope_op_traits(op->code) & (FISCOPE_READ | FISCOPE_FETCH);
}

/*
 * Models a network link. If a transfer hits several 'link' actions, their latencies add up, and the
 * link that finishes last sets plan->sent.
 */
static bool do_link(struct decision *decision, const struct rule_action *action)
{
	struct pacing *pacing = state_of(decision->step->rule)->pacing;
	bool inward = comes_inward(decision->op);
	uint64_t *busy_until = &pacing->busy_until[inward], ns = 0;
	struct plan *plan = decision->plan;

	if (!outbox_can_take(decision->op))
		return false;
	if (action->link.bandwidth)
		ns = min_u64((uint64_t)((double)decision->op->len / (double)action->link.bandwidth *
					NS_PER_S),
			     LONGEST_DELAY_NS);
	decision->step->link_ns += ns;
	pthread_mutex_lock(&pacing->lock);
	*busy_until = max_u64(*busy_until, fiscope_now()) + ns;
	plan->sent = max_u64(plan->sent, *busy_until);
	pthread_mutex_unlock(&pacing->lock);
	plan->latency += action->link.latency * (inward ? 2 : 1);
	return true;
}

/* An operation with no completion can still be delayed, if a later 'fail' gives it one. */
static bool do_delay(struct decision *decision, const struct rule_action *action)
{
	if (!completes_plainly(decision))
		return false;
	decision->plan->delay = min_u64(decision->plan->delay + action->number, LONGEST_DELAY_NS);
	return decision->op->expects_completion || transfer_counter(decision->op) ||
	       rule_find_action(decision->step->rule, ACTION_FAIL);
}

static void perform(struct decision *decision, const struct rule_action *action)
{
	static bool (*const performers[ACTION_KINDS])(struct decision *,
						      const struct rule_action *) = {
		[ACTION_COUNT] = do_nothing, [ACTION_TAG] = do_tag,
		[ACTION_DROP] = do_unposted, [ACTION_MISS] = do_nothing,
		[ACTION_GOTO] = do_goto,     [ACTION_SET] = do_set,
		[ACTION_TO] = do_to,	     [ACTION_MIRROR] = do_mirror,
		[ACTION_METER] = do_meter,   [ACTION_DELAY] = do_delay,
		[ACTION_FAIL] = do_unposted, [ACTION_LINK] = do_link,
	};
	struct step *step = decision->step;

	if (action->kind == ACTION_SAMPLE) {
		if (!rule_draws(step->rule, &decision->facts, step->candidate,
				1 + (unsigned int)(action - step->rule->actions), action->share))
			return;
		action = action->sampled;
	}
	step->unhonoured |= !performers[action->kind](decision, action);
	decision->table_ended = rule_actions[action->kind].terminates || decision->plan->refused;
}

static uint64_t take_candidate(struct rule *rule)
{
	uint64_t *spare = &state_of(rule)->spare_candidate;
	uint64_t number = LOAD(*spare) ? __atomic_exchange_n(spare, 0, __ATOMIC_RELAXED) : 0;

	return number ? number : ATOMIC_ADD(rule->candidates, 1);
}

/*
 * Gives back the match number of a transfer that got -FI_EAGAIN. The rule's next match reuses the
 * number, so that a retry gets the same random choices.
 */
static void return_candidate(struct rule *rule, uint64_t number)
{
	uint64_t *spare = &state_of(rule)->spare_candidate;
	uint64_t latest = number, none = 0;

	if (!__atomic_compare_exchange_n(&rule->candidates, &latest, number - 1, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		__atomic_compare_exchange_n(spare, &none, number, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

static struct step *add_step(struct steps *steps, struct rule *rule)
{
	if (unlikely(steps->count == steps->capacity)) {
		uint32_t capacity = steps->capacity ? steps->capacity * 2 : FIRST_STEP_CAPACITY;
		struct step *grown = heap_resize(steps->list, capacity * sizeof(*grown));

		if (!grown) {
			fiscope_warn("steer-no-memory", "out of memory: some rules were skipped");
			return NULL;
		}
		steps->list = grown;
		steps->capacity = capacity;
	}
	steps->list[steps->count] = (struct step){ .rule = rule };
	return &steps->list[steps->count++];
}

static void walk_table(struct steps *steps, struct decision *decision,
		       const struct rule_table *table)
{
	struct matches matches =
		lookup_find(decision->lookup, decision->cache, table, &decision->facts);

	decision->next_table = NULL;
	decision->table_ended = false;
	for (size_t match = 0; match < matches.count && !decision->table_ended; match++) {
		struct rule *rule = table->rules[matches.places[match]];
		struct step *step;

		if (rule->on_colour && !rule_terms_hold(rule, &decision->facts, 1U << FIELD_COLOUR))
			continue;
		step = decision->step = add_step(steps, rule);
		if (!step)
			return;
		step->candidate = rule->numbered ? take_candidate(rule) : 0;
		step->hit = !rule->numbered || rule_admits(rule, &decision->facts, step->candidate);
		for (size_t i = 0; step->hit && i < rule->action_count && !decision->table_ended;
		     i++)
			perform(decision, &rule->actions[i]);
	}
}

static int rank_of(const struct fiscope_peer *peer)
{
	int rank = fiscope_peer_rank(peer);

	if (unlikely(rank < 0))
		fiscope_warn(
			"steer-rank-unknown",
			"nothing in the job directory gives a peer's rank, so peer.rank does not match it: "
			"run every rank with the steer hook, and a directory that they share");
	return rank;
}

static void gather_facts(struct rule_facts *facts, const struct fiscope_op *op,
			 const struct lookup *lookup)
{
	uint64_t wanted = lookup->set->fields;
	int rank = fiscope_job()->rank;

	rule_facts_of(facts, op);
	if (rank >= 0)
		rule_facts_set(facts, FIELD_RANK, (uint64_t)rank);
	/* A receive names no peer on an endpoint that ignores its source. */
	if (!op->peer)
		facts->known &= ~(1U << FIELD_PEER);
	if (lookup->mask.route)
		rule_facts_set(facts, FIELD_ENDPOINT, endpoint_of(op->obj)->number);
	if (wanted & 1U << FIELD_TIME)
		rule_facts_set(facts, FIELD_TIME, fiscope_now());
	if (wanted & 1U << FIELD_PEER_RANK && op->peer && (rank = rank_of(op->peer)) >= 0)
		rule_facts_set(facts, FIELD_PEER_RANK, (uint64_t)rank);
}

void decide(const struct lookup *lookup, struct lookup_cache *cache, struct steps *steps,
	    struct fiscope_op *op, struct plan *plan)
{
	struct decision decision;

	decision.op = op;
	decision.plan = plan;
	decision.lookup = lookup;
	decision.cache = cache;
	gather_facts(&decision.facts, op, lookup);
	steps->count = 0;
	steps->counted = false;
	for (walk_table(steps, &decision, lookup->set->ops->tables[0]); decision.next_table;) {
		/* The next table matches on the tag and data as 'set' actions have left them. */
		decision.facts.values[FIELD_TAG] = plan->tag;
		decision.facts.values[FIELD_DATA] = plan->data;
		decision.facts.known |= plan->adds_data ? 1U << FIELD_DATA : 0;
		walk_table(steps, &decision, decision.next_table);
	}
}

static void count_hit(const struct steps *steps, const struct step *step,
		      const struct fiscope_op *op)
{
	if (step->unhonoured)
		ATOMIC_ADD(totals_shard(step->rule, steps->shard)->unhonoured, 1);
	totals_count(step->rule, steps->shard, op->len);
}

/* A transfer that is retried after -FI_EAGAIN is reported only at its first try. */
void steps_count_ahead(struct steps *steps, const struct fiscope_op *op, bool always_report)
{
	steps->counted = true;
	for (const struct step *step = steps->list; step < steps->list + steps->count; step++) {
		if (!step->hit)
			continue;
		count_hit(steps, step, op);
		if (always_report && step->rule->alters &&
		    totals_of(step->rule).hits > LOAD_ACQUIRE(state_of(step->rule)->reported_hits))
			totals_report(step->rule);
	}
}

static void undo_step(const struct steps *steps, const struct step *step,
		      const struct fiscope_op *op)
{
	struct pacing *pacing = state_of(step->rule)->pacing;

	if (step->candidate)
		return_candidate(step->rule, step->candidate);
	if (steps->counted && step->hit) {
		struct fiscope_steer_totals *totals = totals_shard(step->rule, steps->shard);

		ATOMIC_ADD(totals->hits, -1);
		ATOMIC_ADD(totals->bytes, -(uint64_t)op->len);
		ATOMIC_ADD(totals->unhonoured, -(uint64_t)step->unhonoured);
	}
	if (!pacing)
		return;
	pthread_mutex_lock(&pacing->lock);
	if (step->charge.committed || step->charge.second)
		meter_refund(&pacing->meter, &step->charge);
	pacing->busy_until[comes_inward(op)] -= step->link_ns;
	pthread_mutex_unlock(&pacing->lock);
}

void steps_finish(struct steps *steps, const struct fiscope_op *op)
{
	for (uint32_t i = 0; i < steps->count; i++) {
		if (op->ret == -FI_EAGAIN)
			undo_step(steps, &steps->list[i], op);
		else if (steps->list[i].hit && !steps->counted)
			count_hit(steps, &steps->list[i], op);
	}
}
