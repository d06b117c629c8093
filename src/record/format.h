/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_FORMAT_H
#define SRC_RECORD_FORMAT_H

/*
 * A record is a header and then blocks, which are only ever appended; see fiscope-record(5).
 * Numbers change one whole word at a time. Text and keys never change, but that the blocks of a
 * departed peer become BLOCK_NONE, and then blocks of their old type about another.
 * Times are nanoseconds on the writer's own clock.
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
	RECORD_FULL = 1 << 1, /* some of what happened found no room */
	RECORD_PUBLISHED = 1 << 2, /* lives at local_path, and is copied to the job directory */
	RECORD_FORKED = 1 << 3,
	RECORD_EXECS = 1 << 4, /* it is in a call of exec, or has been replaced by one */
	RECORD_IDLE = 1 << 8, /* it has no fabric open, and so no heartbeat */
	RECORD_FROM_FORMAT1 = 1 << 9, /* its blocks of counts have no tag_sum and no domain */
};

#define RECORD_STATUS_KNOWN 0x100U

enum record_mpi { RECORD_MPI_UNKNOWN, RECORD_OPEN_MPI, RECORD_MPICH };

/* Set by 'fiscope run --via-libfabric'. */
#define VIA_LIBFABRIC_VARIABLE "FISCOPE_VIA_LIBFABRIC"

enum mpi_trait {
	MPI_VIA_LIBFABRIC = 1 << 0,
	MPI_WINDOWS_MAY_BYPASS = 1 << 1, /* libfabric, and the program can make some */
	MPI_COLLECTIVES_MAY_BYPASS = 1 << 2, /* within a node */
	MPI_SPREADS_OVER_NICS = 1 << 3, /* MPICH was told to */
};

struct record_layer {
	uint64_t opened[FISCOPE_CLASS_LIMIT];
	uint64_t closed[FISCOPE_CLASS_LIMIT];
	uint64_t registered_bytes; /* now */
	uint64_t registered_peak;
	uint64_t unmatched; /* completions of nothing that was tracked */
	uint64_t remote; /* completions of peers' RMA */
};

struct record_header {
	char magic[8];
	uint32_t version;
	uint32_t libfabric_version;
	uint64_t used; /* bytes of header and whole blocks */
	uint64_t flags;
	int32_t rank; /* -1 if unknown, like the next two */
	int32_t size;
	int32_t local_rank;
	int32_t pid;
	uint64_t started;
	uint64_t heartbeat; /* the latest tick, or the exit */
	uint64_t wall_offset; /* add to a time for nanoseconds since 1970 */
	uint32_t sample; /* 0 for auto */
	uint32_t publish_interval_s;
	uint64_t last_poll; /* 0 if there was none */
	uint64_t waiting; /* threads that are in a blocking read or wait */
	uint64_t gap_count;
	uint64_t gap_total;
	uint64_t rules_omitted;
	struct record_layer layers[2]; /* [inner] */
	char host[72];
	char job[96];
	char clock[24];
	char pmu[16]; /* "" if none is counted */
	char hooks[64];
	char command[512];
	char local_path[512];
	char shared_path[1024]; /* only release 1 set it */
	uint64_t starved; /* time since the first poll that the main thread waited for a CPU */
	uint64_t mpi; /* enum record_mpi */
	uint32_t exit_status; /* 0 if unknown, else RECORD_STATUS_KNOWN | the status */
	uint32_t
		end_signal; /* that killed it, or whose handler called exit(); 0 if none is known */
	uint64_t mpi_traits; /* enum mpi_trait */
	char program[64]; /* its name, with no directory */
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
	BLOCK_MODULE, /* these four are in samples.h */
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
	BLOCK_MPI_LAYER, /* these nine are in mpi.h */
	BLOCK_MPI_SITE,
	BLOCK_MPI_THREAD,
	BLOCK_MPI_SERIES,
	BLOCK_MPI_REQUEST,
	BLOCK_MPI_COMM,
	BLOCK_MPI_TALLY,
	BLOCK_MPI_CHANNEL,
	BLOCK_MPI_ERROR,
	BLOCK_LOCAL_WORK,
	BLOCK_SETTING, /* these six are in setup.h */
	BLOCK_LIMITS,
	BLOCK_PEAKS,
	BLOCK_UNUSED_NIC,
	BLOCK_STARTUP,
	BLOCK_WARNINGS,
	BLOCK_TYPE_COUNT,
};

struct block {
	uint32_t type;
	uint32_t size; /* with this header; a multiple of RECORD_ALIGNMENT */
};

enum category_flag {
	CATEGORY_INNER = 1 << 0,
	CATEGORY_EMPTY = 1 << 1, /* polls that found nothing */
};

/* What a block counts. Many blocks may have one category; readers add them up. */
struct category {
	uint8_t code;
	uint8_t cause;
	uint8_t size_class;
	uint8_t flags;
	uint32_t peer; /* a record_peer's id; 0 for none or any */
};

static inline bool is_own_transmit(struct category category)
{
	return fiscope_op_is_transfer(category.code) && !(category.flags & CATEGORY_INNER) &&
	       !(fiscope_op_traits(category.code) & FISCOPE_RECV);
}

/* Stands for all the peers that were removed and whose own blocks have been used again. */
#define PEER_DEPARTED UINT32_MAX

