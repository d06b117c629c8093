/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_PROGRESS_H
#define SRC_RECORD_PROGRESS_H

/*
 * These blocks show how fast a thread advances, and whether it drives its communication. mpi.h
 * defines a site, and computing.h an interval. A test, probe or poll is empty if it finds nothing.
 */

#include "src/record/format.h"

#define SITE_MIX_TERMS 4
#define MARKS_PER_LEVEL 21
#define FIRST_MARKS_KEPT 6
#define MARK_LEVELS 24

/* A mark holds a thread's totals from the end of MPI_Init to the end of one of its calls. */
struct record_mark {
	uint64_t time; /* The time is 0 while the mark is unused or being written. */
	uint64_t calls; /* Empty tests and probes do not count. */
	uint64_t bytes;
	uint64_t inside_ns;
	/*
	 * The cpu_ members are copied from the record_thread, and may lag by a fraction of a
	 * second.
	 */
	uint64_t cpu_span_ns;
	uint64_t cpu_ns;
	uint64_t cpu_wait_ns;
	/*
	 * Each term sums site_mix_weight() over the calls. Two periods that make their calls from the
	 * same sites in the same proportions therefore add the same amount for each call.
	 */
	int64_t site_mix[SITE_MIX_TERMS];
	/*
	 * This estimates the run's time had nothing slowed it. Each call adds the lowest mean
	 * length, between two marks so far, of the intervals that end at its site. A rare call
	 * after much computing thus outweighs many quick ones.
	 */
	uint64_t nominal_ns;
};

#define SITE_MIX_WEIGHT_MAX 128

static inline int site_mix_weight(uint64_t site_hash, unsigned int term)
{
	return (int)(site_hash >> 8 * term & UINT8_MAX) - SITE_MIX_WEIGHT_MAX;
}

/*
 * This block holds one level of a thread's marks, in no order. Each level gets a mark half as often
 * as the one below, and keeps its first few and its latest, so both ends of the run keep their
 * detail.
 */
struct record_marks {
	struct block block;
	uint32_t thread; /* This is the id of a record_mpi_thread. */
	uint32_t level;
	struct record_mark marks[MARKS_PER_LEVEL];
};

#define MESSAGE_SAMPLES 128
#define MESSAGE_LEVEL_MAX 63

enum message_sample_flag {
	MESSAGE_IS_SENT = 1 << 0, /* Without this flag, the sample is the receiver's. */
	/* After the middle of the sample's gap, the thread began another transfer with the peer. */
	MESSAGE_HAS_SUCCESSOR = 1 << 1,
};

/*
 * This describes the send or the receive of a large message that was slow to complete. Its gap is
 * the longest time, between the post and the completion, in which the thread made no call that must
 * drive MPI's progress. Both sides compute the same key, and keep the sample if message_is_kept().
 */
struct record_message_sample {
	uint64_t key;
	uint64_t bytes;
	uint64_t ended; /* This time and the next are since 1970. */
	uint64_t gap_ended;
	uint64_t gap_ns; /* This is the length of the gap. */
	/* This is the time after the gap in calls that drive progress, other than sends. */
	uint64_t driven_ns;
	/* This is the time in the completing call, and in any polling loop just before it. */
	uint64_t wait_ns;
	uint32_t post_site;
	uint32_t wait_site;
	int32_t peer;
	uint16_t requests; /* The completing call was given this many requests. */
	uint16_t flags;
};

static inline bool message_is_kept(uint64_t key, uint32_t level)
{
	return key <= UINT64_MAX >> level;
}

/*
 * A process has at most one such block. When it is full, level rises by one, which drops about half
 * of the samples.
 */
struct record_message_samples {
	struct block block;
	uint32_t level;
	uint32_t count;
	/* The two sums cover every message that qualified for a sample, kept or not. */
	uint64_t wait_ns;
	uint64_t distinct_wait_ns; /* A call that completes several messages counts once. */
	struct record_message_sample samples[MESSAGE_SAMPLES];
};

/* This block says what a thread does between its calls to MPI, or to libfabric if it has no MPI. */
struct record_pauses {
	struct block block;
	uint64_t tid;
	uint64_t samples; /* This many periodic samples found the thread between calls. */
	uint64_t after_empty_poll; /* In this many of them, its latest call was an empty poll. */
	/* This counts the thread's voluntary context switches since its first call. */
	uint64_t sleeps;
};

#endif
