/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ERRORS_H
#define SRC_RECORD_ERRORS_H

/* Some of libfabric's error entries are no real errors, and these functions tell which. */

#include <string.h>

#include "src/record/format.h"

static inline uint64_t category_key(struct category category)
{
	uint64_t key;

	_Static_assert(sizeof(key) == sizeof(category), "a category is one word");
	memcpy(&key, &category, sizeof(key));
	return key;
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

/* Returns whether the error is one that working programs get in normal use. */
static inline bool error_is_routine(const struct record_error *block)
{
	return block->error == FI_ECANCELED || is_empty_probe(block) || error_is_arrival(block);
}

/*
 * Subtracts the entries that satisfy error_is_success() from the error counts, and clears a
 * provider's message that only describes the errno left by an earlier, unrelated system call.
 * Returns 0 or -ENOMEM.
 */
int record_correct_errors(struct record_header *header);

#endif
