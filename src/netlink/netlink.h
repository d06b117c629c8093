/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NETLINK_NETLINK_H
#define SRC_NETLINK_NETLINK_H

/* Sends netlink requests, one at a time. Functions that return int return 0 or a negative errno. */

#include <libmnl/libmnl.h>

#include "src/base/base.h"

/* This is the kernel's largest dump message, and exceeds any request of ours. */
#define NETLINK_MESSAGE_MAX 32768

struct netlink {
	struct mnl_socket *socket;
	unsigned int sequence;
	char explanation[200]; /* This is the kernel's text for the latest error, or empty. */
	_Alignas(8) char request[NETLINK_MESSAGE_MAX];
	_Alignas(8) char reply[NETLINK_MESSAGE_MAX];
};

/* Returns NULL with errno set on failure. */
struct netlink *netlink_open(int bus);
void netlink_close(struct netlink *netlink);

struct nlmsghdr *netlink_start(struct netlink *netlink, uint16_t type, uint16_t flags);
/* Sends the request from netlink_start(), and calls visit, if it is not NULL, on each answer. */
int netlink_ask(struct netlink *netlink, void (*visit)(const struct nlmsghdr *answer, void *arg),
		void *arg);

/* These return the first attribute of a type, or NULL. The nest may be NULL. */
const struct nlattr *netlink_find(const struct nlmsghdr *message, size_t header_size,
				  uint16_t type);
const struct nlattr *netlink_find_in(const struct nlattr *nest, uint16_t type);
/* Returns 0 if the attribute is NULL. */
uint32_t netlink_u32(const struct nlattr *attribute);
bool netlink_string_is(const struct nlattr *attribute, const char *text);

#endif
