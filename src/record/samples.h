/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SAMPLES_H
#define SRC_RECORD_SAMPLES_H

/*
 * This header defines the blocks of the time profile: modules, stacks, threads and samples. A tick
 * is fiscope's periodic timer, about every FISCOPE_TICK_NS.
 */

#include "src/base/map.h"
#include "src/record/format.h"

#define BUILD_ID_MAX 32

/* A module is an executable or a shared library. */
struct record_module {
	struct block block;
	uint32_t id; /* Ids start at 1. */
	uint32_t build_id_len;
	uint8_t build_id[BUILD_ID_MAX];
	uint64_t size; /* The size and time reveal a rebuilt file that has no build id. */
	uint64_t modified; /* The time is in seconds since 1970. */
	char path[];
};

/*
 * A frame has a module's id (0 if unknown) in its high bits, and a return address, relative to the
 * module's load address, in these low bits.
 */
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
	uint32_t id; /* Ids start at 1. */
	uint16_t code; /* The innermost frame called this libfabric operation. */
	uint16_t depth;
	uint64_t frames[]; /* The innermost frame comes first. */
};

enum sample_state {
	SAMPLE_NONE, /* The thread did not exist. */
	SAMPLE_OUTSIDE, /* The thread was not communicating. The stack is that of its next call. */
	SAMPLE_WORKING, /* The thread was in a call that posts, completes or sets up. */
	SAMPLE_WAITING, /* The thread was idle in a poll or wait, with no known pending transfer. */
	/* The thread was idle, and its newest pending transfer was a receive. */
	SAMPLE_AWAITING_RECEIVE,
	SAMPLE_AWAITING_TRANSMIT, /* The thread was idle, and that transfer was a transmit. */
	SAMPLE_REFUSED, /* The thread was retrying a transfer after -FI_EAGAIN. */
	/*
	 * Only format 2 has this state. It means waiting if in a collective, and otherwise outside.
	 */
	SAMPLE_BETWEEN_RARE_POLLS,
	SAMPLE_STATE_COUNT,
};

/* This bit marks a sample's peer as a rank taken from an MPI tag, and not a record_peer's id. */
#define SAMPLE_PEER_IS_RANK (1U << 31)

struct record_sample {
	uint32_t peer; /* This is the awaited or retried transfer's peer, or 0 for none or any. */
	uint16_t stack; /* The id is 0 if the stack is unknown. */
	uint8_t state;
	uint8_t cpu_wait; /* The thread waited for a CPU for cpu_wait / UINT8_MAX of the time. */
};

#define MAX_SAMPLED_THREADS 256
#define SAMPLES_PER_BLOCK 510
#define SAMPLE_BLOCKS_PER_THREAD 16

struct record_samples {
	struct block block;
	uint32_t thread;
	uint32_t index; /* This numbers the thread's blocks of this type, from 0. */
	struct record_sample samples[SAMPLES_PER_BLOCK];
};

/*
 * Time since 1970 is divided into slots, and sample n of a thread represents slot first_slot + n. A
 * slot lasts one tick at level 0, and twice as long at each further level.
 */
#define SLOT_LEVEL_MAX 24

static inline uint64_t slot_length(uint32_t level)
{
	return (uint64_t)FISCOPE_TICK_NS << level;
}

/* Returns which of a slot's two halves supplies its sample. All ranks choose the same half. */
static inline uint64_t kept_half(uint64_t slot, uint32_t level)
{
	return 2 * slot + (hash_u64(hash_u64(slot) + level) >> 63);
}

/* Returns the first slot of this level whose kept_half() is first or later. */
static inline uint64_t first_kept_slot(uint64_t first, uint32_t level)
{
	return first / 2 + (kept_half(first / 2, level) < first);
}

/* Returns the start of the level-0 slot in which this slot's sample was taken. */
static inline uint64_t slot_instant(uint64_t slot, uint32_t level)
{
	for (; level; level--)
		slot = kept_half(slot, level);
	return slot * slot_length(0);
}

enum latest_stack {
	LATEST_SAMPLED,
	LATEST_BLOCKED, /* The stack was taken before a blocking call that has not returned. */
	/* The stack is that of an earlier blocking call at the same stack depth. */
	LATEST_PRESUMED,
};

/* This block describes an application thread. It is reused for a new thread after one exits. */
struct record_thread {
	struct block block;
	uint32_t id; /* Ids start at 1. */
	int32_t tid;
	uint64_t first_slot;
	uint32_t level;
	uint32_t sample_count;
	uint64_t observed; /* This is the latest tick at which the thread was alive. */
	uint64_t latest_time;
	uint32_t latest_stack;
	uint32_t latest_kind; /* This is an enum latest_stack. */
	uint64_t in_call_since; /* This is the first tick that saw the current call, or 0. */
	uint32_t in_call_code;
	uint32_t reserved;
	uint64_t stacks_wanted;
	uint64_t stacks_taken;
	/* The members below were added in format 3. */
	/* These stacks were taken, but the record had no space for them. */
	uint64_t stacks_dropped;
	/* This converts the writer's times to slot time, ignoring steps of the wall clock. */
	uint64_t wall_offset;
	uint64_t cpu_span_ns; /* cpu_ns and cpu_wait_ns were measured over this much time. */
	uint64_t cpu_ns;
	uint64_t cpu_wait_ns;
};

#endif
