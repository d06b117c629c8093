/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROCESS_H
#define UTIL_MODEL_PROCESS_H

/* A process of the job, which as a rule is a rank, holds all that its record says of it. */

#include "util/model/activity.h"
#include "util/model/binding.h"
#include "util/model/computing.h"
#include "util/model/failures.h"
#include "util/model/latencies.h"
#include "util/model/links.h"
#include "util/model/liveness.h"
#include "util/model/pending.h"
#include "util/model/profile.h"
#include "util/model/progress.h"
#include "util/model/rails.h"
#include "util/model/resources.h"
#include "util/model/startup.h"
#include "util/model/traffic.h"

/* This says whether the MPI layer, which intercepts MPI's calls, attached, or else why not. */
enum layer_state {
	LAYER_PREDATED, /* The record is of format 1 or 2. */
	LAYER_ABSENT, /* The process shows no sign of an MPI. */
	LAYER_ATTACHED,
	LAYER_TURNED_OFF,
	LAYER_MET_STATIC_MPI,
	LAYER_MET_UNKNOWN_MPI,
	LAYER_REFUSED, /* The kernel refused to make the MPI's symbol table writable. */
};

/* This gives one record's peers by their ids. */
struct peer_table {
	struct peer *list;
	struct map by_id;
};

struct process {
	int rank;
	bool rank_assigned; /* The process had no rank, so it was given one after the job's last. */
	const char *path; /* This is the path of the record. */
	int pid;
	enum process_state state;
	int exit_status; /* The status is -1 if unknown. */
	int signal; /* This signal ended the process, unless it is 0. */
	uint64_t outstanding; /* This many transfers were pending when the process exited. */
	/* A live process has had no heartbeat for this long, unless it is 0. */
	uint64_t stopped_for;
	uint64_t flags; /* The bits are those of enum record_flag. */
	uint64_t started; /* The time is since 1970. */
	uint64_t duration;
	uint64_t starved; /* The main thread waited this long for a CPU. */
	uint32_t libfabric_version;
	enum record_mpi mpi;
	uint64_t mpi_traits; /* The bits are those of enum mpi_trait. */
	enum layer_state mpi_layer;
	uint32_t mpi_layer_flags; /* The bits are those of enum mpi_layer_flag. */
	bool has_altering_rule; /* A flow rule altered some of its traffic. */
	bool has_variables; /* Older records hold no environment variables. */
	char *mpi_library; /* The library and the transport are "" if unknown. */
	char *mpi_transport;
	char *host;
	char *job;
	char *command;
	char *program;
	char *provider;
	char *domain;

	struct traffic traffic;
	struct backlog backlog;
	struct activity activity;
	struct resources resources;
	struct startup startup;
	struct liveness liveness;
	struct process_profile profile;
	struct progress progress;
	struct links links;
	struct links mpi_links;
	struct rail *rails; /* The rails are sorted by provider and name. */
	size_t rail_count;
	struct latency *latencies;
	size_t latency_count;
	struct computing computing;
	struct binding binding;
	struct failure *failures;
	size_t failure_count;

	/* The analyses fill these. */
	struct times times; /* These cover the threads that have is_counted set. */
	bool is_in_mpi_run; /* The process is of the latest run whose MPI calls are recorded. */
	bool has_uncounted_receives; /* Its libfabric receives cannot be compared with the sends. */
	struct operation *operations; /* The oldest comes first. */
	size_t operation_count;

	/* These give meaning to the ids in the process's record. */
	struct stack_table stacks;
	struct stack_table site_stacks;
	struct map communicators; /* See communicator_of(). */
	struct peer_table peers; /* It is kept only until the record has been merged. */
};

/* Fills the members from pid to domain that come straight from the record, and peers. */
void process_read(struct process *process, const struct record *record,
		  const struct address_book *book);
void process_free(struct process *process);

/*
 * Reads a loaded process's record again. The caller's copy of the process gets its peers back, until
 * process_close(). The command exits if the record has gone, since it has no use for half a result.
 */
void process_reopen(const struct job *job, struct process *copy, struct record *record);
void process_close(struct process *process, struct record *record);
/* This may be called only while the process's record is read and merged. It never returns NULL. */
const struct peer *peer_of(const struct process *process, uint32_t id);
struct peer peer_at(const struct job *job, const struct process *process,
		    const struct record_address *address);

/* This is like process_state_name(), but may also be "stopped". */
const char *process_condition(const struct process *process);
/* Returns how long the process has lived. If its start is unknown, that of its record is used. */
uint64_t process_lifetime(const struct process *process);
/*
 * Returns how much the process got done between two times since 1970: the MPI calls that ended,
 * less empty tests and probes, or where MPI was not timed, its libfabric transmits and receives.
 */
uint64_t process_progress(const struct process *process, uint64_t from, uint64_t to);

#endif
