/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/totals.h"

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

static void emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns)
{
	struct fiscope_event event = {
		.kind = FISCOPE_EVENT_RULE,
		.name = rule->name,
		.text = rule->text,
		.rule = { outcome, rule_backend_names[BACKEND_OPS], elapsed_ns, rule->alters },
	};

	event.rule.hits = LOAD_ACQUIRE(rule->hits);
	event.rule.bytes = LOAD(rule->bytes);
	event.rule.unhonoured = LOAD(rule->unhonoured);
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
			    LOAD(rule->hits) == LOAD_ACQUIRE(state->reported_hits)))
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

		rules[i]->hits = rules[i]->bytes = rules[i]->unhonoured = 0;
		if (!state)
			continue;
		state->reported_hits = 0;
		state->announcement = INHERITED;
		if (state->pacing)
			pthread_mutex_init(&state->pacing->lock, NULL);
	}
}
