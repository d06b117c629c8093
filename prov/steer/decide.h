/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_DECIDE_H
#define PROV_STEER_DECIDE_H

/*
 * Walks the rule tables for one transfer, and turns the actions of the rules that it hits into a
 * plan (see act.h).
 */

#include "prov/steer/act.h"
#include "prov/steer/lookup.h"

/*
 * A step records what one matching rule did for a transfer, so that it can be counted or undone
 * when the call returns. Each thread reuses one list of steps.
 */
struct steps {
	struct step *list;
	uint32_t count;
	uint32_t capacity;
	bool counted;
	unsigned int shard; /* The thread counts hits in this shard (totals.h). */
};

/* Adds to a plan that plan_start() has begun. */
void decide(const struct lookup *lookup, struct lookup_cache *cache, struct steps *steps,
	    struct fiscope_op *op, struct plan *plan);
/* Counts and reports the rules' hits before the plan is carried out, since that may end the job. */
void steps_count_ahead(struct steps *steps, const struct fiscope_op *op, bool always_report);
/* Call this as the call returns. It counts the hits, or undoes them all after -FI_EAGAIN. */
void steps_finish(struct steps *steps, const struct fiscope_op *op);

#endif
