/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_TOTALS_H
#define PROV_STEER_TOTALS_H

/* Keeps the state of each installed rule on libfabric calls, and emits its events to the hooks. */

#include <pthread.h>

#include "prov/steer/objects.h"
#include "src/rules/meter.h"

/* Only a rule with a meter or a link has this state. */
struct pacing {
	pthread_mutex_t lock;
	struct meter meter;
	uint64_t busy_until[2]; /* The link is busy until these times, outward and inward. */
};

enum announcement {
	UNANNOUNCED, /* The rule's installation is about to be emitted. */
	ANNOUNCED,
	INHERITED, /* A forked child has the rule, but its hooks have not been told. */
};

struct rule_state {
	uint64_t reported_hits;
	/*
	 * A transfer that got -FI_EAGAIN gave back this match number (see rule_admits()) for reuse.
	 * It is 0 if there is none.
	 */
	uint64_t spare_candidate;
	struct pacing *pacing;
	enum announcement announcement;
};

static inline struct rule_state *state_of(const struct rule *rule)
{
	return rule->state;
}

/* Gives a rule its state. Returns false without memory. */
bool totals_start(struct rule *rule, uint64_t now);
/* totals_emit() and totals_report() skip rules on packets, whose events come from packets.c. */
void totals_emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns);
/* Emits the rule's totals if they have changed. Any thread may call it. */
void totals_report(const struct rule *rule);
void totals_forked(struct rule *const *rules, size_t count);

/* Counts one hit of len bytes, and returns the number of earlier hits. */
ALWAYS_INLINE uint64_t totals_add(struct rule *rule, size_t len)
{
	ATOMIC_ADD(rule->bytes, len);
	return __atomic_fetch_add(&rule->hits, 1, __ATOMIC_RELEASE);
}

/* A rule's first hit is reported at once, so that a killed job does not show it as unmatched. */
ALWAYS_INLINE void totals_count(struct rule *rule, size_t len)
{
	if (unlikely(!totals_add(rule, len)) && !LOAD(state_of(rule)->reported_hits))
		totals_report(rule);
}

#endif
