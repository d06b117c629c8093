/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_CAPTURE_WIRE_H
#define UTIL_CAPTURE_WIRE_H

/* Finds the InfiniBand transport header in a RoCE frame. */

#include "src/base/base.h"

#define ROCE_UDP_PORT 4791
#define NO_QP UINT32_MAX
#define LARGEST_QP 0xffffff

/* This is an IP address or a GID, padded with zeroes. */
struct wire_address {
	uint8_t bytes[16];
};

struct wire_packet {
	struct wire_address from;
	struct wire_address to;
	uint32_t to_qp;
	uint32_t from_qp; /* This is NO_QP unless the packet is a datagram. */
};

/* Returns false for a frame that is not RDMA, or is truncated before its transport header. */
bool wire_parse(struct wire_packet *packet, const uint8_t *bytes, size_t len);

#endif
