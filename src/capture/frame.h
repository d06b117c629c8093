/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_CAPTURE_FRAME_H
#define SRC_CAPTURE_FRAME_H

/* This is the layout of the sniff hook's frames, which fiscope.lua reads; see fiscope-sniff(7). */

#include "src/base/base.h"

#define FRAME_VERSION 1
/*
 * 'fiscope merge' writes this version and interface name, and puts a struct frame_notes after each
 * struct frame_header.
 */
#define FRAME_VERSION_MERGED 2
#define MERGED_INTERFACE "whole job"

/* These PDU tags name Wireshark's dissector: tag 12, of 8 bytes, and then the end of the tags. */
static const char frame_protocol_tags[16] = "\0\14\0\10fiscope";
#define FRAME_PREFIX (sizeof(frame_protocol_tags) + sizeof(struct frame_header))

enum frame_flag {
	FRAME_HAS_PEER = 1 << 0,
	FRAME_HAS_TAG = 1 << 1,
	FRAME_HAS_LEN = 1 << 2,
	FRAME_HAS_DATA = 1 << 3,
	FRAME_HAS_OFFSET = 1 << 4,
	FRAME_REMOTE = 1 << 5, /* The frame is a peer's RMA. */
	FRAME_WITHHELD = 1 << 6, /* The payload was wanted, but was not safe to read. */
};

/* The header is little-endian in the file. */
struct frame_header {
	uint8_t version;
	uint8_t direction; /* This is an enum pcapng_direction. */
	uint8_t op; /* This is an enum fiscope_op_code. */
	uint8_t flags;
	uint32_t label;
	uint32_t endpoint;
	uint32_t error;
	uint64_t peer;
	uint64_t tag; /* For an RMA, this is the remote address. */
	uint64_t len;
	uint64_t data;
};

enum notes_flag {
	NOTES_HAS_TAG = 1 << 0,
	NOTES_HAS_COMMUNICATOR = 1 << 1,
	NOTES_INTERNAL = 1 << 2, /* The message is MPI's own traffic. */
};

/*
 * The notes give a frame's MPI ranks, tag and communicator. They are little-endian in the file, and
 * a rank of all ones is unknown.
 */
struct frame_notes {
	uint32_t rank;
	uint32_t peer_rank;
	uint32_t mpi_tag;
	uint32_t communicator;
	uint8_t flags;
	uint8_t reserved[3];
	char collective[28];
};

/* A frame has this form while it waits in memory to be written. */
struct frame {
	uint64_t time; /* The time comes from fiscope_now(). */
	uint64_t captured; /* The payload has this many bytes. */
	struct frame_header header;
	uint8_t payload[];
};

static inline size_t frame_size(size_t captured)
{
	return (sizeof(struct frame) + captured + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

#endif
