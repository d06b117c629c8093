/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/netlink/qps.h"

#include <errno.h>
#include <rdma/rdma_netlink.h>

#include "src/netlink/netlink.h"

struct listing {
	const char *device;
	bool found;
	uint32_t index;
	void (*visit)(pid_t thread, uint32_t local, uint32_t remote, void *arg);
	void *arg;
};

static void note_device(const struct nlmsghdr *answer, void *arg)
{
	struct listing *listing = arg;

	if (!netlink_string_is(netlink_find(answer, 0, RDMA_NLDEV_ATTR_DEV_NAME), listing->device))
		return;
	listing->found = true;
	listing->index = netlink_u32(netlink_find(answer, 0, RDMA_NLDEV_ATTR_DEV_INDEX));
}

static void note_qps(const struct nlmsghdr *answer, void *arg)
{
	const struct nlattr *table = netlink_find(answer, 0, RDMA_NLDEV_ATTR_RES_QP), *qp;
	const struct listing *listing = arg;

	if (!table)
		return;
	mnl_attr_for_each_nested(qp, table)
	{
		listing->visit((pid_t)netlink_u32(netlink_find_in(qp, RDMA_NLDEV_ATTR_RES_PID)),
			       netlink_u32(netlink_find_in(qp, RDMA_NLDEV_ATTR_RES_LQPN)),
			       netlink_u32(netlink_find_in(qp, RDMA_NLDEV_ATTR_RES_RQPN)),
			       listing->arg);
	}
}

static struct nlmsghdr *start_dump(struct netlink *netlink, uint16_t command)
{
	return netlink_start(netlink, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), NLM_F_DUMP);
}

int each_qp(const char *device,
	    void (*visit)(pid_t thread, uint32_t local, uint32_t remote, void *arg), void *arg)
{
	struct listing listing = { .device = device, .visit = visit, .arg = arg };
	struct netlink *netlink = netlink_open(NETLINK_RDMA);
	int error;

	if (!netlink)
		return -errno;
	start_dump(netlink, RDMA_NLDEV_CMD_GET);
	error = netlink_ask(netlink, note_device, &listing);
	if (!error && !listing.found)
		error = -ENODEV;
	if (!error) {
		mnl_attr_put_u32(start_dump(netlink, RDMA_NLDEV_CMD_RES_QP_GET),
				 RDMA_NLDEV_ATTR_DEV_INDEX, listing.index);
		error = netlink_ask(netlink, note_qps, &listing);
	}
	netlink_close(netlink);
	return error;
}
