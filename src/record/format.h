/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_FORMAT_H
#define SRC_RECORD_FORMAT_H

/*
 * A record is a header followed by blocks, which are only ever appended; see fiscope-record(5).
 * Numbers are updated one aligned word at a time. Text and keys never change, with one exception:
 * the blocks of a removed peer become BLOCK_NONE, and are later reused for another peer with their
 * old type. Times are nanoseconds on the writer's own clock. A tick is fiscope's periodic timer,
 * about every FISCOPE_TICK_NS. An "inner" object or call is one that a stacked provider, such as
 * ofi_rxm, makes on the provider below it. A pending table lists posted transfers; see transfers.h.
 */

#include <fiscope/hook.h>

#include "src/base/histogram.h"
#include "src/record/transfers.h"

#define RECORD_MAGIC "FISCOPE"
#define RECORD_SUFFIX ".fsr"
#define RECORD_HEADER_SIZE 4096
#define RECORD_ALIGNMENT 64

enum record_flag {
	RECORD_EXITED = 1 << 0,
	RECORD_FULL = 1 << 1, /* Some data was dropped for lack of space. */
	RECORD_PUBLISHED = 1 << 2, /* The record is at local_path, and is copied from there. */
	RECORD_FORKED = 1 << 3,
	RECORD_EXECS = 1 << 4, /* The process is in exec(), or was replaced by it. */
	RECORD_IDLE = 1 << 8, /* No fabric is open, so the heartbeat has stopped. */
	RECORD_FROM_FORMAT1 = 1 << 9, /* The counts have no tag_sum and no domain. */
};

#define RECORD_STATUS_KNOWN 0x100U

enum record_mpi { RECORD_MPI_UNKNOWN, RECORD_OPEN_MPI, RECORD_MPICH };

/* 'fiscope run --via-libfabric' sets this variable. */
#define VIA_LIBFABRIC_VARIABLE "FISCOPE_VIA_LIBFABRIC"

enum mpi_trait {
	MPI_VIA_LIBFABRIC = 1 << 0,
	MPI_WINDOWS_MAY_BYPASS = 1 << 1, /* The program may use RMA that bypasses libfabric. */
	MPI_COLLECTIVES_MAY_BYPASS = 1 << 2, /* Collectives may bypass it within a node. */
	MPI_SPREADS_OVER_NICS = 1 << 3, /* MPICH's multi-NIC striping or hashing is on. */
};

struct record_layer {
	uint64_t opened[FISCOPE_CLASS_LIMIT];
	uint64_t closed[FISCOPE_CLASS_LIMIT];
	uint64_t registered_bytes; /* This many bytes are registered now. */
	uint64_t registered_peak;
	uint64_t unmatched; /* These completions matched no tracked transfer. */
	uint64_t remote; /* These completions reported peers' RMA. */
};

struct record_header {
	char magic[8];
	uint32_t version;
	uint32_t libfabric_version;
	uint64_t used; /* The header and the complete blocks take this many bytes. */
	uint64_t flags;
	int32_t rank; /* The rank, size and local rank are -1 if unknown. */
	int32_t size;
	int32_t local_rank;
	int32_t pid;
	uint64_t started;
	uint64_t heartbeat; /* This is the time of the latest tick, or of the exit. */
	uint64_t wall_offset; /* Adding this to a time gives nanoseconds since 1970. */
	uint32_t sample; /* This is FI_PERF_SAMPLE, with 0 for auto. */
	uint32_t publish_interval_s;
	uint64_t last_poll; /* The time is 0 until the first poll. */
	uint64_t waiting; /* This many threads are in a blocking read or wait. */
	uint64_t gap_count;
	uint64_t gap_total;
	uint64_t rules_omitted;
	struct record_layer layers[2]; /* Index 0 is the application's, 1 a stacked provider's. */
	char host[72];
	char job[96];
	char clock[24];
	char pmu[16]; /* The name is empty unless FI_PERF_CNTR is in effect. */
	char hooks[64];
	char command[512];
	char local_path[512];
	char shared_path[1024]; /* Only release 1 set this path. */
	uint64_t starved; /* The main thread has waited this long for a CPU since its first poll. */
	uint64_t mpi; /* This is an enum record_mpi. */
	uint32_t exit_status; /* This is RECORD_STATUS_KNOWN | the status, or 0 if unknown. */
	/* This signal killed the process, or its handler called exit(). It is 0 if unknown. */
	uint32_t end_signal;
	uint64_t mpi_traits; /* This is a mask of enum mpi_trait. */
	char program[64]; /* The name has no directory. */
	/* No BLOCK_NAME or BLOCK_MPI_LAYER lies beyond this offset. It is 0 in older records. */
	uint64_t names_end;
};

