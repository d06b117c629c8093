/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_MPI_H
#define SRC_RECORD_MPI_H

/*
 * These are the blocks of the MPI layer, the part of fiscope that wraps MPI calls. Ids count from 1
 * within a process, and 0 means none. Ranks are those of MPI_COMM_WORLD unless a comment says
 * otherwise. Only a thread's outermost call counts. A test or probe is empty if it finds nothing.
 * Sites and channels are defined at their structs below, and slots, ticks and levels in samples.h.
 */

#include "src/base/map.h"
#include "src/record/format.h"
#include "src/record/mpi_calls.h"

/* These are special values of a rank or a tag. */
#define RANK_NONE (-1) /* The call has no such argument, or it is MPI_PROC_NULL. */
#define RANK_ANY (-2)
#define RANK_UNKNOWN (-3) /* The rank is invalid, or is not in this MPI_COMM_WORLD. */
#define TAG_ANY (-2)
#define TAG_OTHERS (-3) /* This channel holds all the tags that have no channel of their own. */
#define TAG_ONE_SIDED (-4)

#define SIZE_UNKNOWN UINT64_MAX

enum mpi_attachment {
	MPI_ATTACHED,
	MPI_TURNED_OFF, /* FI_PERF_MPI is 0. */
	MPI_IS_STATIC, /* A static MPI that exports no symbol leaves no block at all. */
	MPI_IS_UNKNOWN,
	MPI_IS_PROTECTED, /* The kernel refused to make its symbol table writable. */
	MPI_ATTACHMENT_COUNT,
};

enum mpi_layer_flag {
	/*
	 * MPI_Init loaded the layer, so init_began is the time of loading and init_ended that of
	 * the next call.
	 */
	LAYER_LOADED_IN_INIT = 1 << 0,
	LAYER_LOADED_LATE = 1 << 1, /* MPI was already running, so earlier calls are missing. */
	/* The process's MPI_COMM_WORLD is not that of the job's first processes. */
	LAYER_SPAWNED = 1 << 2,
	LAYER_THREAD_MULTIPLE = 1 << 3,
	LAYER_INCOMPLETE = 1 << 4, /* Memory ran out, so requests or messages are missing. */
};

/* A process that has an MPI library has one of these blocks. */
struct record_mpi_layer {
	struct block block;
	uint32_t attachment; /* Other MPI blocks exist only if this is MPI_ATTACHED. */
	uint32_t flags;
	/* The rank and size are -1 until MPI_Init has ended, or if only MPI Sessions are used. */
	int32_t rank;
	int32_t size;
	uint64_t init_began; /* These four times are 0 until they happen. */
	uint64_t init_ended;
	uint64_t finalize_began;
	uint64_t finalize_ended;
	/*
	 * This is the time in which any thread was in a call, between init_ended and
	 * finalize_began.
	 */
	uint64_t inside_ns;
	uint64_t inside_since; /* If this is not 0, a reader adds the time since then. */
	char library[120]; /* An example is "Open MPI v4.1.4". */
	char transport[64]; /* The MPI reports this: "pml ob1", "ch4:ucx", or "". */
};

#define MPI_SITE_DEPTH 32

enum mpi_site_flag {
	/*
	 * There was no time or space to unwind, so the site merges all paths through its one frame.
	 */
	SITE_LACKS_CALLERS = 1 << 0,
};

/*
 * A site holds one thread's calls of one MPI function along one call path. The innermost frames may
 * be those of a language binding or another PMPI tool. The thread's totals include calls with no
 * site.
 */
