/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/netlink/netlink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/text/text.h"

struct netlink *netlink_open(int bus)
{
	struct netlink *netlink = calloc(1, sizeof(*netlink));
	int on = 1, fd;

	if (!netlink)
		return NULL;
	fd = fd_off_stdio(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, bus));
	netlink->socket = fd < 0 ? NULL : mnl_socket_fdopen(fd);
	if (!netlink->socket) {
		if (fd >= 0)
			close(fd);
		free(netlink);
		return NULL;
	}
	mnl_socket_setsockopt(netlink->socket, NETLINK_EXT_ACK, &on, sizeof(on));
	mnl_socket_setsockopt(netlink->socket, NETLINK_CAP_ACK, &on, sizeof(on));
	return netlink;
}

void netlink_close(struct netlink *netlink)
{
	if (netlink)
		mnl_socket_close(netlink->socket);
	free(netlink);
}

struct nlmsghdr *netlink_start(struct netlink *netlink, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *message;

	/* libmnl does not zero the padding of attributes. */
	memset(netlink->request, 0, ((struct nlmsghdr *)netlink->request)->nlmsg_len);
	message = mnl_nlmsg_put_header(netlink->request);
	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST | flags;
	message->nlmsg_seq = ++netlink->sequence;
	return message;
}

static int read_result(struct netlink *netlink, const struct nlmsghdr *answer)
{
	const int *error = mnl_nlmsg_get_payload(answer);
	const struct nlattr *text = NULL;

	if (answer->nlmsg_type == NLMSG_ERROR && answer->nlmsg_flags & NLM_F_ACK_TLVS)
		text = netlink_find(answer, sizeof(struct nlmsgerr), NLMSGERR_ATTR_MSG);
	TEXT_COPY(netlink->explanation, text ? mnl_attr_get_str(text) : "");
	return mnl_nlmsg_get_payload_len(answer) >= sizeof(*error) && *error < 0 ? *error : 0;
}

int netlink_ask(struct netlink *netlink, void (*visit)(const struct nlmsghdr *answer, void *arg),
		void *arg)
{
	const struct nlmsghdr *request = (struct nlmsghdr *)netlink->request;

	*netlink->explanation = '\0';
	if (mnl_socket_sendto(netlink->socket, request, request->nlmsg_len) < 0)
		return -errno;
	for (;;) {
		int len = (int)mnl_socket_recvfrom(netlink->socket, netlink->reply,
						   sizeof(netlink->reply));

		if (len < 0 && errno != EINTR)
			return -errno;
		for (const struct nlmsghdr *answer = (struct nlmsghdr *)netlink->reply;
		     mnl_nlmsg_ok(answer, len); answer = mnl_nlmsg_next(answer, &len)) {
			if (answer->nlmsg_seq != request->nlmsg_seq)
				continue;
			if (answer->nlmsg_type == NLMSG_ERROR || answer->nlmsg_type == NLMSG_DONE)
				return read_result(netlink, answer);
			if (visit)
				visit(answer, arg);
		}
	}
}

static const struct nlattr *find_between(const void *start, const void *end, uint16_t type)
{
	for (const struct nlattr *attribute = start;
	     mnl_attr_ok(attribute, (int)((const char *)end - (const char *)attribute));
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

const struct nlattr *netlink_find(const struct nlmsghdr *message, size_t header_size, uint16_t type)
{
	return find_between(mnl_nlmsg_get_payload_offset(message, header_size),
			    mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *netlink_find_in(const struct nlattr *nest, uint16_t type)
{
	if (!nest)
		return NULL;
	return find_between(mnl_attr_get_payload(nest), (const char *)nest + nest->nla_len, type);
}

uint32_t netlink_u32(const struct nlattr *attribute)
{
	return attribute && mnl_attr_get_payload_len(attribute) >= sizeof(uint32_t) ?
		       mnl_attr_get_u32(attribute) :
		       0;
}

bool netlink_string_is(const struct nlattr *attribute, const char *text)
{
	return attribute &&
	       !strncmp(mnl_attr_get_str(attribute), text, mnl_attr_get_payload_len(attribute));
}
