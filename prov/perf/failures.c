/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file counts errors, and posts that return -FI_EAGAIN. */

#include "prov/perf/parts.h"
#include "prov/perf/peers.h"
#include "src/text/text.h"

/*
 * Extends the current run of -FI_EAGAIN results. Threads that share a record_counts may mix up
 * their runs, but counts->eagain stays exact.
 */
static void extend_stall(struct record_counts *counts, uint64_t now)
{
	uint64_t key = block_key(BLOCK_STALL, (uintptr_t)counts, 0);
	struct record_stall *stall = peers_find(counts->category.peer, key);
	struct record_stall fresh = { .category = counts->category };
	uint64_t accepted = LOAD(counts->totals.count);

	if (!stall &&
	    !(stall = peers_intern(counts->category.peer, key, NEW_BLOCK(BLOCK_STALL, fresh))))
		return;
	if (!LOAD(stall->count) || LOAD(stall->accepted) != accepted) {
		STORE(stall->count, 0);
		STORE(stall->first, now);
		STORE(stall->accepted, accepted);
	}
	OWNER_ADD(stall->count, 1);
	STORE(stall->last, now);
	if (elapsed(LOAD(stall->first), now) >= LOAD(stall->longest_ns)) {
		STORE(stall->longest_ns, elapsed(LOAD(stall->first), now));
		STORE(stall->longest_count, LOAD(stall->count));
	}
}

static void ask_provider(struct record_error *error, const struct fiscope_op *read)
{
	struct fid_cq *cq = (struct fid_cq *)read->obj->fid;
	char buffer[256] = "";

	error->provider_error = read->cq_error->prov_errno;
	if (error->provider_error && cq->ops->strerror)
		TEXT_COPY(error->message,
			  fi_cq_strerror(cq, error->provider_error, read->cq_error->err_data,
					 buffer, sizeof(buffer) - 1));
}

/* read is the fi_cq_readerr() of an error completion, or NULL. */
static void count_error(struct category category, int code, const struct fiscope_op *read,
			uint64_t now)
{
	uint64_t key =
		block_key(BLOCK_ERROR, (uint64_t)code << 1 | !!read, category_bits(category));
	struct record_error *error = peers_find(category.peer, key);

	if (!error) {
		struct record_error first = { .category = category,
					      .error = code,
					      .in_completion = !!read };

		if (read)
			ask_provider(&first, read);
		error = peers_intern(category.peer, key, NEW_BLOCK(BLOCK_ERROR, first));
	}
	if (error) {
		ATOMIC_ADD(error->count, 1);
		STORE(error->last, now);
	}
}

void failures_call(struct fiscope_op *op)
{
	struct record_counts *counts = counts_of(op->totals);

	if (op->ret != -FI_EAGAIN) {
		ATOMIC_ADD(counts->errors, 1);
		count_error(counts->category, (int)(-op->ret & INT32_MAX), NULL,
			    fiscope_op_end(op));
		return;
	}
	ATOMIC_ADD(counts->eagain, 1);
	if (fiscope_op_is_transfer(op->code))
		extend_stall(counts, fiscope_op_end(op));
}

void failures_completion(const struct fiscope_completion *completion)
{
	struct category category = { .flags = completion->read->obj->inner ? CATEGORY_INNER : 0 };

	if (completion->totals) {
		category = counts_of(completion->totals)->category;
		ATOMIC_ADD(counts_of(completion->totals)->errors, 1);
	}
	count_error(category, completion->error, completion->read,
		    fiscope_op_end(completion->read));
}
