/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_READS_H
#define PROV_STEER_READS_H

/* Handles the application's reads and waits on CQs and counters, while steer has entries to add. */

#include "prov/steer/objects.h"

/*
 * reads_post() runs before the provider and reads_amend() after it, for each FISCOPE_POLL call and
 * fi_cq_signal().
 */
enum fiscope_verdict reads_post(struct fiscope_op *op);
void reads_amend(struct fiscope_op *op);

#endif
