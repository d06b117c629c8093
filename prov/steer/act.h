/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ACT_H
#define PROV_STEER_ACT_H

/*
 * Carries out a plan: the combined actions of the rules that one transfer hit. The 'link' action
 * models a slower network link, and 'mirror' sends copies to other peers; see fiscope-rules(5).
 */

#include "prov/steer/objects.h"

#define MAX_COPIES 64

struct plan {
	bool refused; /* A meter marked the transfer red. */
	bool unposted; /* The transfer is dropped, or fails with error. */
	bool adds_data;
	int error;
	fi_addr_t addr;
	uint64_t tag;
	uint64_t data;
	uint64_t delay;
	/* The last byte leaves the modelled link at this time. It is 0 without a link. */
	uint64_t sent;
	uint64_t latency;
	size_t copy_count;
	fi_addr_t copies[MAX_COPIES];
};

/* Initialises a plan that changes nothing. */
void plan_start(struct plan *plan, const struct fiscope_op *op);
/* Returns whether the plan does more than refuse the transfer or put it on a link. */
bool plan_has_effects(const struct plan *plan, const struct fiscope_op *op);

/* Returns the variant of this send that carries remote CQ data, or FISCOPE_OP_NONE. */
enum fiscope_op_code variant_with_data(enum fiscope_op_code code);
/*
 * Carries out the plan, and returns the result of the application's call. If the plan has a link or
 * copies, call outbox_enter() first.
 */
ssize_t act(const struct fiscope_op *op, const struct plan *plan);

#endif
