/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SELFTEST_TRAFFIC_H
#define UTIL_SELFTEST_TRAFFIC_H

/* The self-test's RoCE frames. All are addressed to the port that sends them. */

#include <netinet/in.h>

#include "src/nic/scan.h"

#define TEST_FRAMES 16
#define PATIENCE_NS (5 * NS_PER_S)

/* Functions that return text give NULL, or what could not be done, with errno set. */

/* loopback.c: datagrams from a queue pair to itself. */

struct loopback {
	struct in6_addr gid; /* an IPv4 address is mapped */
	uint32_t qp_number;
	struct loopback_objects *objects;
};

/* Close it even if this fails. */
const char *loopback_open(struct loopback *loopback, const struct fiscope_nic *nic);
/* Sends TEST_FRAMES, and waits for them to arrive. */
const char *loopback_send(struct loopback *loopback, unsigned int *arrived);
void loopback_close(struct loopback *loopback);

/* inject.c: Soft-RoCE loops back with no frame, so like frames are put on its netdev. */

#define INJECTED_ADDRESS "127.0.0.1"

const char *inject_frames(const struct fiscope_nic *nic, uint32_t qp_number);

#endif
