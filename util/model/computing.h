/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_COMPUTING_H
#define UTIL_MODEL_COMPUTING_H

/*
 * This describes what a rank does outside MPI, on the thread that makes most of its MPI calls.
 * src/record/computing.h defines a stretch and an interval.
 */

#include "src/record/computing.h"
#include "util/model/stacks.h"

/* Each stack is NULL if it is unknown. */
struct computing_sample {
	const struct stack *code; /* These are the innermost frames of what ran. */
	const struct stack *after; /* This MPI call preceded the stretch. */
	const struct stack *before; /* This MPI call followed the stretch. */
	const struct stack *interval; /* This MPI call ended the interval. */
	uint64_t began; /* The stretch began then, since 1970. */
	float stretch_ns;
	float interval_outside_ns;
	enum cpu_state state;
};

struct computing {
	uint32_t thread; /* The id is that of a record_mpi_thread, or 0 if there is none. */
	enum function_sampling function_sampling;
	struct computing_sample *samples; /* The samples are in the order of their stretches. */
	size_t sample_count;
	uint64_t sample_ns; /* Each sample represents so much time. */
	/* The thread's time in MPI is divided into small messages, large messages and files. */
	uint64_t small_message_ns;
	uint64_t large_message_ns;
	uint64_t file_ns;
};

/* This adds to the job's stacks, so like stacks_read() it must run for one record at a time. */
void computing_read(struct job *job, const struct record *record, struct process *process);

#define COMPUTING_EACH(name, computing)                                  \
	for (const struct computing_sample *name = (computing)->samples; \
	     name && name < (computing)->samples + (computing)->sample_count; name++)

#endif
