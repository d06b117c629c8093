/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/verbs/context.h"

#include <errno.h>
#include <string.h>

bool call_failed(const struct packet_site *site, const struct rule *rule, const char *call,
		 int error)
{
	return packet_refuse(site, rule, "%s: %s", call, packet_strerror(error));
}

struct ibv_context *context_open(const struct packet_site *site,
				 struct ibv_context *(*opener)(struct ibv_device *device))
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *context = NULL;

	while (device && *device && strcmp(ibv_get_device_name(*device), site->rdma_device) != 0)
		device++;
	if (!device || !*device)
		packet_add_error(site, NULL, "there is no such network or RDMA device");
	else if (!(context = opener(*device)))
		call_failed(site, NULL, "opening the device", errno);
	if (list)
		ibv_free_device_list(list);
	return context;
}
