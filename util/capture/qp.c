/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the frames of one local QP. */

#include "src/system.h"
#include "src/text.h"
#include "util/capture/capture.h"

#if HAVE_MNL
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#define MESSAGE_SIZE 32768

/* Looks for one number, in the answer about one device or in any. */
struct question {
	const char *device;
	uint16_t attribute;
	uint32_t answer;
};

static int hear(const struct nlmsghdr *message, void *arg)
{
	struct question *question = arg;
	const struct nlattr *attribute;
	bool about_device = false;
	uint32_t answer = NO_QP;

	mnl_attr_for_each(attribute, message, 0)
	{
		uint16_t type = mnl_attr_get_type(attribute);

		if (type == RDMA_NLDEV_ATTR_DEV_NAME &&
		    !mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING))
			about_device = !strcmp(mnl_attr_get_str(attribute), question->device);
		else if (type == question->attribute && !mnl_attr_validate(attribute, MNL_TYPE_U32))
			answer = mnl_attr_get_u32(attribute);
	}
	if (about_device)
		question->answer = answer;
	return MNL_CB_OK;
}

static struct nlmsghdr *start_request(void *buffer, unsigned int command, uint16_t flags)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);

	message->nlmsg_type = (uint16_t)RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	message->nlmsg_flags = NLM_F_REQUEST | flags;
	return message;
}

/* The answer overwrites the request. */
static uint32_t ask(struct mnl_socket *socket, struct nlmsghdr *message, struct question question)
{
	bool many = message->nlmsg_flags & NLM_F_DUMP;
	ssize_t len = mnl_socket_sendto(socket, message, message->nlmsg_len);

	while (len > 0 && (len = mnl_socket_recvfrom(socket, message, MESSAGE_SIZE)) > 0 &&
	       mnl_cb_run(message, (size_t)len, 0, 0, hear, &question) == MNL_CB_OK && many)
		;
	return question.answer;
}

static uint32_t ask_kernel(struct mnl_socket *socket, const struct request *request)
{
	static char buffer[MESSAGE_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	const char *name = request->nic.name;
	struct nlmsghdr *message = start_request(buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	uint32_t device =
		ask(socket, message, (struct question){ name, RDMA_NLDEV_ATTR_DEV_INDEX, NO_QP });

	if (device == NO_QP)
		return NO_QP;
	message = start_request(buffer, RDMA_NLDEV_CMD_RES_QP_GET, 0);
	mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, device);
	mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_PORT_INDEX, request->nic.port);
	mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_RES_LQPN, request->qp);
	return ask(socket, message, (struct question){ name, RDMA_NLDEV_ATTR_RES_RQPN, NO_QP });
}

static uint32_t find_remote_qp(const struct request *request)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	uint32_t remote;

	if (!socket)
		return NO_QP;
	remote = mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) ? NO_QP :
								  ask_kernel(socket, request);
	mnl_socket_close(socket);
	/* A QP that is not connected yet has 0. */
	return remote ? remote : NO_QP;
}

#define WHY_UNKNOWN "the kernel knew of no such connected QP"
#else
static uint32_t find_remote_qp(const struct request *request UNUSED)
{
	return NO_QP;
}

#define WHY_UNKNOWN "this build cannot ask the kernel (it wants libmnl-dev)"
#endif

static bool is_sent_by_qp(struct qp_filter *filter, const struct wire_packet *packet, uint64_t time)
{
	if (packet->from_qp != NO_QP) {
		filter->sends_datagrams |= packet->from_qp == filter->request->qp;
		return packet->from_qp == filter->request->qp;
	}
	/* A QP that was not connected when we asked cannot have sent a frame before that. */
	if (filter->remote_qp == NO_QP && time >= filter->asked_at) {
		filter->asked_at = clock_ns(CLOCK_REALTIME);
		filter->remote_qp = find_remote_qp(filter->request);
	}
	/* Two hosts may well use one QP number. */
	return packet->to_qp == filter->remote_qp &&
	       (!filter->knows_peer || !memcmp(&packet->to, &filter->peer, sizeof(filter->peer)));
}

bool qp_filter_passes(struct qp_filter *filter, const struct wire_frame *frame)
{
	struct wire_packet packet;

	if (filter->request->qp == NO_QP)
		return true;
	if (!wire_parse(&packet, link_of(&filter->request->nic), frame->bytes,
			frame->block.captured))
		return false;
	if (frame->block.direction == PCAPNG_OUT)
		return is_sent_by_qp(filter, &packet, frame->block.time);
	if (packet.to_qp != filter->request->qp)
		return false;
	filter->peer = packet.from;
	filter->knows_peer = true;
	return true;
}

void qp_filter_finish(const struct qp_filter *filter)
{
	if (filter->request->wants[PCAPNG_OUT] && filter->asked_at && filter->remote_qp == NO_QP &&
	    !filter->sends_datagrams)
		say("any frames that QP %u transmitted are left out, because its far end is unknown: "
		    "%s; name both with --qp LOCAL:REMOTE",
		    filter->request->qp, WHY_UNKNOWN);
}
