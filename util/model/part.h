/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PART_H
#define UTIL_MODEL_PART_H

/* The parts of the model, which parts.def lists, share these declarations. */

#include "src/record/address_book.h"
#include "src/record/errors.h"
#include "src/record/reader.h"
#include "util/command/memory.h"

struct job;
struct process;
struct stack;

/* These steps fill one part. Each is optional, and what they fill starts zeroed. */
struct part {
	size_t size; /* This is the size of the job's member that has the part's name, if any. */
	/* Several records are read at once, so this step may change nothing but its process. */
	void (*read)(const struct job *job, const struct record *record, struct process *process);
	/*
	 * This step adds a record to the job's totals, one record at a time in the order of ranks.
	 */
	void (*merge)(struct job *job, const struct record *record, size_t process);
	void (*finish)(struct job *job);
	void (*free_process)(struct process *process);
	void (*free)(struct job *job);
};

/* A peer is what a record's peer id refers to. */
struct peer {
	int rank; /* This is NO_RANK for any source, and for an address that no record claims. */
	bool on_same_host;
	struct address address; /* Its text is "" for any source. */
};

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Makes one sort key of two ranks, in which NO_RANK comes last. */
static inline uint64_t rank_pair(int first, int second)
{
	return (uint64_t)(uint32_t)first << 32 | (uint32_t)second;
}

static inline void record_totals_add(struct record_totals *sum, const struct record_totals *totals)
{
	sum->count += totals->count;
	sum->bytes += totals->bytes;
	sum->completed += totals->completed;
	sum->received += totals->received;
	sum->tag_sum += totals->tag_sum;
}

static inline bool is_own_transfer(struct category category)
{
	return fiscope_op_is_transfer(category.code) && !(category.flags & CATEGORY_INNER);
}

static inline bool counts_are_used(const struct record_counts *counts)
{
	return counts->totals.count || counts->eagain || counts->errors;
}

static inline bool is_receive(unsigned int code)
{
	return fiscope_op_traits(code) & FISCOPE_RECV;
}

/* Returns value * part / whole, or 0 if there is no whole. */
static inline uint64_t scaled(uint64_t value, uint64_t part, uint64_t whole)
{
	return whole && value && part ? (uint64_t)((__uint128_t)value * part / whole) : 0;
}

#endif
