/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_TOTALS_H
#define PROV_STEER_TOTALS_H

/* What an installed rule on operations keeps, and the events that tell hooks of it. */

#include <pthread.h>

#include "prov/steer/objects.h"
#include "src/rules/meter.h"

/* Of a rule with a meter or a link. */
struct pacing {
	pthread_mutex_t lock;
	struct meter meter;
	uint64_t busy_until[2]; /* the link, outward and then inward */
};

enum announcement {
	UNANNOUNCED, /* its installation is about to be emitted */
	ANNOUNCED,
	INHERITED, /* by a child, whose hooks have not heard of it */
};

struct rule_state {
	uint64_t reported_hits;
	uint64_t spare_candidate; /* a number that a refused operation gave back; else 0 */
	struct pacing *pacing;
	enum announcement announcement;
};

static inline struct rule_state *state_of(const struct rule *rule)
{
	return rule->state;
}

/* Gives a rule its state. False without memory. */
bool totals_start(struct rule *rule, uint64_t now);
/* These two pass over rules on packets, which have their events from their own back ends. */
void totals_emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns);
/* Only if they have changed. For any thread. */
void totals_report(const struct rule *rule);
void totals_forked(struct rule *const *rules, size_t count);

/* Returns the hits before this one. */
ALWAYS_INLINE uint64_t totals_add(struct rule *rule, size_t len)
{
	ATOMIC_ADD(rule->bytes, len);
	return __atomic_fetch_add(&rule->hits, 1, __ATOMIC_RELEASE);
}

/* A rule's first hit is reported at once, so that no ending leaves it as never matched. */
ALWAYS_INLINE void totals_count(struct rule *rule, size_t len)
{
	if (unlikely(!totals_add(rule, len)) && !LOAD(state_of(rule)->reported_hits))
		totals_report(rule);
}

#endif
