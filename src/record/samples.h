/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SAMPLES_H
#define SRC_RECORD_SAMPLES_H

/* The blocks of the time profile: modules, stacks, threads and their samples. */

#include "src/base/map.h"
#include "src/record/format.h"

#define BUILD_ID_MAX 32

/* An executable or a shared library. */
struct record_module {
	struct block block;
	uint32_t id; /* from 1 */
	uint32_t build_id_len;
	uint8_t build_id[BUILD_ID_MAX];
	uint64_t size; /* these two tell a rebuilt file that has no build id */
	uint64_t modified; /* seconds since 1970 */
	char path[];
};

/* A frame is a module's id, 0 if unknown, above a return address as that module's file has it. */
#define FRAME_OFFSET_BITS 48
#define STACK_DEPTH_MAX 64

static inline uint32_t frame_module(uint64_t frame)
{
	return (uint32_t)(frame >> FRAME_OFFSET_BITS);
}

static inline uint64_t frame_offset(uint64_t frame)
{
	return frame % (1ULL << FRAME_OFFSET_BITS);
}

struct record_stack {
	struct block block;
	uint32_t id; /* from 1 */
	uint16_t code; /* the libfabric call that the innermost frame made */
	uint16_t depth;
	uint64_t frames[]; /* innermost first */
};

enum sample_state {
	SAMPLE_NONE, /* the thread did not exist */
	SAMPLE_OUTSIDE, /* not communicating; the stack is that of its next call */
	SAMPLE_WORKING, /* in a call that posts, completes or sets up */
	SAMPLE_WAITING, /* polling in vain or blocked, with no transfer known to be pending */
	SAMPLE_AWAITING_RECEIVE, /* the same, by the kind of the newest pending transfer */
	SAMPLE_AWAITING_TRANSMIT,
	SAMPLE_REFUSED, /* retrying a transfer after -FI_EAGAIN */
	SAMPLE_BETWEEN_RARE_POLLS, /* Format 2 alone: waiting if in a collective, else outside. */
	SAMPLE_STATE_COUNT,
};

/* Marks a rank, as an MPI tag gave it, in the place of a peer's id. */
#define SAMPLE_PEER_IS_RANK (1U << 31)

struct record_sample {
	uint32_t peer; /* of the awaited or refused transfer; 0 for none or any */
	uint16_t stack; /* 0 if unknown */
	uint8_t state;
	uint8_t cpu_wait; /* the part of UINT8_MAX that the thread waited for a CPU, about then */
};

#define MOST_SAMPLED_THREADS 256
#define SAMPLES_PER_BLOCK 510
#define SAMPLE_BLOCKS_PER_THREAD 16

struct record_samples {
	struct block block;
	uint32_t thread;
	uint32_t index; /* among that thread's blocks */
	struct record_sample samples[SAMPLES_PER_BLOCK];
};

/* Sample n of a thread stands for slot first_slot + n: that many slot lengths since 1970. */
#define SLOT_LEVEL_MAX 24

static inline uint64_t slot_length(uint32_t level)
{
	return (uint64_t)FISCOPE_TICK_NS << level;
}

/* Which half of a slot, a slot of the level below, supplies its sample: the same on every rank. */
static inline uint64_t kept_half(uint64_t slot, uint32_t level)
{
	return 2 * slot + (hash_u64(hash_u64(slot) + level) >> 63);
}

/* The first slot of a level whose sample is kept from those of the level below, from first on. */
static inline uint64_t first_kept_slot(uint64_t first, uint32_t level)
{
	return first / 2 + (kept_half(first / 2, level) < first);
}

/* The start of the shortest slot within this one, in which its sample was taken. */
static inline uint64_t slot_instant(uint64_t slot, uint32_t level)
{
	for (; level; level--)
		slot = kept_half(slot, level);
	return slot * slot_length(0);
}

enum latest_stack {
	LATEST_SAMPLED,
	LATEST_BLOCKED, /* taken before a blocking call that has not returned */
	LATEST_PRESUMED, /* the same, but taken at an earlier call from the same stack depth */
};

/* An application thread, and those that took its place after it ended. */
struct record_thread {
	struct block block;
	uint32_t id; /* from 1 */
	int32_t tid;
	uint64_t first_slot;
	uint32_t level;
	uint32_t sample_count;
	uint64_t observed; /* the latest tick at which it lived */
	uint64_t latest_time;
	uint32_t latest_stack;
	uint32_t latest_kind; /* enum latest_stack */
	uint64_t in_call_since; /* the first tick that found it in the call that it is in, or 0 */
	uint32_t in_call_code;
	uint32_t reserved;
	uint64_t stacks_wanted;
	uint64_t stacks_taken;
	/* From format 3 on: */
	uint64_t stacks_dropped; /* of those taken, for want of room */
	uint64_t
		wall_offset; /* of its slots; it differs from the header's after a step of the clock */
	uint64_t cpu_span_ns; /* of the thread with this tid, the time that the next two are of */
	uint64_t cpu_ns;
	uint64_t cpu_wait_ns;
};

#endif
