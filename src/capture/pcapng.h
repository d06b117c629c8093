/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_CAPTURE_PCAPNG_H
#define SRC_CAPTURE_PCAPNG_H

/*
 * These functions lay out the blocks of a pcapng file with one interface, in this machine's byte
 * order. Each writes at an address that is a multiple of 4. Times are nanoseconds since 1970.
 */

#include "src/base/base.h"

#define PCAPNG_START_MAX 2048
#define PCAPNG_TOTALS_SIZE 52
#define PCAPNG_FILLER_MIN 12

enum pcapng_link {
	PCAPNG_ETHERNET = 1,
	PCAPNG_NAMED_PROTOCOL = 252, /* In an "exported PDU", tags name the protocol. */
};

enum pcapng_direction { PCAPNG_UNDIRECTED, PCAPNG_IN, PCAPNG_OUT };

struct pcapng_interface {
	enum pcapng_link link;
	uint32_t snap_len;
	const char *name;
	const char *description;
};

struct pcapng_frame {
	uint64_t time;
	uint32_t captured;
	uint32_t len;
	enum pcapng_direction direction;
};

static inline size_t pcapng_frame_size(size_t captured)
{
	return 11 * sizeof(uint32_t) + (captured + 3) / 4 * 4;
}

/* Returns where the caller must put the captured bytes. */
static inline void *pcapng_put_frame(void *to, const struct pcapng_frame *frame)
{
	enum { ENHANCED_PACKET = 6, FLAGS = 2 };
	uint32_t size = (uint32_t)pcapng_frame_size(frame->captured);
	uint32_t *head = to, *end = head + size / sizeof(*head);

	end[-5] = 0; /* This zeroes any padding. */
	head[0] = ENHANCED_PACKET;
	head[1] = size;
	head[2] = 0;
	head[3] = (uint32_t)(frame->time >> 32);
	head[4] = (uint32_t)frame->time;
	head[5] = frame->captured;
	head[6] = frame->len;
	((uint16_t *)&end[-4])[0] = FLAGS;
	((uint16_t *)&end[-4])[1] = sizeof(*end);
	end[-3] = frame->direction;
	end[-2] = 0;
	end[-1] = size;
	return &head[7];
}

#define PCAPNG_UNKNOWN UINT64_MAX

/* These return the size of what they wrote. */
size_t pcapng_put_start(void *to, const struct pcapng_interface *interface);
/* dropped may be PCAPNG_UNKNOWN. */
size_t pcapng_put_totals(void *to, uint64_t time, uint64_t seen, uint64_t dropped);
/* Writes a block that readers skip. */
size_t pcapng_put_filler(void *to, size_t size);

#endif
