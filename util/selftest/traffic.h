/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SELFTEST_TRAFFIC_H
#define UTIL_SELFTEST_TRAFFIC_H

/* Generates the self-test's RoCE frames. All are addressed to the port that sends them. */

#include <netinet/in.h>

#include "src/nic/scan.h"

#define TEST_FRAMES 16
#define TIMEOUT_NS (5 * NS_PER_S)

/* Functions that return text return NULL, or a phrase for what failed, with errno set. */

/* loopback.c sends datagrams from a queue pair to itself. */

struct loopback {
	struct in6_addr gid; /* An IPv4 address is in its IPv4-mapped form. */
	uint32_t qp_number;
	struct loopback_objects *objects;
};

/* Call loopback_close() even if this fails. */
const char *loopback_open(struct loopback *loopback, const struct fiscope_nic *nic);
/* Sends TEST_FRAMES, and waits for them to arrive. */
const char *loopback_send(struct loopback *loopback, unsigned int *arrived);
void loopback_close(struct loopback *loopback);

/* Soft-RoCE loops back without making frames, so inject.c puts similar ones on its netdev. */

#define INJECTED_ADDRESS "127.0.0.1"

const char *inject_frames(const struct fiscope_nic *nic, uint32_t qp_number);

#endif
