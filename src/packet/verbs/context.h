/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_VERBS_CONTEXT_H
#define SRC_PACKET_VERBS_CONTEXT_H

/* The verbs and mlx5 back ends open their device through these functions. */

#include <infiniband/verbs.h>

#include "src/packet/backend.h"
#include "src/system/descriptor.h"

struct device_context {
	struct ibv_context *context; /* This is NULL until it is opened. */
	bool is_ours; /* Otherwise the context is the application's. */
	struct owned_fd commands;
	struct owned_fd events;
};

/*
 * Uses the application's ibv_context or opens site->rdma_device, and refuses a port without
 * Ethernet.
 */
bool context_open(struct device_context *device, const struct packet_site *site,
		  struct ibv_context *(*opener)(struct ibv_device *device));
/*
 * Returns false once the job has closed one of the context's descriptors. libibverbs would use that
 * number, which may now be a file of the job's, so the context and its objects must not be used.
 */
bool context_is_usable(const struct device_context *device);
void context_close(struct device_context *device);
/* Refuses the rule because that call failed. Returns false. */
bool call_failed(const struct packet_site *site, const struct rule *rule, const char *call,
		 int error);

#endif