struct record_counts {
	struct block block;
	struct category category;
	struct record_totals tally;
	uint64_t eagain;
	uint64_t errors;
	uint64_t untracked; /* the pending table was full */
	uint64_t ambiguous; /* completed, but shared its context */
	uint64_t abandoned; /* pending when its endpoint closed */
	uint64_t latency_weight; /* of the timed completions */
	uint64_t latency_sum;
	uint8_t lengths_unknown; /* nonzero if the CQ's format reports no lengths */
	uint8_t latency_samples; /* stops at its limit */
	uint16_t latency_least; /* a histogram bucket, like the next */
	uint16_t slowest_stretch; /* the greatest least latency of a finished stretch, or 0 */
	uint16_t stretch; /* the current one: its least latency * STRETCH_ROUNDS + its rounds */
	uint64_t pmu_weight;
	uint64_t pmu_sum;
	uint32_t domain; /* of a transfer: which record_domain, counting from 1; else 0 */
	uint32_t reserved[13];
};

/* A round ends when nothing is outstanding, so that one hiccup cannot delay a whole stretch. */
#define STRETCH_ROUNDS 16

static inline void counts_extend_stretch(struct record_counts *counts, uint16_t bucket)
{
	unsigned int stretch = LOAD(counts->stretch), rounds = stretch % STRETCH_ROUNDS;
	uint16_t least = stretch ? (uint16_t)min_u64(stretch / STRETCH_ROUNDS, bucket) : bucket;

	rounds += LOAD(counts->tally.count) <= LOAD(counts->tally.completed) + LOAD(counts->errors);
	if (rounds == STRETCH_ROUNDS && least > LOAD(counts->slowest_stretch))
		STORE(counts->slowest_stretch, least);
	STORE(counts->stretch,
	      rounds < STRETCH_ROUNDS ? (uint16_t)(least * STRETCH_ROUNDS + rounds) : 0);
}

/* Least latencies tell a slow link from a busy machine. */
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

/* Its category has no peer. A receive's completion goes by the length that arrived. */
struct record_octave {
	struct block block;
	struct category category;
	uint32_t metric;
	uint32_t index;
	struct octave octave;
};

/* A part of a pending table. */
struct record_transfers {
	struct block block;
	uint64_t reserved[7];
	struct record_transfer entries[];
};

/* A peer, or one of the process's own addresses (BLOCK_NAME, with id 0). */
struct record_peer {
	struct block block;
	uint32_t id;
	uint32_t addr_format;
	uint64_t fi_addr;
	uint32_t len;
	uint32_t inner; /* of a name */
	uint8_t address[];
};

struct record_domain {
	struct block block;
	uint32_t inner;
	uint32_t carried; /* nonzero once a transfer was posted in it; MPIs open others as probes */
	char provider[64];
	char name[112];
};

struct record_error {
	struct block block;
	struct category category; /* code 0 for a completion that matched nothing */
	int32_t error;
	int32_t provider_error; /* of the first, like the message */
	uint64_t in_completion; /* 0 if the call itself failed */
	uint64_t count;
	uint64_t last;
	char message[144];
};

/* Runs of -FI_EAGAIN with no accepted call between, for one block of counts. */
struct record_stall {
	struct block block;
	struct category category;
	uint64_t longest_count;
	uint64_t longest_ns;
	uint64_t count; /* the latest run */
	uint64_t first;
	uint64_t last;
	uint64_t accepted; /* the block of counts's count during that run */
};

/* A time in which no thread polled or waited. */
struct record_gap {
	struct block block;
	uint64_t start;
	uint64_t len;
	uint64_t reserved[5];
};

/* The buffers that are registered most often. Counts are lower bounds. */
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

/* The application's totals at a time. */
struct record_progress {
	struct block block;
	uint64_t time;
	uint64_t transmits;
	uint64_t transmitted_bytes;
	uint64_t receives; /* completed */
	uint64_t received_bytes;
};

/* A domain in which the application has opened an endpoint. */
struct record_rail {
	struct block block;
	uint64_t endpoints; /* that are open */
	/* Sums of the bytes that the process had transmitted each time that the rail: */
	uint64_t sent_at_opening; /* got its first endpoint */
	uint64_t sent_at_closing; /* lost its last */
	uint64_t remote_writes; /* peers' writes that gave a completion here */
	char provider[64]; /* as in its record_domain, like the next */
	char domain[112];
	uint64_t reserved[5];
};

/* The application's registrations of the host's memory, or of one device's. */
struct record_memory {
	struct block block;
	uint32_t iface; /* enum fi_hmem_iface */
	int32_t device;
	uint64_t registrations;
	uint64_t bytes;
	uint64_t reserved[4];
};

/* An RDMA port under one of the process's domains. */
struct record_port {
	struct block block;
	char device[64];
	uint32_t port;
	int32_t numa_node; /* -1 if unknown */
	uint64_t process_nodes; /* mask of the NUMA nodes that it may run on; 0 if unknown */
	uint32_t node_ports; /* the host's active ones of this link layer and no slower */
	uint32_t has_counters; /* one process on the host at a time reads them */
	char netdev[16];
	uint32_t reserved[4];
};

/* Shared by every process on the host. */
struct record_port_counter {
	struct block block;
	char device[64];
	uint64_t port;
	uint64_t first;
	uint64_t last;
	char name[96]; /* "hw_counters/rcvd_rnr_err" */
};

/* One install, change or refusal of a rule. */
struct record_rule {
	struct block block;
	uint64_t outcome; /* enum fiscope_rule_outcome; FISCOPE_RULE_REMOVED replaces the first */
	uint64_t elapsed_ns;
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
	uint32_t alters;
	char backend[12];
	char strings[]; /* the name and the text, each terminated */
};

/* A sentence (BLOCK_NOTE) or a total (BLOCK_COUNTER) from a hook. */
struct record_note {
	struct block block;
	uint64_t value;
	char name[48];
	char text[];
};

#endif
