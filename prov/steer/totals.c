/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/totals.h"

#include "src/base/heap.h"

/* The lock keeps a rule's events in order, so that old totals never replace new ones. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool totals_start(struct rule *rule, uint64_t now)
{
	const struct rule_action *metering = rule_find_action(rule, ACTION_METER);
	struct rule_state *state = rule_keep(rule, NULL, sizeof(*state));

	if (!state)
		return false;
	if (metering || rule_find_action(rule, ACTION_LINK)) {
		state->pacing = rule_keep(rule, NULL, sizeof(*state->pacing));
		if (!state->pacing)
			return false;
		pthread_mutex_init(&state->pacing->lock, NULL);
	}
	if (metering)
		meter_start(&state->pacing->meter, metering->meter, now);
	rule->installed_at = now;
	rule->state = state;
	return true;
}

struct fiscope_steer_totals *totals_add_shard(struct rule *rule, unsigned int shard)
{
	struct fiscope_steer_totals *added = heap_alloc(CACHE_LINE), *found = NULL;

	if (!added)
		return &state_of(rule)->spare;
	if (__atomic_compare_exchange_n(&state_of(rule)->shards[shard], &found, added, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return added;
	heap_free(added);
	return found;
}

void totals_free(struct rule *rule)
{
	for (size_t i = 0; rule->state && i < SHARD_COUNT; i++)
		heap_free(state_of(rule)->shards[i]);
}

static void add_up(struct fiscope_steer_totals *sum, const struct fiscope_steer_totals *part)
{
	if (!part)
		return;
	sum->hits += LOAD_ACQUIRE(part->hits);
	sum->bytes += LOAD(part->bytes);
	sum->unhonoured += LOAD(part->unhonoured);
}

struct fiscope_steer_totals totals_of(const struct rule *rule)
{
	struct fiscope_steer_totals sum = { 0 };

	if (rule->place)
		return (struct fiscope_steer_totals){ LOAD(rule->hits), LOAD(rule->bytes), 0 };
	add_up(&sum, &state_of(rule)->spare);
	for (size_t i = 0; i < SHARD_COUNT; i++)
		add_up(&sum, LOAD_ACQUIRE(state_of(rule)->shards[i]));
	return sum;
}

static void emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns)
{
	struct fiscope_steer_totals totals = totals_of(rule);
	struct fiscope_event event = {
		.kind = FISCOPE_EVENT_RULE,
		.name = rule->name,
		.text = rule->text,
		.rule = { outcome, rule_backend_names[BACKEND_OPS], elapsed_ns, rule->alters },
	};

	event.rule.hits = totals.hits;
	event.rule.bytes = totals.bytes;
	event.rule.unhonoured = totals.unhonoured;
	fiscope_emit(&event);
	STORE(state_of(rule)->announcement, ANNOUNCED);
	STORE_RELEASE(state_of(rule)->reported_hits, event.rule.hits);
}

void totals_emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns)
{
	if (rule->place)
		return;
	pthread_mutex_lock(&lock);
	if (state_of(rule)->announcement == INHERITED)
		emit(rule, FISCOPE_RULE_INSTALLED, 0);
	emit(rule, outcome, elapsed_ns);
	pthread_mutex_unlock(&lock);
}

void totals_report(const struct rule *rule)
{
	const struct rule_state *state = state_of(rule);

	if (rule->place || (LOAD(state->announcement) != INHERITED &&
			    totals_of(rule).hits == LOAD_ACQUIRE(state->reported_hits)))
		return;
	pthread_mutex_lock(&lock);
	if (state->announcement != UNANNOUNCED)
		emit(rule,
		     state->announcement == INHERITED ? FISCOPE_RULE_INSTALLED :
							FISCOPE_RULE_COUNTED,
		     0);
	pthread_mutex_unlock(&lock);
}

void totals_forked(struct rule *const *rules, size_t count)
{
	pthread_mutex_init(&lock, NULL);
	for (size_t i = 0; i < count; i++) {
		struct rule_state *state = state_of(rules[i]);

		rules[i]->hits = rules[i]->bytes = 0;
		if (!state)
			continue;
		state->spare = (struct fiscope_steer_totals){ 0 };
		for (size_t shard = 0; shard < SHARD_COUNT; shard++)
			if (state->shards[shard])
				*state->shards[shard] = state->spare;
		state->reported_hits = 0;
		state->announcement = INHERITED;
		if (state->pacing)
			pthread_mutex_init(&state->pacing->lock, NULL);
	}
}