enum block_type {
	BLOCK_NONE,
	BLOCK_COUNTS,
	BLOCK_OCTAVE,
	BLOCK_TRANSFERS,
	BLOCK_PEER,
	BLOCK_NAME,
	BLOCK_DOMAIN,
	BLOCK_ERROR,
	BLOCK_STALL,
	BLOCK_GAP,
	BLOCK_BUFFERS,
	BLOCK_PROGRESS,
	BLOCK_PORT,
	BLOCK_PORT_COUNTER,
	BLOCK_RULE,
	BLOCK_NOTE,
	BLOCK_COUNTER,
	BLOCK_MODULE, /* samples.h defines this block and the next three. */
	BLOCK_STACK,
	BLOCK_THREAD,
	BLOCK_SAMPLES,
	BLOCK_ACTIVITY,
	BLOCK_SENT,
	BLOCK_GROWTH,
	BLOCK_PROBE,
	BLOCK_CNTR,
	BLOCK_CONNECTS,
	BLOCK_FAILURE,
	BLOCK_RAIL,
	BLOCK_MEMORY,
	BLOCK_MPI_LAYER, /* mpi.h defines the BLOCK_MPI_ blocks. */
	BLOCK_MPI_SITE,
	BLOCK_MPI_THREAD,
	BLOCK_MPI_SERIES,
	BLOCK_MPI_REQUEST,
	BLOCK_MPI_COMM,
	BLOCK_MPI_SIGNATURE_COUNT,
	BLOCK_MPI_CHANNEL,
	BLOCK_MPI_ERROR,
	BLOCK_LOCAL_WORK,
	BLOCK_SETTING, /* setup.h defines this block and the next five. */
	BLOCK_LIMITS,
	BLOCK_PEAKS,
	BLOCK_UNUSED_NIC,
	BLOCK_STARTUP,
	BLOCK_WARNINGS,
	BLOCK_MARKS, /* progress.h defines this block and the next two. */
	BLOCK_MESSAGE_SAMPLES,
	BLOCK_PAUSES,
	BLOCK_MPI_VISITS, /* computing.h defines this block and the next two. */
	BLOCK_MPI_COMPUTING,
	BLOCK_BINDING,
	BLOCK_TYPE_COUNT,
};

struct block {
	uint32_t type;
	uint32_t size; /* The size includes this header, and is a multiple of RECORD_ALIGNMENT. */
};

enum category_flag {
	CATEGORY_INNER = 1 << 0,
	CATEGORY_EMPTY = 1 << 1, /* The polls returned nothing. */
};

/* A category says what a block counts. Blocks may share a category, and readers add them up. */
struct category {
	uint8_t code;
	uint8_t cause;
	uint8_t size_class;
	uint8_t flags;
	uint32_t peer; /* This is a record_peer's id, or 0 for no peer or any peer. */
};

static inline bool is_own_transmit(struct category category)
{
	return fiscope_op_is_transfer(category.code) && !(category.flags & CATEGORY_INNER) &&
	       !(fiscope_op_traits(category.code) & FISCOPE_RECV);
}

