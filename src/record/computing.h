/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_COMPUTING_H
#define SRC_RECORD_COMPUTING_H

/*
 * These blocks describe a thread's time outside MPI. A site is an MPI function with one call path
 * (see mpi.h). A stretch is the time between two consecutive MPI calls. An interval ends with a
 * call that can wait for another rank, and begins where the previous interval ended, so it spans
 * any non-blocking calls and tests that found nothing. Independent MPI file I/O is left out of the
 * interval, and counts as its own site's time outside MPI.
 */

#include "src/record/samples.h"

/*
 * Divides indexes into groups of 2^level, and returns the pseudo-random one that is sampled in this
 * group. An index that is sampled at one level is also sampled at every lower level.
 */
static inline uint64_t sampled_index(uint64_t group, uint32_t level)
{
	return slot_instant(group, level) / slot_length(0);
}

#define VISIT_SAMPLES 256

/*
 * This block samples the intervals that end at one site, each of which is a visit. Entry n is visit
 * sampled_index(n, level), counted from 0. Ranks that pass the site equally often thus sample the
 * same iterations, with no common clock.
 */
struct record_mpi_visits {
	struct block block;
	uint32_t site;
	uint32_t level;
	struct record_mpi_visit {
		float outside_ns;
		float inside_ns; /* Both times are 0 if the visit was not sampled. */
	} visits[VISIT_SAMPLES];
};

enum cpu_state {
	CPU_COMPUTING,
	CPU_BLOCKED,
	CPU_DENIED, /* The thread could have run, and had no CPU. */
	CPU_IN_OTHER_THREADS, /* The thread was blocked while others of its process ran. */
	CPU_STATE_COUNT,
};

/* This says why a thread's samples have no frames. */
enum function_sampling {
	FUNCTIONS_SAMPLED,
	FUNCTIONS_TURNED_OFF,
	FUNCTIONS_UNDER_SECCOMP,
	FUNCTIONS_FORBIDDEN, /* The setting kernel.perf_event_paranoid is above 2. */
	FUNCTIONS_UNAVAILABLE,
	FUNCTION_SAMPLING_COUNT,
};

/* The period is no simple fraction of a round time, so that a program's step does not alias. */
#define COMPUTING_PERIOD_NS 7368787ULL
#define COMPUTING_DEPTH 5
#define COMPUTING_PER_BLOCK 64
#define COMPUTING_BLOCKS 24

/*
 * This block holds samples of a thread's time outside MPI, oldest first. Each sample represents
 * COMPUTING_PERIOD_NS << computing_level. When the blocks are full, half of the samples are dropped.
 */
struct record_mpi_computing {
	struct block block;
	uint32_t thread;
	uint32_t index; /* This numbers the thread's blocks of this type, from 0. */
	struct record_computing_sample {
		uint64_t began; /* The sample's stretch began then. */
		float stretch_ns;
		float interval_outside_ns;
		/* after, before and interval are site ids, or 0. This call preceded the stretch. */
		uint16_t after;
		uint16_t before; /* This call followed the stretch. */
		uint16_t interval; /* This call ended the interval. */
		uint8_t state; /* This is an enum cpu_state. */
		uint8_t depth; /* The depth is 0 in the kernel, off the CPU, or with no sampling. */
		uint64_t frames[COMPUTING_DEPTH]; /* The frames are as in a record_stack. */
	} samples[COMPUTING_PER_BLOCK];
};

#define BINDING_CPUS 1024

/* This block holds the CPUs that the main thread may use, and the CPU time of all threads. */
struct record_binding {
	struct block block;
	uint64_t span_ns; /* cpu_ns was measured over this much elapsed time. */
	uint64_t cpu_ns;
	uint64_t cpus[BINDING_CPUS / 64]; /* No bit is set if the binding is unknown. */
};

#endif
