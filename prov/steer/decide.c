/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks the tables for one transfer, and turns the actions of the rules that it hits into a plan. */

#include <stdlib.h>

#include "prov/steer/held.h"

#define FIRST_STEP_ROOM 16
#define LONGEST_DELAY_NS (1ULL << 60)

struct decision {
	struct fiscope_op *op;
	struct plan *plan;
	struct step *step;
	const struct rule_domain *domain;
	const struct rule_table *next_table;
	bool table_ended;
	struct rule_facts facts;
};

static unsigned int traits_of(const struct decision *decision)
{
	return fiscope_op_traits(decision->op->code);
}

/* The provider or the application ties these to their context, or completes them more than once. */
static bool completes_plainly(const struct decision *decision)
{
	unsigned int traits = traits_of(decision);
	uint64_t unusual = FI_TRIGGER;

	if (traits & FISCOPE_RECV)
		unusual |= FI_MULTI_RECV | FI_PEEK | FI_CLAIM | FI_DISCARD;
	if (traits & FISCOPE_COLLECTIVE || fiscope_op_flags(decision->op) & unusual)
		return false;
	if (queue_for(decision->op))
		return true;
	return !(traits & FISCOPE_RECV ? decision->op->obj->rx.cq : decision->op->obj->tx.cq) &&
	       endpoint_counter(decision->op);
}

static bool may_go_to(const struct decision *decision, fi_addr_t addr)
{
	return !(traits_of(decision) & (FISCOPE_RECV | FISCOPE_COLLECTIVE)) &&
	       !(fiscope_op_flags(decision->op) & FI_MULTICAST) &&
	       endpoint_reaches(decision->op->obj, addr);
}

/* Each action returns whether it could be honoured. */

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
	decision->next_table = rule_domain_table(decision->domain, action->table);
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

/* A copy that has to wait needs the injected bytes, which may be in a device. */
static bool may_be_copied(const struct decision *decision)
{
	const struct fiscope_op *op = decision->op;

	return traits_of(decision) & FISCOPE_SEND && completes_plainly(decision) &&
	       !(op->obj->caps & FI_HMEM && op->desc && fiscope_op_flags(op) & FI_INJECT);
}

static bool do_mirror(struct decision *decision, const struct rule_action *action)
{
	struct plan *plan = decision->plan;
	size_t wanted = plan->copy_count + action->dest_count;

	for (size_t i = 0; i < action->dest_count && may_be_copied(decision); i++)
		if (plan->copy_count < MOST_COPIES && may_go_to(decision, action->dests[i].number))
			plan->copies[plan->copy_count++] = action->dests[i].number;
	return plan->copy_count == wanted;
}

static bool do_meter(struct decision *decision, const struct rule_action *action)
{
	struct guarded_meter *guarded = ((struct rule_state *)decision->step->rule->state)->meter;
	enum meter_colour colour;

	pthread_mutex_lock(&guarded->lock);
	colour = meter_mark(&guarded->meter, fiscope_now(), decision->op->len,
			    &decision->step->charge);
	pthread_mutex_unlock(&guarded->lock);
	rule_facts_set(&decision->facts, FIELD_COLOUR, colour);
	decision->plan->refused = colour == COLOUR_RED && !action->meter->passes_red;
	return true;
}

/* An operation that completes unseen still has a delay to give to a later 'fail'. */
static bool do_delay(struct decision *decision, const struct rule_action *action)
{
	if (!completes_plainly(decision))
		return false;
	decision->plan->delay = min_u64(decision->plan->delay + action->number, LONGEST_DELAY_NS);
	return decision->op->expects_completion || endpoint_counter(decision->op) ||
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
		[ACTION_FAIL] = do_unposted,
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
	uint64_t *spare = &((struct rule_state *)rule->state)->spare_candidate;
	uint64_t number = LOAD(*spare) ? __atomic_exchange_n(spare, 0, __ATOMIC_RELAXED) : 0;

	return number ? number : ATOMIC_ADD(rule->candidates, 1);
}

