/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_TOTALS_H
#define PROV_STEER_TOTALS_H

/* Keeps the state of each installed rule on libfabric calls, and emits its events to the hooks. */

#include <pthread.h>

#include <fiscope/steer.h>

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

/* Threads count a rule's hits in different shards, so as not to contend for one cache line. */
#define SHARD_COUNT 8

struct rule_state {
	/* A shard is NULL until its first hit. */
	struct fiscope_steer_totals *shards[SHARD_COUNT];
	struct fiscope_steer_totals spare; /* Hits go here when there is no memory for a shard. */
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
/* No thread may be using the rule. */
void totals_free(struct rule *rule);
struct fiscope_steer_totals totals_of(const struct rule *rule);
/* totals_emit() and totals_report() skip rules on packets, whose events come from packets.c. */
void totals_emit(const struct rule *rule, enum fiscope_rule_outcome outcome, uint64_t elapsed_ns);
/* Emits the rule's totals if they have changed. Any thread may call it. */
void totals_report(const struct rule *rule);
void totals_forked(struct rule *const *rules, size_t count);

struct fiscope_steer_totals *totals_add_shard(struct rule *rule, unsigned int shard);

ALWAYS_INLINE struct fiscope_steer_totals *totals_shard(struct rule *rule, unsigned int shard)
{
	struct fiscope_steer_totals *totals = LOAD_ACQUIRE(state_of(rule)->shards[shard]);

	return likely(totals) ? totals : totals_add_shard(rule, shard);
}

/* A rule's first hit is reported at once, so that a killed job does not show it as unmatched. */
ALWAYS_INLINE void totals_count(struct rule *rule, unsigned int shard, size_t len)
{
	struct fiscope_steer_totals *totals = totals_shard(rule, shard);

	ATOMIC_ADD(totals->bytes, len);
	if (unlikely(!__atomic_fetch_add(&totals->hits, 1, __ATOMIC_RELEASE)) &&
	    !LOAD(state_of(rule)->reported_hits))
		totals_report(rule);
}

#endif
