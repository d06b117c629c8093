/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ACT_H
#define PROV_STEER_ACT_H

/* Carries out the plan that the rules made for one transfer. */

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
	uint64_t sent; /* The last byte leaves on a modelled link at this time, or it is 0. */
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
/* Returns the result of the application's call. For a link or mirror, call outbox_enter() first. */
ssize_t act(const struct fiscope_op *op, const struct plan *plan);

#endif