struct record_mpi_site {
	struct block block;
	uint64_t count; /* The count includes a call in progress, but the totals below do not. */
	uint64_t ns;
	uint64_t longest_ns;
	/* These are the totals of the intervals that end here, as computing.h defines them. */
	uint64_t interval_outside_ns;
	uint64_t interval_inside_ns;
	uint64_t next_sampled_visit;
	uint64_t comm_size; /* The latest collective here had this many ranks; 0 if unknown. */
	/* The requests that a wait or test completed moved this many bytes. */
	uint64_t completed_bytes;
	/*
	 * A collective counts its send buffer as sent, and MPI_Bcast its buffer on every rank. Only
	 * the non-root ranks of a scatter count what they receive. A persistent request's bytes go
	 * to the site that starts it, and a non-blocking receive's to the site that posted it.
	 */
	uint64_t sent_bytes;
	uint64_t received_bytes;
	uint64_t empty; /* This counts the tests and probes that found nothing. */
	struct record_mpi_usage {
		uint64_t transfers, bytes, refusals, registrations;
	} fabric; /* This counts what these calls asked of libfabric. */
	uint64_t errors;
	uint64_t first_call; /* The first call began at this time. */
	uint32_t id;
	uint32_t thread;
	uint16_t call; /* This is an enum mpi_call. */
	uint16_t flags;
	uint32_t depth;
	uint64_t frames[]; /* The innermost frame is first, as in a record_stack. */
};

enum mpi_op_flag {
	OP_EMPTY = 1 << 0, /* The test or probe found nothing. */
	OP_FAILED = 1 << 1, /* The call returned an error, or an exception or a jump left it. */
};

/* This holds a call and its arguments. Arguments that the call lacks are 0, or RANK_NONE. */
struct record_mpi_op {
	uint64_t began;
	uint64_t ended; /* This is 0 while the call is in progress. */
	/*
	 * This is the size sent, or else the receive buffer's, or the size that a collective's
	 * ranks share.
	 */
	uint64_t bytes; /* The size may be SIZE_UNKNOWN. */
	/*
	 * For a collective, this is its sequence number on the communicator, from 1. For a send, it
	 * is the channel's count of sends, this one included. For a wait or test, it counts the
	 * active requests.
	 */
	uint64_t number;
	uint32_t site;
	uint32_t comm; /* This is the id of a record_mpi_comm. */
	union {
		int32_t destination; /* For a window, this is the target. */
		/* This is a rank in the communicator, or RANK_NONE in an intercommunicator. */
		int32_t root;
	};
	union {
		int32_t send_tag;
		uint32_t reduction; /* This is an enum mpi_reduction. */
		uint32_t lock; /* This is an enum mpi_lock. */
		int32_t error_code; /* MPI_Abort was given this code. */
	};
	/*
	 * A wildcard source or tag is replaced once the call has matched. The local leader of an
	 * MPI_Intercomm_create has the remote leader and the tag here.
	 */
	int32_t source;
	int32_t receive_tag;
	uint16_t call; /* This is an enum mpi_call. */
	uint16_t flags;
	uint32_t untracked; /* A wait or test was given this many requests that have no block. */
};

#define MPI_LATEST_CALLS 32

/* This describes a thread that has called MPI. After it exits, a later thread reuses the block. */
struct record_mpi_thread {
	struct block block;
	uint32_t id;
	int32_t tid; /* The tid is 0 once the thread has exited. */
	uint64_t calls; /* Call n, from 0, is latest[n % MPI_LATEST_CALLS]. */
	uint64_t ns; /* This is the time in finished calls, except MPI_Init and MPI_Finalize. */
	/* These describe the current run of empty tests and probes, which any other call ends. */
	uint64_t polls;
	uint64_t polling_since; /* This is 0 if there is no such run. */
	uint64_t polling_ns; /* This is the time inside those calls. */
	uint32_t function_sampling; /* This is an enum function_sampling. */
	/* level, first_slot and points describe the thread's record_mpi_series blocks. */
	uint32_t level;
	uint64_t first_slot;
	uint64_t points;
	/* This converts the series' times to wall-clock time, ignoring steps of that clock. */
	uint64_t wall_offset;
	uint64_t first_call; /* The first call began at this time. */
	/* This and computing_level describe the thread's record_mpi_computing blocks. */
	uint32_t computing_samples;
	uint32_t computing_level;
	uint64_t reserved[3];
	struct record_mpi_op latest[MPI_LATEST_CALLS];
};

/* Returns the call that the thread is in, or else its last call, or NULL if it has made none. */
static inline const struct record_mpi_op *mpi_latest_call(const struct record_mpi_thread *thread)
{
	return thread->calls ? &thread->latest[(thread->calls - 1) % MPI_LATEST_CALLS] : NULL;
}

