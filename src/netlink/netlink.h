/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NETLINK_NETLINK_H
#define SRC_NETLINK_NETLINK_H

/* Requests to the kernel, one at a time. Functions return 0 or a negative errno. */

#include <libmnl/libmnl.h>

#include "src/base/base.h"

/* The largest that a dump hands out; more than any request of ours. */
#define NETLINK_MESSAGE_MAX 32768

struct netlink {
	struct mnl_socket *socket;
	unsigned int sequence;
	char explanation[200]; /* the kernel's, of the latest error; may be "" */
	_Alignas(8) char request[NETLINK_MESSAGE_MAX];
	_Alignas(8) char reply[NETLINK_MESSAGE_MAX];
};

/* NULL, with errno, on failure. */
struct netlink *netlink_open(int bus);
void netlink_close(struct netlink *netlink);

struct nlmsghdr *netlink_start(struct netlink *netlink, uint16_t type, uint16_t flags);
/* Sends the request that was started, and shows visit, if given, each answer. */
int netlink_ask(struct netlink *netlink, void (*visit)(const struct nlmsghdr *answer, void *arg),
		void *arg);

/* The first attribute of a type, or NULL; also if the nest is NULL. */
const struct nlattr *netlink_find(const struct nlmsghdr *message, size_t header_size,
				  uint16_t type);
const struct nlattr *netlink_find_in(const struct nlattr *nest, uint16_t type);
/* 0 for an attribute that is NULL. */
uint32_t netlink_u32(const struct nlattr *attribute);
bool netlink_says(const struct nlattr *attribute, const char *text);

#endif
