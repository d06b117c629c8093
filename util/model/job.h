/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_JOB_H
#define UTIL_MODEL_JOB_H

/*
 * A job is all the records of a directory. It has a struct process for each, and totals over them.
 * The model holds facts, and neither judges nor words them.
 */

#include "util/model/filter.h"
#include "util/model/process.h"

/* 'fiscope run' writes a failed launcher's status to this file, or LAUNCHER_INTERRUPTED. */
#define LAUNCHER_STATUS_FILE "launcher.status"
#define LAUNCHER_INTERRUPTED (-1)

struct job_options {
	struct filter filter; /* The filter narrows the tables. Findings are about the whole job. */
	bool detail;
	bool keep_transfers; /* Even in a large job, each process keeps its latest transfers. */
	bool keep_latencies; /* Each process keeps its own histogram. */
	bool has_window; /* The time profile covers only the window between from and to. */
	uint64_t from; /* from and to count from the job's start. */
	uint64_t to; /* If this is 0, the window ends with the job. */
	void (*progress)(size_t done, size_t total); /* If set, it is called after each record. */
};

struct damaged_record {
	char *path;
	char *problem;
};

/* A source gives the path of the record of one process in the address book. */
struct source {
	char *path;
	const struct member *member;
};

struct job {
	char *dir;
	struct job_options options;
	/* The processes are sorted by rank, and then by when they started. */
	struct process *processes;
	size_t process_count;
	int size; /* The launcher gave this size, or else it is 0. */
	int launcher_status; /* This comes from LAUNCHER_STATUS_FILE, or is 0. */
	uint64_t start; /* The start and the end are since 1970. */
	uint64_t end;
	struct address_book book;
	/* Each member of the book has a source, in the order of processes. */
	struct source *sources;
	struct damaged_record *damaged;
	size_t damaged_count;
#define PROCESS_PART(name)
#define JOB_PART(name) struct name *name;
#include "util/model/parts.def"
#undef PROCESS_PART
#undef JOB_PART
};

#define PROCESS_PART(name) extern const struct part name##_part;
#define JOB_PART PROCESS_PART
#include "util/model/parts.def"
#undef PROCESS_PART
#undef JOB_PART

/* Returns the number of records, good or bad, or -errno. Call job_free() in either case. */
int job_load(struct job *job, const char *dir, const struct job_options *options);
void job_free(struct job *job);

/* This may be called only while the process's record is read and merged. */
bool job_admits_category(const struct job *job, const struct process *process,
			 struct category category);
bool job_shows(const struct job *job, const struct process *process);

/* Returns the host of the rank's first process, or NULL if it left no record. */
const char *job_host_of(const struct job *job, int rank);
/* A process that has more peers than this keeps details of only some, to bound the memory. */
size_t job_max_peers(const struct job *job);

/* The following may be called once all records have been merged. */

/* Returns the rank's first process, or NULL if it left no record. */
const struct process *job_process_of(const struct job *job, int rank);
bool job_is_running(const struct job *job); /* Returns whether any process runs. */
uint64_t job_mpi_traits(const struct job *job); /* Returns the union over all processes. */
bool job_has_fabric(const struct job *job); /* Returns whether any process opened a domain. */
/* Returns whether any process's MPI calls are intercepted. */
bool job_has_mpi_layer(const struct job *job);
size_t job_host_count(const struct job *job);
bool job_ranks_share_a_host(const struct job *job); /* Only MPI's ranks count. */

#define EACH_PROCESS(name, job)                             \
	for (const struct process *name = (job)->processes; \
	     name < (job)->processes + (job)->process_count; name++)

static inline size_t index_of(const struct job *job, const struct process *process)
{
	return (size_t)(process - job->processes);
}

#endif