/* The next candidate gets the number, so that a retry draws what the first try drew. */
static void return_candidate(struct rule *rule, uint64_t number)
{
	uint64_t *spare = &((struct rule_state *)rule->state)->spare_candidate;
	uint64_t latest = number, none = 0;

	if (!__atomic_compare_exchange_n(&rule->candidates, &latest, number - 1, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		__atomic_compare_exchange_n(spare, &none, number, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

static struct step *add_step(struct poster *poster, struct rule *rule)
{
	if (unlikely(poster->step_count == poster->step_room)) {
		size_t room = max_u64(FIRST_STEP_ROOM, poster->step_room * 2);
		struct step *grown = realloc(poster->steps, room * sizeof(*grown));

		if (!grown) {
			fiscope_warn("steer-no-memory",
				     "out of memory: some rules were passed over");
			return NULL;
		}
		poster->steps = grown;
		poster->step_room = room;
	}
	poster->steps[poster->step_count] = (struct step){ .rule = rule };
	return &poster->steps[poster->step_count++];
}

static void walk_table(struct poster *poster, struct decision *decision,
		       const struct rule_table *table)
{
	struct rule_walk walk;
	struct rule *rule;

	decision->next_table = NULL;
	decision->table_ended = false;
	rule_walk_start(&walk, table, &decision->facts);
	while (!decision->table_ended && (rule = rule_walk_next(&walk))) {
		struct step *step = decision->step = add_step(poster, rule);

		if (!step)
			return;
		step->candidate = rule->gated ? take_candidate(rule) : 0;
		step->hit = !rule->gated || rule_admits(rule, &decision->facts, step->candidate);
		for (size_t i = 0; step->hit && i < rule->action_count && !decision->table_ended;
		     i++)
			perform(decision, &rule->actions[i]);
	}
}

static void gather_facts(struct rule_facts *facts, const struct fiscope_op *op, uint64_t wanted)
{
	int rank = fiscope_job()->rank;

	rule_facts_of(facts, op);
	if (rank >= 0)
		rule_facts_set(facts, FIELD_RANK, (uint64_t)rank);
	/* A receive names no peer on an endpoint that ignores its source. */
	if (!op->peer)
		facts->known &= ~(1U << FIELD_PEER);
	if (wanted & 1U << FIELD_ENDPOINT)
		rule_facts_set(facts, FIELD_ENDPOINT, endpoint_of(op->obj)->number);
	if (wanted & 1U << FIELD_TIME)
		rule_facts_set(facts, FIELD_TIME, fiscope_now());
	if (wanted & 1U << FIELD_PEER_RANK && op->peer && (rank = rank_of_peer(op->peer)) >= 0)
		rule_facts_set(facts, FIELD_PEER_RANK, (uint64_t)rank);
}

void decide(struct poster *poster, struct fiscope_op *op, struct plan *plan)
{
	struct decision decision;

	plan->refused = plan->unposted = plan->adds_data = false;
	plan->error = 0;
	plan->delay = plan->copy_count = 0;
	plan->addr = op->addr;
	plan->tag = op->tag;
	plan->data = op->data;
	decision.op = op;
	decision.plan = plan;
	decision.domain = poster->set->ops;
	gather_facts(&decision.facts, op, poster->set->fields);
	poster->step_count = 0;
	for (walk_table(poster, &decision, decision.domain->tables[0]); decision.next_table;) {
		/* The next table sees what the last one set. */
		decision.facts.values[FIELD_TAG] = plan->tag;
		decision.facts.values[FIELD_DATA] = plan->data;
		decision.facts.known |= plan->adds_data ? 1U << FIELD_DATA : 0;
		walk_table(poster, &decision, decision.next_table);
	}
	plan->alters = plan->refused || plan->unposted || plan->adds_data || plan->delay ||
		       plan->copy_count || plan->addr != op->addr || plan->tag != op->tag ||
		       plan->data != op->data;
}

static void take_back(const struct step *step)
{
	if (step->candidate)
		return_candidate(step->rule, step->candidate);
	if (step->charge.committed || step->charge.second) {
		struct guarded_meter *guarded = ((struct rule_state *)step->rule->state)->meter;

		pthread_mutex_lock(&guarded->lock);
		meter_refund(&guarded->meter, &step->charge);
		pthread_mutex_unlock(&guarded->lock);
	}
}

void decision_settle(struct poster *poster, const struct fiscope_op *op)
{
	for (size_t i = 0; i < poster->step_count; i++) {
		const struct step *step = &poster->steps[i];

		if (op->ret == -FI_EAGAIN) {
			take_back(step);
		} else if (step->hit) {
			if (step->unhonoured)
				ATOMIC_ADD(step->rule->unhonoured, 1);
			ATOMIC_ADD(step->rule->bytes, op->len);
			__atomic_add_fetch(&step->rule->hits, 1, __ATOMIC_RELEASE);
		}
	}
}
