/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_UNDRIVEN_H
#define UTIL_ANALYSIS_UNDRIVEN_H

/*
 * A message is undriven if its transfer stands still while one side computes. One rank, the holder,
 * has posted its side of a message and left MPI. Its peer waits, and the message moves only once
 * the holder is back.
 */

#include "util/model/job.h"

/* This is what one rank lost by waiting for undriven messages. */
struct undriven_loss {
	uint64_t ns;
	uint64_t other_wait_ns; /* It waited this long besides, for the same messages. */
	uint64_t transfer_ns; /* The messages then took this long to move. */
	/* This is ns plus what the holder had itself lost before it posted them. */
	uint64_t chain_ns;
	uint64_t driving_ns; /* It spent this long in moving the messages that it held. */
	const struct process *holder; /* holder, held and awaited describe the longest loss. */
	const struct record_message_sample *held, *awaited;
};

struct undriven {
	struct undriven_loss *losses; /* There is one for each process. */
};

#endif