/* Returns the call that came age calls before the latest, or NULL if it is no longer kept. */
static inline const struct record_mpi_op *mpi_earlier_call(const struct record_mpi_thread *thread,
							   uint64_t age)
{
	return age < min_u64(thread->calls, MPI_LATEST_CALLS) ?
		       &thread->latest[(thread->calls - 1 - age) % MPI_LATEST_CALLS] :
		       NULL;
}

#define MPI_POINTS_PER_BLOCK 170
#define MPI_SERIES_BLOCKS 12
#define MPI_LEVEL_MAX 24
#define POINT_IS_INSIDE (1U << 31)

/*
 * A point holds a thread's exact totals at one instant per slot, which is the same on all ranks.
 * The thread writes points as it leaves a call, so they stop at its last call. When the blocks are
 * full, every other point is dropped.
 */
struct record_mpi_series {
	struct block block;
	uint32_t thread;
	uint32_t index; /* This numbers the thread's blocks. */
	struct record_mpi_point {
		uint64_t ns; /* This is the time in MPI up to the instant. */
		/* This counts the finished calls that were not empty, modulo 2^32. */
		uint32_t calls;
		/* This is the next call's site, or the current one's if POINT_IS_INSIDE is set. */
		uint32_t site;
		int32_t peer; /* A call in progress waited for this rank, or for RANK_NONE. */
		/* The peer is a receive's source, not a send's destination. */
		uint8_t peer_is_source;
		/* repeats and gap_us are set for a call in progress, from the thread's latest[]. */
		/* This many of the earlier calls came from the same site and were not empty. */
		uint8_t repeats;
		uint8_t gap_us; /* This is the mean time between the calls, up to UINT8_MAX. */
		uint8_t reserved;
	} points[MPI_POINTS_PER_BLOCK];
};

/*
 * Returns the instant of a slot's point, in nanoseconds since 1970. It is at a pseudo-random place
 * in the slot's first tick, so that no loop of a program can stay in phase with the points.
 */
static inline uint64_t mpi_slot_instant(uint64_t slot, uint32_t level)
{
	return (slot << level) * FISCOPE_TICK_NS +
	       hash_u64(hash_u64(~(slot << level))) % FISCOPE_TICK_NS;
}

enum mpi_request_state {
	REQUEST_UNUSED,
	/* The request is persistent, and was not started since it last completed. */
	REQUEST_INACTIVE,
	REQUEST_ACTIVE, /* No wait or test has completed it, though its transfer may be over. */
	REQUEST_CANCELLING,
	REQUEST_STATE_COUNT,
};

/* The block is reused once the request has been freed. */
struct record_mpi_request {
	struct block block;
	uint32_t state;
	uint32_t waiter; /* This thread last passed the request to a wait or test. */
	/*
	 * That wait or test began at this time. The waiter is waiting for the request now if its
	 * call in progress began at this time, or if this time is not before its polling_since.
	 */
	uint64_t awaited;
	uint64_t starts; /* This counts the starts of a persistent request. */
	uint32_t start_site;
	uint32_t reserved[7];
	/* This call made the request. MPI_Start renews began and number. */
	struct record_mpi_op op;
};

enum mpi_comm_kind { COMM_INTRA, COMM_INTER, COMM_WINDOW, COMM_FILE, COMM_KIND_COUNT };
enum mpi_lock { LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE };

enum mpi_comm_flag {
	COMM_FREED = 1 << 0,
	COMM_UNBALANCED =
		1 << 1, /* A receive was not seen to end, so a channel may be one short. */
	COMM_UNSIZED = 1 << 2, /* A collective's size could not be read, so digests may differ. */
	COMM_LOCKED_ALL = 1 << 3, /* MPI_Win_lock_all has locked the window. */
	COMM_ACCESSING = 1 << 4, /* The window is between MPI_Win_start and MPI_Win_complete. */
	COMM_EXPOSED = 1 << 5, /* The window is between MPI_Win_post and MPI_Win_wait. */
};

/* The ranks of a collective must agree on these arguments; see record_mpi_op. */
struct mpi_signature {
	uint64_t bytes; /* This is SIZE_UNKNOWN if the ranks may differ. */
	int32_t root;
	uint16_t call;
	uint16_t reduction;
};

#define MPI_LATEST_COLLECTIVES 16
#define COUNTS_ARE_KNOWN 1U
#define WORLD_COMM_KEY 1

