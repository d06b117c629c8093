/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_ABI1_H
#define PROV_CORE_ABI1_H

/* Adapts hooks of ABI 1, which have flags for wants, and tallies and flights for a store. */

#include <fiscope/hook.h>

#include "src/record/transfers.h"

/* A mask of enum fiscope_want. */
unsigned int abi1_wants(unsigned int hook_flags, enum fiscope_op_code code);

/* For a hook with a tally callback. Every call must then take the full path. */
struct fiscope_store abi1_store(const struct fiscope_hook *hook);
/* The hook's own copy of a pending table; NULL if it keeps none. */
struct fiscope_flight *abi1_flights(size_t count);
void abi1_flight_posted(struct fiscope_flight *flight, const struct record_transfer *saved,
			uint64_t context);

#endif
