/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_MPI_H
#define SRC_RECORD_MPI_H

/*
 * The blocks of the MPI layer. Ids count from 1 within a process, and 0 stands for none. A rank is
 * one in MPI_COMM_WORLD unless its comment says otherwise. Only a thread's outermost call counts.
 */

#include "src/base/map.h"
#include "src/record/format.h"
#include "src/record/mpi_calls.h"

/* These stand in the place of a rank or a tag. */
#define RANK_NONE (-1) /* The call has no such argument, or it is MPI_PROC_NULL. */
#define RANK_ANY (-2)
#define RANK_UNKNOWN (-3) /* The rank is invalid, or is not in this MPI_COMM_WORLD. */
#define TAG_ANY (-2)
#define TAG_OTHERS (-3) /* In a channel: all the tags that have no channel of their own. */
#define TAG_ONE_SIDED (-4)

#define SIZE_UNKNOWN UINT64_MAX

enum mpi_attachment {
	MPI_ATTACHED,
	MPI_TURNED_OFF, /* by FI_PERF_MPI=0 */
	MPI_IS_STATIC, /* A static MPI that exports no symbol leaves no block at all. */
	MPI_IS_UNKNOWN,
	MPI_IS_PROTECTED, /* The kernel refused to make its symbol table writable. */
	MPI_ATTACHMENT_COUNT,
};

enum mpi_layer_flag {
	/* MPI_Init loaded the layer, so init_began is that moment and init_ended the next call's. */
	LAYER_LOADED_IN_INIT = 1 << 0,
	LAYER_LOADED_LATE = 1 << 1, /* MPI was already running, so earlier calls are missing. */
	LAYER_SPAWNED = 1 << 2, /* Its MPI_COMM_WORLD is not that of the job's first processes. */
	LAYER_THREAD_MULTIPLE = 1 << 3,
	LAYER_INCOMPLETE = 1 << 4, /* Memory ran out, so requests or messages are missing. */
};

/* There is one in a process that has an MPI library. */
struct record_mpi_layer {
	struct block block;
	uint32_t
		attachment; /* enum mpi_attachment; no other MPI block exists unless it is attached */
	uint32_t flags;
	int32_t rank; /* -1 until MPI_Init has ended, like the next, and under MPI Sessions alone */
	int32_t size;
	uint64_t init_began; /* These four are 0 until they happen. */
	uint64_t init_ended;
	uint64_t finalize_began;
	uint64_t finalize_ended;
	/* Between init_ended and finalize_began, the time in which any thread was in a call: */
	uint64_t inside_ns;
	uint64_t inside_since; /* If it is not 0, add the time since then. */
	char library[120]; /* "Open MPI v4.1.4", "MPICH 5.0.0" */
	char transport[64]; /* what the MPI says that it uses: "pml ob1", "ch4:ucx", or "" */
};

#define MPI_SITE_DEPTH 32

enum mpi_site_flag {
	/* There was no time or room for the callers, so its one frame stands for all of its paths. */
	SITE_LACKS_CALLERS = 1 << 0,
};

/*
 * One thread's calls of one MPI function along one call path. The innermost frames may be those of
 * a language binding or of another PMPI tool. The thread's totals include calls that found no site.
 */
struct record_mpi_site {
	struct block block;
	uint64_t count; /* It includes a call in progress; what follows does not. */
	uint64_t ns;
	uint64_t longest_ns;
	/* These are the totals of the intervals that end here, as computing.h defines them. */
	uint64_t interval_outside_ns;
	uint64_t interval_inside_ns;
	uint64_t next_sampled_visit;
	uint64_t
		completed_bytes; /* The requests that a wait or test completed moved so many bytes. */
	/*
	 * A collective sends its send buffer, and MPI_Bcast its buffer on every rank. Only the ranks
	 * of a scatter that send nothing count what they receive. A persistent request's bytes go to
	 * the site that starts it, and a non-blocking receive's to the site that posted it.
	 */
	uint64_t sent_bytes;
	uint64_t received_bytes;
	uint64_t empty; /* tests and probes that found nothing */
	struct record_mpi_usage {
		uint64_t transfers, bytes, refusals, registrations;
	} fabric; /* what libfabric was asked to do during these calls */
	uint64_t errors;
	uint64_t first_call; /* when it began */
	uint32_t id;
	uint32_t thread;
	uint16_t call; /* enum mpi_call */
	uint16_t flags;
	uint32_t depth;
	uint64_t frames[]; /* innermost first, as in a record_stack */
};

enum mpi_op_flag {
	OP_EMPTY = 1 << 0, /* a test or probe that found nothing */
	OP_FAILED = 1 << 1, /* It returned an error, or an exception or a jump left it. */
};

