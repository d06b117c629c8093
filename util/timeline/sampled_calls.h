/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_SAMPLED_CALLS_H
#define UTIL_TIMELINE_SAMPLED_CALLS_H

/* This reads what each thread was doing from the samples in a job's records. */

#include "src/base/base.h"

/*
 * The timeline has its own struct process, so it sees the job's records (util/model/job.h) only
 * through this file.
 */
struct job;

struct sampled_process {
	const char *host;
	int pid;
	int rank;
	uint64_t started; /* All times here are since 1970. */
};

/* This is a run of samples at one call site or in one function. It may be many calls in a row. */
struct sampled_call {
	const char *host;
	int pid;
	/* This is the row of the timeline to draw it on, counted from 0 in each process. */
	size_t row;
	int tid;
	bool is_computing;
	uint64_t start;
	uint64_t end;
	uint64_t waiting_ns;
	const char *name; /* An example is "MPI_Allreduce at solve.c:41". */
	const char *caller; /* The caller is NULL if it is unknown. */
};

/* A directory without records gives a job without processes. The job owns the strings above. */
struct job *sampled_job_load(const char *dir);
void sampled_job_free(struct job *job);

/* Visits the processes that have samples. */
void sampled_processes_each(const struct job *job,
			    void (*visit)(const struct sampled_process *process, void *arg),
			    void *arg);
/* Visits the sampled calls of each row in order of time. */
void sampled_calls_each(const struct job *job,
			void (*visit)(const struct sampled_call *call, void *arg), void *arg);

#endif
