/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_READS_H
#define PROV_STEER_READS_H

/* The application's reads of CQs and counters, and its waits, while steer has something to add. */

#include "prov/steer/objects.h"

/* Before and after the provider, for any call with the trait FISCOPE_POLL, and fi_cq_signal(). */
enum fiscope_verdict reads_post(struct fiscope_op *op);
void reads_amend(struct fiscope_op *op);

#endif
