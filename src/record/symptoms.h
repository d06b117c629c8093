/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SYMPTOMS_H
#define SRC_RECORD_SYMPTOMS_H

/*
 * This header defines the blocks that explain hangs, failures and leaks. A stack is the id of a
 * record_stack, or 0. A scan is a periodic reading of the process's counts; see
 * prov/perf/activity.c.
 */

#include "src/record/format.h"

/* This single block shows whether the process makes progress. Its times lag by up to one scan. */
struct record_activity {
	struct block block;
	/* This is the time of the latest transmit, completion or call other than a poll. */
	uint64_t moved;
	/* The latest period of a second or more with no such event began at this time. */
	uint64_t pause_start;
	uint64_t pause_end;
	/* The window_ members cover the latest measuring period, of about half a second. */
	uint64_t window_ns;
	uint64_t window_cpu_ns;
	uint64_t window_polls;
};

/* A process whose heartbeat pauses for this long counts as stopped. */
#define STOPPED_AFTER_NS NS_PER_S

/* This block holds the latest times, to half a second, at which the process did other work. */
struct record_local_work {
	struct block block;
	uint64_t resumed; /* The process ran again after it had been stopped. */
	uint64_t file_io; /* The process read or wrote a page or more. */
	/* One thread was in MPI, while another was outside MPI and not blocked on a lock. */
	uint64_t thread_at_work;
	/* This counts voluntary context switches in the latest half second. */
	uint64_t window_sleeps;
	/* Under MPI_THREAD_MULTIPLE, each of the program's threads was in MPI or waited for another. */
	uint64_t threads_blocked;
};

#define SENT_PEERS 3

/* A series of these blocks bounds the number of unexpected messages over time. */
struct record_sent {
	struct block block;
	uint64_t time;
	uint64_t until; /* received was still unchanged at this time. */
	uint64_t received; /* The process has received this many messages in all. */
	struct {
		uint32_t peer;
		uint32_t count; /* These sends are in no earlier block. Some sends are in none. */
	} sent[SENT_PEERS];
};

/* The kind of a record_growth is an enum fiscope_class, or this value for posted receives. */
#define GROWTH_OF_RECEIVES FISCOPE_CLASS_LIMIT

/* This block follows a rising number of open objects, since that number last fell. */
struct record_growth {
	struct block block;
	uint32_t kind;
	uint32_t stack; /* This is the stack of a call that raised the number. */
	uint64_t start;
	uint64_t start_level;
	uint64_t peak_time;
	uint64_t peak;
	uint64_t rises; /* This many scans found a new peak. */
};

/* This block describes a category's fi_trecvmsg() calls with FI_PEEK or FI_DISCARD. */
struct record_probe {
	struct block block;
	struct category category;
	uint64_t tag; /* tag, ignore and last describe the latest probe. */
	uint64_t ignore;
	uint64_t last;
	uint64_t found; /* These completions left their message in the queue. */
};

/* This block holds a counter object's state, as the application last saw it. */
struct record_cntr {
	struct block block;
	uint64_t flags; /* This is the union of its bindings' flags, such as FI_SEND. */
	uint32_t bindings;
	uint32_t was_reset; /* This is nonzero if the value was seen to fall. */
	uint64_t value;
	uint64_t errors;
	uint64_t seen; /* The latest read, or start or end of a wait, was at this time. */
	uint64_t threshold; /* A wait in progress has this threshold, or it is 0. */
};

#define COUNTER_REMOTE_EVENTS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* Returns the flag with which a counter must be bound to count this operation, or 0. */
static inline uint64_t counter_event_of(unsigned int code)
{
	unsigned int traits = fiscope_op_traits(code);

	if (traits & (FISCOPE_SEND | FISCOPE_RECV))
		return traits & FISCOPE_SEND ? FI_SEND : FI_RECV;
	if (traits & (FISCOPE_READ | FISCOPE_FETCH))
		return FI_READ;
	return traits & (FISCOPE_WRITE | FISCOPE_ATOMIC) ? FI_WRITE : 0;
}

struct record_address {
	uint32_t format;
	uint32_t len; /* The length is 0 if the address is unknown. */
	uint8_t bytes[56];
};

/* This block lists the calls of fi_connect() that have had no answer yet. */
struct record_connects {
	struct block block;
	struct record_connect {
		uint64_t endpoint; /* The endpoint is 0 if the entry is free. */
		uint64_t since; /* The time is 0 until the address has been written. */
		struct record_address address;
	} connects[51];
};

enum failure_origin { FAILED_CALL, FAILED_COMPLETION, FAILED_EVENT, FAILED_COUNTER };

enum failure_flag {
	FAILURE_REPAIRED = 1 << 0, /* The same operation succeeded after the latest failure. */
	FAILURE_PASSED_OVER = 1 << 1, /* A call other than a poll or a close succeeded after it. */
	FAILURE_NO_CQ = 1 << 2, /* The endpoint had no CQ bound. */
	FAILURE_NO_AV = 1 << 3,
};

/* Free descriptors are counted only up to this number. */
#define PLENTY_OF_DESCRIPTORS 8

/* This block holds the context of the first failure with one category, error and origin. */
struct record_failure {
	struct block block;
	struct category category;
	int32_t error;
	uint32_t origin;
	uint64_t first;
	uint64_t last;
	uint64_t count;
	uint32_t flags;
	uint32_t stack;
	int32_t command; /* This is the command of a failed fi_control(). */
	uint32_t free_descriptors;
	uint64_t descriptor_limit;
	uint64_t locked_limit; /* This is RLIMIT_MEMLOCK in bytes, or UINT64_MAX if unlimited. */
	uint64_t registered; /* This many bytes were registered. */
	uint64_t len; /* This is the buffer's length, or the requested size of a queue. */
	uint64_t overflow; /* This many bytes of a message were truncated. */
	uint64_t tag; /* For a registration, this is the requested key. */
	struct record_address address; /* fi_connect() was given this address. */
};

#endif