/* This id represents all the removed peers whose blocks have been reused. */
#define PEER_REMOVED UINT32_MAX

struct record_counts {
	struct block block;
	struct category category;
	struct record_totals totals;
	uint64_t eagain;
	uint64_t errors;
	uint64_t untracked; /* These transfers were posted while the pending table was full. */
	uint64_t ambiguous; /* These completed while another pending transfer had their context. */
	uint64_t abandoned; /* These were still pending when their endpoint closed. */
	uint64_t latency_weight; /* The weight and the sum cover the timed completions. */
	uint64_t latency_sum;
	uint8_t lengths_unknown; /* This is nonzero if the CQ's format reports no lengths. */
	uint8_t latency_samples; /* The count saturates at UINT8_MAX. */
	uint16_t latency_least; /* The minimum latency is kept as a histogram bucket. */
	/* This is the highest minimum of any finished stretch (see STRETCH_ROUNDS), or 0. */
	uint16_t slowest_stretch;
	/* This is the current stretch's minimum * STRETCH_ROUNDS + its number of rounds. */
	uint16_t stretch;
	uint64_t pmu_weight;
	uint64_t pmu_sum;
	/* This numbers a transfer's record_domain from 1, and is 0 for other calls. */
	uint32_t domain;
	uint32_t reserved[13];
};

/*
 * A round ends when no transfer is outstanding, and a stretch is this many rounds. One delay
 * affects a single round, so it cannot raise the minimum latency of a stretch.
 */
#define STRETCH_ROUNDS 16

static inline void counts_extend_stretch(struct record_counts *counts, uint16_t bucket)
{
	unsigned int stretch = LOAD(counts->stretch), rounds = stretch % STRETCH_ROUNDS;
	uint16_t least = stretch ? (uint16_t)min_u64(stretch / STRETCH_ROUNDS, bucket) : bucket;

	rounds +=
		LOAD(counts->totals.count) <= LOAD(counts->totals.completed) + LOAD(counts->errors);
	if (rounds == STRETCH_ROUNDS && least > LOAD(counts->slowest_stretch))
		STORE(counts->slowest_stretch, least);
	STORE(counts->stretch,
	      rounds < STRETCH_ROUNDS ? (uint16_t)(least * STRETCH_ROUNDS + rounds) : 0);
}

/* Minimum latencies are kept too, since a slow link raises them and a busy machine does not. */
static inline void counts_add_latency(struct record_counts *counts, uint64_t ns, uint16_t bucket,
				      uint32_t weight)
{
	uint8_t samples = LOAD(counts->latency_samples);

	OWNER_ADD(counts->latency_weight, weight);
	OWNER_ADD(counts->latency_sum, ns * weight);
	if (!samples || bucket < LOAD(counts->latency_least))
		STORE(counts->latency_least, bucket);
	if (samples < UINT8_MAX)
		STORE(counts->latency_samples, (uint8_t)(samples + 1));
	counts_extend_stretch(counts, bucket);
}

enum metric { METRIC_CALL, METRIC_COMPLETION, METRIC_COUNT };

/*
 * This block is one power of two of a latency histogram. Its category has no peer, and the size
 * class of a receive's completion is that of the length that arrived.
 */
struct record_octave {
	struct block block;
	struct category category;
	uint32_t metric;
	uint32_t index;
	struct octave octave;
};

/* This block holds some of the entries of a pending table. */
struct record_transfers {
	struct block block;
	uint64_t reserved[7];
	struct record_transfer entries[];
};

/* This block holds a peer's address, or one of the process's own (BLOCK_NAME, with id 0). */
struct record_peer {
	struct block block;
	uint32_t id;
	uint32_t addr_format;
	uint64_t fi_addr;
	uint32_t len;
	uint32_t inner; /* This is nonzero if a stacked provider owns the BLOCK_NAME. */
	uint8_t address[];
};

