/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/verbs/context.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool call_failed(const struct packet_site *site, const struct rule *rule, const char *call,
		 int error)
{
	return packet_refuse(site, rule, "%s: %s", call, packet_strerror(error));
}

static struct ibv_context *open_by_name(const struct packet_site *site,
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

/* libibverbs's descriptors cannot be moved, so any free one of 0, 1 and 2 is occupied meanwhile. */
static struct ibv_context *open_off_stdio(const struct packet_site *site,
					  struct ibv_context *(*opener)(struct ibv_device *device))
{
	int held[STDERR_FILENO + 2];
	struct ibv_context *context;
	size_t count = 0;

	do
		held[count] = open("/", O_PATH | O_CLOEXEC);
	while (held[count] >= 0 && held[count++] <= STDERR_FILENO && count < ARRAY_SIZE(held));
	context = open_by_name(site, opener);
	while (count)
		close(held[--count]);
	return context;
}

static bool adopt_descriptors(struct device_context *device, const struct packet_site *site)
{
	int fd = owned_fd_adopt_in_place(&device->commands, device->context->cmd_fd);

	if (fd >= 0)
		fd = owned_fd_adopt_in_place(&device->events, device->context->async_fd);
	if (fd >= 0)
		return true;
	ibv_close_device(device->context);
	*device = (struct device_context){ 0 };
	return call_failed(site, NULL, "opening the device", -fd);
}

bool context_open(struct device_context *device, const struct packet_site *site,
		  struct ibv_context *(*opener)(struct ibv_device *device))
{
	struct ibv_port_attr port;
	int error;

	device->is_ours = !site->context;
	device->context = site->context ? site->context : open_off_stdio(site, opener);
	if (!device->context || (device->is_ours && !adopt_descriptors(device, site)))
		return false;
	error = ibv_query_port(device->context, (uint8_t)site->port, &port);
	if (error)
		return call_failed(site, NULL, "ibv_query_port", error);
	return port.link_layer == IBV_LINK_LAYER_ETHERNET ||
	       packet_refuse(site, NULL, "port %u is not Ethernet, so no frame would match",
			     site->port);
}

bool context_is_usable(const struct device_context *device)
{
	return device->context && (!device->is_ours || (owned_fd_is_intact(&device->commands) &&
							owned_fd_is_intact(&device->events)));
}

void context_close(struct device_context *device)
{
	if (!device->is_ours)
		return;
	if (context_is_usable(device)) {
		ibv_close_device(device->context);
		return;
	}
	/* The kernel destroys the objects with the descriptor. The library's memory leaks. */
	owned_fd_close(&device->commands);
	owned_fd_close(&device->events);
}
