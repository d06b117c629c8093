/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/abi1.h"

#include <assert.h>

#include "src/base/base.h"

/* Hooks of ABI 1 read a store's totals as tallies, and its flags and states as a flight's. */
#define SAME_PLACE(member) \
	(offsetof(struct fiscope_tally, member) == offsetof(struct record_totals, member))
static_assert(SAME_PLACE(count) && SAME_PLACE(bytes) && SAME_PLACE(completed) &&
		      SAME_PLACE(received),
	      "totals begin like a tally");
#define SAME_VALUE(name) ((int)FISCOPE_FLIGHT_##name == (int)TRANSFER_##name)
static_assert(SAME_VALUE(PENDING) && SAME_VALUE(DONE) && SAME_VALUE(FAILED) &&
		      SAME_VALUE(STATE_BITS) && SAME_VALUE(INNER) && SAME_VALUE(SILENT) &&
		      SAME_VALUE(MULTI_RECV) && SAME_VALUE(PROBE),
	      "a saved transfer's flags and states are a flight's");

static const struct fiscope_hook *book_keeper;

unsigned int abi1_wants(unsigned int hook_flags, enum fiscope_op_code code)
{
	unsigned int traits = fiscope_op_traits(code);
	bool spins = code == FISCOPE_OP_CQ_READ || code == FISCOPE_OP_CQ_READFROM ||
		     code == FISCOPE_OP_CNTR_READ;

	if (hook_flags & FISCOPE_HOOK_SAMPLED)
		return FISCOPE_WANT_SOME_CALLS;
	if ((spins && hook_flags & FISCOPE_HOOK_SAMPLED_POLLS) ||
	    (traits & FISCOPE_RECV && hook_flags & FISCOPE_HOOK_SAMPLED_RECEIVES))
		return FISCOPE_WANT_SOME_CALLS | FISCOPE_WANT_COMPLETIONS;
	return FISCOPE_WANT_CALLS | FISCOPE_WANT_COMPLETIONS;
}

static void *totals(const struct fiscope_op *op)
{
	return book_keeper->tally(op);
}

static void time_call(struct fiscope_slots *thread, void *tally, uint64_t ns, uint32_t weight)
{
	if (book_keeper->time_call)
		book_keeper->time_call(thread, tally, ns, weight);
}

static void time_completion(struct fiscope_slots *thread, void *tally, uint64_t ns, uint32_t weight,
			    size_t shorter_len)
{
	if (book_keeper->time_completion)
		book_keeper->time_completion(thread, tally, ns, weight, shorter_len);
}

/* Format 1, whose totals end where a tally does. */
struct fiscope_store abi1_store(const struct fiscope_hook *hook)
{
	book_keeper = hook;
	return (struct fiscope_store){ 1, totals, NULL, time_call, time_completion };
}

struct fiscope_flight *abi1_flights(size_t count)
{
	return book_keeper && book_keeper->flights ? book_keeper->flights(count) : NULL;
}

void abi1_flight_posted(struct fiscope_flight *flight, const struct record_transfer *saved,
			uint64_t context)
{
	STORE(flight->stamp, 0);
	RELEASE_FENCE();
	flight->context = context;
	flight->len = saved->len;
	flight->tag = saved->tag;
	flight->ignore = fiscope_op_traits(saved->code) & FISCOPE_RECV ? saved->ignore : 0;
	flight->posted = saved->posted;
	flight->peer_id = saved->peer_id;
	flight->code = saved->code;
	flight->flags = saved->flags & ~TRANSFER_TELLS_TAG;
	flight->addr = saved->addr;
	STORE_RELEASE(flight->stamp, saved->stamp);
}