/*
 * This describes a communicator, window or file. Its members are the processes that have a block
 * with its key. Once many are freed, the block of the one freed longest ago is reused with a new
 * id.
 */
struct record_mpi_comm {
	struct block block;
	uint32_t id;
	uint32_t kind;
	/* All members have the same unique key. It is 0 if the creation was not seen. */
	uint64_t key;
	uint32_t flags;
	uint32_t site; /* This site created the communicator. */
	int32_t rank; /* This is the process's rank in the communicator. */
	int32_t size; /* This is the size of the local group. */
	int32_t remote_size; /* This is 0 except in an intercommunicator. */
	/* The local group's first member tells the sides of an intercommunicator apart. */
	int32_t leader;
	/* This many collectives have begun. Number n is latest[n % MPI_LATEST_COLLECTIVES]. */
	uint64_t collectives;
	/* This site last called MPI_Win_lock_all, MPI_Win_start or MPI_Win_post. */
	uint32_t epoch_site;
	char name[76]; /* The name may be empty. */
	struct record_mpi_collective {
		struct mpi_signature signature;
		/* This hashes the signatures of all collectives up to this one, in order. */
		uint64_t digest;
		uint64_t began;
		uint64_t ended; /* This is 0 until the call returns or its request completes. */
		uint32_t site;
		/*
		 * For a collective with arrays of counts, this adds up the bytes sent to each rank,
		 * less those expected from it, each times a hash of the pair. So the members' sums
		 * add up to 0 if their counts agree. The lowest bit is COUNTS_ARE_KNOWN.
		 */
		uint32_t counts_sum;
	} latest[MPI_LATEST_COLLECTIVES];
};

#define MPI_SIGNATURES_PER_COMM 64

/*
 * This counts a communicator's collectives of one signature. If two ranks disagreed once,
 * however long ago, the difference of their number_sum is the number of that collective. Beyond
 * MPI_SIGNATURES_PER_COMM, new signatures are counted by call alone, with RANK_UNKNOWN as their root.
 */
struct record_mpi_signature_count {
	struct block block;
	uint32_t comm; /* This is 0 if the block is unused. */
	uint32_t first_site;
	struct mpi_signature signature;
	uint64_t count;
	uint64_t first_number;
	uint64_t number_sum;
	uint32_t last_site;
	uint32_t reserved;
};

/*
 * A channel holds the traffic with one peer and one tag on one communicator, or with one target of
 * a window. A peer's first few tags each get a channel, and the rest share TAG_OTHERS, so the two
 * sides may split them differently. When a communicator's block is reused, its channels are added
 * to ones with comm 0.
 */
struct record_mpi_channel {
	struct block block;
	uint32_t comm;
	int32_t peer; /* The peer is RANK_NONE if the block is unused. It may be RANK_UNKNOWN. */
	int32_t peer_in_comm;
	int32_t tag;
	uint64_t sent; /* A send, put or accumulate counts from the moment that it begins. */
	uint64_t sent_bytes; /* Its bytes count once the call has returned. */
	/* A receive counts when it is seen to complete, and a get when it returns. */
	uint64_t received;
	uint64_t received_bytes;
	uint64_t sent_tag_sum; /* With one message unreceived, the sides' sums differ by its tag. */
	uint64_t received_tag_sum;
	uint64_t last_send_time;
	uint64_t last_send_bytes;
	uint32_t last_send_site;
	int32_t last_send_tag;
	uint32_t last_receive_site; /* This site posted the last receive. */
	/* This enum mpi_lock is set from the return of MPI_Win_lock to that of its unlock. */
	uint32_t lock;
	uint32_t lock_site;
	uint32_t posts; /* This counts how often the peer was in the group of MPI_Win_post. */
	uint32_t starts; /* This counts how often the peer was in the group of MPI_Win_start. */
	/* These sites posted the last receives from any source, and for any tag, that counted here. */
	uint32_t any_source_site;
	uint32_t any_tag_site;
	uint32_t reserved;
};

/* This holds the first call from a site that returned an error. */
struct record_mpi_error {
	struct block block;
	uint64_t is_truncation;
	struct record_mpi_op op;
	char text[176]; /* This is MPI's text for the error's class. */
};

#endif
