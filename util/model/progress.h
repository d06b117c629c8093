/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROGRESS_H
#define UTIL_MODEL_PROGRESS_H

/* This says how fast a process advanced, and how it drove its communication, over the whole run. */

#include "src/record/progress.h"
#include "util/model/part.h"

/* This is an MPI call site that was called in, or right after, a loop which does little else. */
struct tight_loop {
	uint32_t site;
	uint64_t calls;
	uint64_t bytes;
	uint64_t ns; /* This is the part of the site's time that went to such a loop. */
	uint64_t after_loop_ns; /* This part went to calls that came right after one. */
	uint64_t completed_bytes; /* The requests that a wait completed had this many. */
};

struct progress {
	/*
	 * A mark is a snapshot of the running totals of the thread with the most MPI calls. Its
	 * time counts from the end of MPI_Init.
	 */
	struct record_mark *marks; /* The first is all zeros, and no total ever falls. */
	size_t mark_count;
	bool has_all_marks; /* In a large job, most processes keep only some. */

	struct record_message_sample *messages; /* They are sorted by key. */
	size_t message_count;
	uint32_t message_level;
	uint64_t message_wait_ns; /* Both wait times are as in struct record_message_samples. */
	uint64_t distinct_message_wait_ns;

	struct tight_loop *loops;
	size_t loop_count;

	struct record_pauses *pauses;
	size_t pause_count;
};

/* Returns the peer's side of a message, or NULL if the peer did not keep it. */
const struct record_message_sample *
progress_other_side(const struct progress *peer, const struct record_message_sample *message);

#endif