/* A call and its arguments. Those that it lacks are 0, or RANK_NONE. */
struct record_mpi_op {
	uint64_t began;
	uint64_t ended; /* 0 while the call is in progress */
	/* It is what is sent, else the receive's capacity, or the size that a collective's ranks share. */
	uint64_t bytes; /* may be SIZE_UNKNOWN */
	/*
	 * A collective's is its number on the communicator, from 1. A send's is its channel's count of
	 * sends, this one included. A wait's or test's is how many of its requests are active.
	 */
	uint64_t number;
	uint32_t site;
	uint32_t comm; /* a record_mpi_comm's id */
	union {
		int32_t destination; /* or a window's target */
		int32_t root; /* as a rank in the communicator; RANK_NONE in an intercommunicator */
	};
	union {
		int32_t send_tag;
		uint32_t reduction; /* enum mpi_reduction */
		uint32_t lock; /* enum mpi_lock */
		int32_t error_code; /* MPI_Abort's */
	};
	int32_t source; /* A wildcard is replaced once the call has matched, like the next. */
	int32_t receive_tag;
	uint16_t call; /* enum mpi_call */
	uint16_t flags;
	uint32_t
		untracked; /* of a wait or test: requests that it was given and that have no block */
};

#define MPI_LATEST_CALLS 32

/* A thread that has called MPI, and those that took its place after it ended. */
struct record_mpi_thread {
	struct block block;
	uint32_t id;
	int32_t tid; /* 0 once it has ended */
	uint64_t calls; /* Call n, from 0, is latest[n % MPI_LATEST_CALLS]. */
	uint64_t ns; /* in calls that have ended, but for MPI_Init and MPI_Finalize */
	/* Its present run of empty tests and probes, which any other call ends: */
	uint64_t polls;
	uint64_t polling_since; /* 0 if there is none */
	uint64_t polling_ns; /* inside those calls */
	uint32_t function_sampling; /* enum function_sampling */
	uint32_t level; /* of its series, like the next two */
	uint64_t first_slot;
	uint64_t points;
	uint64_t
		wall_offset; /* of its series; it follows the wall clock, but for that clock's steps */
	uint64_t first_call; /* when it began */
	uint32_t computing_samples; /* These two describe its record_mpi_computing blocks. */
	uint32_t computing_level;
	uint64_t reserved[3];
	struct record_mpi_op latest[MPI_LATEST_CALLS];
};

/* The call that the thread is in, or else the last that it made; NULL if it has made none. */
static inline const struct record_mpi_op *mpi_latest_call(const struct record_mpi_thread *thread)
{
	return thread->calls ? &thread->latest[(thread->calls - 1) % MPI_LATEST_CALLS] : NULL;
}

/* Returns the call that came so many calls before the latest, or NULL if it is no longer kept. */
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
 * A thread's exact totals at an instant of each slot, which all ranks share. It writes them as it leaves a
 * call, so they stop at its last one. When the blocks are full, every other point is dropped.
 */
struct record_mpi_series {
	struct block block;
	uint32_t thread;
	uint32_t index; /* among that thread's blocks */
	struct record_mpi_point {
		uint64_t ns; /* in MPI up to the instant */
		uint32_t calls; /* that had ended and were not empty, modulo 2^32 */
		uint32_t
			site; /* of the next call, or with POINT_IS_INSIDE of the one in progress */
		int32_t peer; /* that a call in progress waited for, or RANK_NONE */
		uint8_t peer_is_source; /* of a receive, and not the destination of a send */
		/* These describe a call in progress and the latest calls before it, up to UINT8_MAX. */
		uint8_t repeats; /* So many of the earlier calls came from its site and were not empty. */
		uint8_t gap_us; /* This is the mean time between the calls. */
		uint8_t reserved;
	} points[MPI_POINTS_PER_BLOCK];
};

/*
 * The instant of a slot's point, in nanoseconds since 1970. It lies at a hashed place in the slot's
 * first tick, so that no step of a program can stay in phase with the points.
 */
static inline uint64_t mpi_slot_instant(uint64_t slot, uint32_t level)
{
	return (slot << level) * FISCOPE_TICK_NS +
	       hash_u64(hash_u64(~(slot << level))) % FISCOPE_TICK_NS;
}

enum mpi_request_state {
	REQUEST_UNUSED,
	REQUEST_INACTIVE, /* persistent, and not started since it last completed */
	REQUEST_ACTIVE, /* No wait or test has completed it, though its transfer may be over. */
	REQUEST_CANCELLING,
	REQUEST_STATE_COUNT,
};

/* The block is used again once the request has been freed. */
struct record_mpi_request {
	struct block block;
	uint32_t state;
	uint32_t waiter; /* the thread that last gave it to a wait or test */
	/*
	 * This is when that call began. The thread waits for the request now if this equals the began
	 * of its call in progress, or is not before its polling_since.
	 */
	uint64_t awaited;
	uint64_t starts; /* of a persistent one */
	uint32_t start_site;
	uint32_t reserved[7];
	struct record_mpi_op
		op; /* the call that made it; MPI_Start renews began and a send's number */
};