struct record_domain {
	struct block block;
	uint32_t inner;
	/* This is nonzero after a transfer. MPIs open other domains only to probe. */
	uint32_t carried;
	char provider[64];
	char name[112];
};

struct record_error {
	struct block block;
	struct category category; /* Its code is 0 for a completion that matched no transfer. */
	int32_t error;
	int32_t provider_error; /* This and the message are those of the first error. */
	uint64_t in_completion; /* This is 0 if the call itself failed. */
	uint64_t count;
	uint64_t last;
	char message[144];
};

/* A stall is a run of -FI_EAGAIN results in one category, with no accepted call between them. */
struct record_stall {
	struct block block;
	struct category category;
	uint64_t longest_count;
	uint64_t longest_ns;
	uint64_t count; /* count, first and last describe the latest stall. */
	uint64_t first;
	uint64_t last;
	uint64_t accepted; /* The category had this many accepted calls during that stall. */
};

/* A gap is a period in which no thread polled or waited. */
struct record_gap {
	struct block block;
	uint64_t start;
	uint64_t len;
	uint64_t reserved[5];
};

/* This block lists the most often registered buffers. Its counts are lower bounds. */
struct record_buffers {
	struct block block;
	uint64_t inner;
	struct record_buffer {
		uint64_t count;
		uint64_t address;
		uint64_t len;
		uint64_t weighted_ns;
		uint64_t score;
	} buffers[64];
};

/* This block is a snapshot of the application's totals. */
struct record_progress {
	struct block block;
	uint64_t time;
	uint64_t transmits;
	uint64_t transmitted_bytes;
	uint64_t receives; /* Only completed receives count. */
	uint64_t received_bytes;
};

/* A rail is a domain in which the application has opened an endpoint. */
struct record_rail {
	struct block block;
	uint64_t endpoints; /* This many endpoints are open now. */
	/*
	 * The process's total of bytes sent is added to sent_at_opening whenever endpoints rises
	 * from 0, and to sent_at_closing whenever it returns to 0.
	 */
	uint64_t sent_at_opening;
	uint64_t sent_at_closing;
	uint64_t remote_writes; /* This many writes by peers gave a completion here. */
	char provider[64]; /* The provider and domain match a record_domain's names. */
	char domain[112];
	uint64_t reserved[5];
};

/* This block counts the application's registrations of host memory, or of one device's. */
struct record_memory {
	struct block block;
	uint32_t iface; /* This is an enum fi_hmem_iface. */
	int32_t device;
	uint64_t registrations;
	uint64_t bytes;
	uint64_t reserved[4];
};

/* This block describes an RDMA port that one of the process's domains uses. */
struct record_port {
	struct block block;
	char device[64];
	uint32_t port;
	int32_t numa_node; /* The node is -1 if unknown. */
	/* This is the mask of NUMA nodes that the process may run on, or 0 if unknown. */
	uint64_t process_nodes;
	/* The host has this many active ports of this link layer that are at least as fast. */
	uint32_t node_ports;
	uint32_t has_counters; /* Only one process on the host reads the counters at a time. */
	char netdev[16];
	uint32_t reserved[4];
};

/* A port counter includes the traffic of every process on the host. */
struct record_port_counter {
	struct block block;
	char device[64];
	uint64_t port;
	uint64_t first;
	uint64_t last;
	char name[96]; /* An example is "hw_counters/rcvd_rnr_err". */
};

/* This block records that a flow rule was installed, changed or refused. */
struct record_rule {
	struct block block;
	uint64_t outcome; /* This is an enum fiscope_rule_outcome. Removal overwrites it. */
	uint64_t elapsed_ns;
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
	uint32_t alters;
	char backend[12];
	char strings[]; /* The rule's name and text follow, each ending in NUL. */
};

/* This block holds a hook's message (BLOCK_NOTE) or counter (BLOCK_COUNTER). */
struct record_note {
	struct block block;
	uint64_t value;
	char name[48];
	char text[];
};

#endif
