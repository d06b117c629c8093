/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ACT_H
#define PROV_STEER_ACT_H

/* Carries out what the rules ask for one transfer. */

#include "prov/steer/objects.h"

#define MOST_COPIES 64

struct plan {
	bool refused; /* a meter found it red */
	bool unposted; /* dropped, or failed with error */
	bool adds_data;
	int error;
	fi_addr_t addr;
	uint64_t tag;
	uint64_t data;
	uint64_t delay;
	uint64_t sent; /* when its last byte has gone onto a link; 0 if it is on none */
	uint64_t latency;
	size_t copy_count;
	fi_addr_t copies[MOST_COPIES];
};

/* A plan that changes nothing. */
void plan_start(struct plan *plan, const struct fiscope_op *op);
/* Whether it does more than refuse the transfer or put it on a link. */
bool plan_has_effects(const struct plan *plan, const struct fiscope_op *op);

/* The call that is like this send but carries remote CQ data; FISCOPE_OP_NONE if there is none. */
enum fiscope_op_code variant_with_data(enum fiscope_op_code code);
/* Returns what the application's call does. A link or a mirror needs the outbox entered. */
ssize_t act(const struct fiscope_op *op, const struct plan *plan);

#endif
