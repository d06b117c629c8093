/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_JOB_H
#define UTIL_MODEL_JOB_H

/*
 * All the records of a directory. They are read twice and never held: once to learn who owns
 * each address, and once to merge them. The model holds facts, and neither judges nor words them.
 */

#include "src/base/map.h"
#include "src/record/address_book.h"
#include "src/record/reader.h"
#include "src/record/symptoms.h"
#include "util/command/memory.h"
#include "util/model/filter.h"

/* What became of the MPI layer. */
enum layer_state {
	LAYER_PREDATED, /* The record is of format 1 or 2. */
	LAYER_ABSENT, /* The process shows no sign of an MPI. */
	LAYER_ATTACHED,
	LAYER_TURNED_OFF,
	LAYER_MET_STATIC_MPI,
	LAYER_MET_UNKNOWN_MPI,
	LAYER_REFUSED, /* The kernel kept it from the MPI's symbol table. */
};

struct process {
	int rank; /* one is made up for a process that had none */
	bool rank_assigned;
	int pid;
	enum process_state state;
	int exit_status; /* -1 if unknown */
	int signal; /* that ended it; 0 if none is known */
	uint64_t outstanding; /* transfers that were pending when it exited */
	uint64_t stopped_for; /* nonzero if it lives, but its heart does not beat */
	uint64_t flags; /* enum record_flag */
	uint64_t started; /* since 1970 */
	uint64_t duration;
	uint64_t starved;
	uint32_t libfabric_version;
	enum record_mpi mpi;
	uint64_t mpi_traits; /* enum mpi_trait */
	enum layer_state mpi_layer;
	uint32_t mpi_layer_flags; /* enum mpi_layer_flag */
	char *mpi_library; /* "" if unknown, like the next */
	char *mpi_transport;
	char *host;
	char *job;
	char *command;
	char *program;
	char *provider;
	char *domain;
};

/* Whom a record's peer id stands for. */
struct peer {
	int rank; /* NO_RANK for any source, and for an address that no record claims */
	bool on_same_host;
	struct address address; /* its text is "" for any source */
};

struct job_options {
	struct filter filter; /* narrows the tables; findings are about the whole job */
	bool detail;
	bool keep_latencies; /* each process's own histogram */
	bool has_window; /* the time profile is of from to to, since the job's start; 0 for its end */
	uint64_t from;
	uint64_t to;
	void (*progress)(size_t done, size_t total); /* optional; told after each record */
};

struct damaged_record {
	char *path;
	char *problem;
};

struct job {
	char *dir;
	struct job_options options;
	struct process *processes; /* in the order in which they were merged */
	size_t process_count;
	size_t *by_rank; /* indexes of processes, from finish on */
	int size; /* as the launcher gave it, or 0 */
	uint64_t start; /* since 1970 */
	uint64_t end;
	const struct address_book *book; /* while records are being merged */
	struct map peer_ids; /* of the record that is being merged */
	struct damaged_record *damaged;
	size_t damaged_count;
#define PART(name) struct name *name;
#include "util/model/parts.def"
#undef PART
};

/* How a row of parts.def is filled. Its struct starts zeroed, and the job frees it. */
struct part {
	size_t size;
	/* The record's process is job->processes[process], which moves until finish. */
	void (*merge)(struct job *job, const struct record *record, size_t process);
	void (*finish)(struct job *job); /* optional, like the next */
	void (*free)(struct job *job);
};

#define PART(name) extern const struct part name##_part;
#include "util/model/parts.def"
#undef PART

/* Returns the number of records, good or bad, or -errno. Call job_free() in either case. */
int job_load(struct job *job, const char *dir, const struct job_options *options);
void job_free(struct job *job);

/* While a record is being merged. Never NULL. */
const struct peer *job_peer(const struct job *job, uint32_t id);
struct peer job_peer_at(const struct job *job, const struct record *record,
			const struct record_address *address);
bool job_admits(const struct job *job, size_t process, struct category category);

bool job_shows(const struct job *job, const struct process *process);
/* From finish on. The rank's first process, or NULL if it left no record. */
const struct process *job_process_of(const struct job *job, int rank);
/* Those of any process. */
uint64_t job_mpi_traits(const struct job *job);
bool job_has_fabric(const struct job *job); /* whether any process opened a domain */
bool job_has_mpi_layer(const struct job *job); /* attached to any process */
size_t job_host_count(const struct job *job);
bool job_ranks_share_a_host(const struct job *job); /* of MPI */
/* Like process_state_name(), but also "stopped". */
const char *process_condition(const struct process *process);

/* From finish on: the process at this place in the order of ranks. */
static inline const struct process *job_nth(const struct job *job, size_t place)
{
	return &job->processes[job->by_rank[place]];
}

static inline size_t index_of(const struct job *job, const struct process *process)
{
	return (size_t)(process - job->processes);
}

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Two ranks as one sort key, in which NO_RANK comes last. */
static inline uint64_t rank_pair(int first, int second)
{
	return (uint64_t)(uint32_t)first << 32 | (uint32_t)second;
}

static inline void tally_add(struct record_totals *sum, const struct record_totals *tally)
{
	sum->count += tally->count;
	sum->bytes += tally->bytes;
	sum->completed += tally->completed;
	sum->received += tally->received;
	sum->tag_sum += tally->tag_sum;
}

static inline bool is_own_transfer(struct category category)
{
	return fiscope_op_is_transfer(category.code) && !(category.flags & CATEGORY_INNER);
}

static inline bool counts_are_used(const struct record_counts *counts)
{
	return counts->tally.count || counts->eagain || counts->errors;
}

static inline bool is_empty_probe(const struct record_error *block)
{
	return block->error == FI_ENOMSG &&
	       (!block->category.code || block->category.code == FISCOPE_OP_TRECVMSG);
}

static inline bool is_cancelled_receive(const struct record_error *block)
{
	return block->error == FI_ECANCELED && block->in_completion &&
	       fiscope_op_traits(block->category.code) & FISCOPE_RECV;
}

/* These end in an error entry, but they did what the application asked, and count as no errors. */
static inline bool error_is_success(const struct record_error *block)
{
	return is_empty_probe(block) || is_cancelled_receive(block);
}

/* Under FI_SOURCE_ERR, a message from an unknown address arrives as an error. */
static inline bool error_is_arrival(const struct record_error *block)
{
	return block->error == FI_EADDRNOTAVAIL && block->in_completion &&
	       (!block->category.code || fiscope_op_traits(block->category.code) & FISCOPE_RECV);
}

/* Cancelling a receive and probing in vain are everyday things. */
static inline bool error_is_routine(const struct record_error *block)
{
	return block->error == FI_ECANCELED || is_empty_probe(block) || error_is_arrival(block);
}

static inline bool is_receive(unsigned int code)
{
	return fiscope_op_traits(code) & FISCOPE_RECV;
}

#endif
