/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_VERBS_CONTEXT_H
#define SRC_PACKET_VERBS_CONTEXT_H

/* For both back ends that go through libibverbs. */

#include <infiniband/verbs.h>

#include "src/packet/backend.h"
#include "src/system/descriptor.h"

struct device_context {
	struct ibv_context *context; /* NULL until opened */
	bool is_ours; /* else the application's */
	struct owned_fd commands;
	struct owned_fd events;
};

/* Takes the application's context or opens the site's device, and refuses a port without Ethernet. */
bool context_open(struct device_context *device, const struct packet_site *site,
		  struct ibv_context *(*opener)(struct ibv_device *device));
/*
 * False once the job has closed one of its descriptors. libibverbs would use that number, which
 * may now be a file of the job's, so no call may be made on the context or its objects.
 */
bool context_is_usable(const struct device_context *device);
void context_close(struct device_context *device);
/* Refuses the rule because that call failed. Returns false. */
bool call_failed(const struct packet_site *site, const struct rule *rule, const char *call,
		 int error);

#endif