enum mpi_comm_kind { COMM_INTRA, COMM_INTER, COMM_WINDOW, COMM_FILE, COMM_KIND_COUNT };
enum mpi_lock { LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE };

enum mpi_comm_flag {
	COMM_FREED = 1 << 0,
	COMM_UNBALANCED =
		1 << 1, /* A receive was not seen to end, so a channel may be one short. */
	COMM_UNSIZED = 1 << 2, /* A collective's size could not be read, so digests may differ. */
	COMM_LOCKED_ALL = 1 << 3, /* by MPI_Win_lock_all */
	COMM_ACCESSING = 1 << 4, /* between MPI_Win_start and MPI_Win_complete */
	COMM_EXPOSED = 1 << 5, /* between MPI_Win_post and MPI_Win_wait */
};

/* What the ranks of a collective must agree on; see record_mpi_op. */
struct mpi_signature {
	uint64_t bytes; /* SIZE_UNKNOWN where the ranks may differ */
	int32_t root;
	uint16_t call;
	uint16_t reduction;
};

#define MPI_LATEST_COLLECTIVES 16
#define WORLD_COMM_KEY 1

/*
 * A communicator, window or file. Its members are the processes that have a block with its key. Once
 * there are many, the block of the one that was freed longest ago is used again, with a new id.
 */
struct record_mpi_comm {
	struct block block;
	uint32_t id;
	uint32_t kind;
	uint64_t key; /* the same on all members, and on no other; 0 if its creation was not seen */
	uint32_t flags;
	uint32_t site; /* that created it */
	int32_t rank; /* in it */
	int32_t size; /* of the local group */
	int32_t remote_size; /* 0 but in an intercommunicator */
	int32_t leader; /* the local group's first member, which tells the sides of one apart */
	uint64_t collectives; /* begun; number n is latest[n % MPI_LATEST_COLLECTIVES] */
	uint32_t
		epoch_site; /* of a window's latest MPI_Win_lock_all, MPI_Win_start or MPI_Win_post */
	char name[76]; /* "" if it has none */
	struct record_mpi_collective {
		struct mpi_signature signature;
		uint64_t digest; /* of the signatures of this one and all before it, in order */
		uint64_t began;
		uint64_t ended; /* 0 until the call returns or its request completes */
		uint32_t site;
		uint32_t reserved;
	} latest[MPI_LATEST_COLLECTIVES];
};

#define MPI_TALLIES_PER_COMM 64

/*
 * A communicator's collectives of one signature. Where ranks disagreed once, however long ago, the
 * difference of two ranks' number_sum is the number of that collective. Past MPI_TALLIES_PER_COMM,
 * new signatures are tallied by call alone, with RANK_UNKNOWN as their root.
 */
struct record_mpi_tally {
	struct block block;
	uint32_t comm; /* 0 if the block is unused */
	uint32_t first_site;
	struct mpi_signature signature;
	uint64_t count;
	uint64_t first_number;
	uint64_t number_sum;
	uint32_t last_site;
	uint32_t reserved;
};

/*
 * The traffic with one peer and one tag on one communicator, or with one target of a window. A pair's
 * first few tags each get a channel, and the rest share TAG_OTHERS; the two sides may choose different
 * ones. When a communicator's block is used again, its channels are added to ones with comm 0.
 */
struct record_mpi_channel {
	struct block block;
	uint32_t comm;
	int32_t peer; /* RANK_NONE if the block is unused; may be RANK_UNKNOWN */
	int32_t peer_in_comm;
	int32_t tag;
	uint64_t sent; /* It counts a send, put or accumulate from the moment that it begins. */
	uint64_t sent_bytes; /* They count once the call has returned. */
	uint64_t
		received; /* It counts a receive when it is seen to complete, and a get when it returns. */
	uint64_t received_bytes;
	uint64_t sent_tag_sum; /* With one message unreceived, the sides' sums differ by its tag. */
	uint64_t received_tag_sum;
	uint64_t last_send_time;
	uint64_t last_send_bytes;
	uint32_t last_send_site;
	int32_t last_send_tag;
	uint32_t last_receive_site; /* that posted it */
	uint32_t lock; /* enum mpi_lock: from when MPI_Win_lock returns until MPI_Win_unlock does */
	uint32_t lock_site;
	uint32_t posts; /* how often the peer was in the group of MPI_Win_post */
	uint32_t starts; /* how often it was in that of MPI_Win_start */
	uint32_t reserved[3];
};

/* The first call from a site that returned an error. */
struct record_mpi_error {
	struct block block;
	uint64_t is_truncation;
	struct record_mpi_op op;
	char text[176]; /* MPI's own, for the error's class */
};

#endif
