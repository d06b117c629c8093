/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_FRAME_H
#define PROV_SNIFF_FRAME_H

/* What a frame holds; see fiscope-sniff(7). fiscope.lua reads it. */

#include "src/base.h"

#define FRAME_VERSION 1

enum frame_flag {
	FRAME_HAS_PEER = 1 << 0,
	FRAME_HAS_TAG = 1 << 1,
	FRAME_HAS_LEN = 1 << 2,
	FRAME_HAS_DATA = 1 << 3,
	FRAME_HAS_OFFSET = 1 << 4,
	FRAME_REMOTE = 1 << 5, /* a peer's RMA */
	FRAME_WITHHELD = 1 << 6, /* payload was asked for, but was not safe to read */
};

/* Little-endian in the file. */
struct frame_header {
	uint8_t version;
	uint8_t direction; /* enum pcapng_direction */
	uint8_t op; /* enum fiscope_op_code */
	uint8_t flags;
	uint32_t label;
	uint32_t endpoint;
	uint32_t error;
	uint64_t peer;
	uint64_t tag; /* or the remote address of an RMA */
	uint64_t len;
	uint64_t data;
};

/* A frame on its way to the file. */
struct frame {
	uint64_t time; /* fiscope_now() */
	uint64_t captured; /* bytes of payload */
	struct frame_header header;
	uint8_t payload[];
};

static inline size_t frame_size(size_t captured)
{
	return (sizeof(struct frame) + captured + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

#endif
