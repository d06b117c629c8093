/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NETLINK_QPS_H
#define SRC_NETLINK_QPS_H

/* Lists the queue pairs of an RDMA device, from the kernel's resource tracking. */

#include <stdint.h>
#include <sys/types.h>

/*
 * Calls visit with each queue pair's creator (0 for the kernel), its number, and its peer's number
 * or 0. Returns 0 or a negative errno.
 */
int each_qp(const char *device,
	    void (*visit)(pid_t thread, uint32_t local, uint32_t remote, void *arg), void *arg);

#endif
