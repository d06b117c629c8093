/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SYMPTOMS_H
#define SRC_RECORD_SYMPTOMS_H

/* The blocks from which hangs, failures and leaks are explained. A stack is an id, or 0. */

#include "src/record/format.h"

/* Whether the process gets anywhere. There is one, and its times are up to a scan late. */
struct record_activity {
	struct block block;
	uint64_t moved; /* the latest transmit, completion, or call that is no poll */
	uint64_t pause_start; /* the latest second or more without any, of those that have ended */
	uint64_t pause_end;
	/* Of the latest half second or so. */
	uint64_t window_ns;
	uint64_t window_cpu_ns;
	uint64_t window_polls;
};

/* A process whose heartbeat pauses for this long is stopped. */
#define STOPPED_AFTER_NS NS_PER_S

/* The latest times at which the process did something else than communicate, to half a second. */
struct record_local_work {
	struct block block;
	uint64_t resumed; /* It ran again after it had been stopped. */
	uint64_t file_io; /* It read or wrote a page or more. */
	/* One thread was in MPI, and another had left it and did not wait for a third. */
	uint64_t thread_at_work;
	uint64_t
		window_sleeps; /* how often its threads gave up the CPU in the latest half second */
};

#define SENT_PEERS 3

/* A point of the series that bounds how many messages lay unreceived at a time. */
struct record_sent {
	struct block block;
	uint64_t time;
	uint64_t until; /* received had not changed by then */
	uint64_t received; /* messages since the start */
	struct {
		uint32_t peer;
		uint32_t count; /* sent by now, and in no earlier point; not all are told */
	} sent[SENT_PEERS];
};

/* The kind of a record_growth is a class of object, or this. */
#define GROWTH_OF_RECEIVES FISCOPE_CLASS_LIMIT

/* How many of something are open, since their number last fell back. */
struct record_growth {
	struct block block;
	uint32_t kind;
	uint32_t stack; /* of a call that raised the number */
	uint64_t start;
	uint64_t start_level;
	uint64_t peak_time;
	uint64_t peak;
	uint64_t rises; /* scans that found a new peak */
};

/* The fi_trecvmsg() calls with FI_PEEK or FI_DISCARD among those of one category. */
struct record_probe {
	struct block block;
	struct category category;
	uint64_t tag; /* of the latest, like the next two */
	uint64_t ignore;
	uint64_t last;
	uint64_t found; /* completions that took no message away */
};

/* A counter object, as the application last saw it. */
struct record_cntr {
	struct block block;
	uint64_t flags; /* of all its bindings: FI_SEND, FI_READ and so on */
	uint32_t bindings;
	uint32_t was_reset; /* its value was seen to fall */
	uint64_t value;
	uint64_t errors;
	uint64_t seen; /* when it was read, or a wait for it began or ended */
	uint64_t threshold; /* of a wait that has not returned, or 0 */
};

#define COUNTER_REMOTE_EVENTS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* The flag that a counter must be bound with to count this operation; 0 if none does. */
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
	uint32_t len; /* 0 if unknown */
	uint8_t bytes[56];
};

/* Calls of fi_connect() that have had no answer yet. */
struct record_connects {
	struct block block;
	struct record_connect {
		uint64_t endpoint; /* 0 if the entry is free */
		uint64_t since; /* 0 until the address is whole */
		struct record_address address;
	} connects[51];
};

enum failure_origin { FAILED_CALL, FAILED_COMPLETION, FAILED_EVENT, FAILED_COUNTER };

enum failure_flag {
	FAILURE_REPAIRED = 1 << 0, /* the same operation has succeeded since the last */
	FAILURE_PASSED_OVER = 1 << 1, /* some call other than a poll or a close has */
	FAILURE_NO_CQ = 1 << 2, /* the endpoint had none bound, like the next */
	FAILURE_NO_AV = 1 << 3,
};

/* Counting free descriptors stops here. */
#define PLENTY_OF_DESCRIPTORS 8

/* The circumstances of the first failure with one category, error and origin. */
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
	int32_t command; /* of fi_control() */
	uint32_t free_descriptors;
	uint64_t descriptor_limit;
	uint64_t locked_limit; /* bytes; UINT64_MAX if there is none */
	uint64_t registered; /* bytes */
	uint64_t len; /* of the buffer, or the entries asked of a queue */
	uint64_t overflow; /* bytes of a message that did not fit */
	uint64_t tag; /* or the key asked for a region */
	struct record_address address; /* of fi_connect() */
};

#endif
