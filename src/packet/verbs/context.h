/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_VERBS_CONTEXT_H
#define SRC_PACKET_VERBS_CONTEXT_H

/* For both back ends that go through libibverbs. */

#include <infiniband/verbs.h>

#include "src/packet/backend.h"

/* Opens the site's RDMA device, or refuses. */
struct ibv_context *context_open(const struct packet_site *site,
				 struct ibv_context *(*opener)(struct ibv_device *device));
/* Refuses the rule because that call failed. Returns false. */
bool call_failed(const struct packet_site *site, const struct rule *rule, const char *call,
		 int error);

#endif
