/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PORTS_H
#define UTIL_MODEL_PORTS_H

/* This part has the change in the counters of RDMA ports, which all processes on a host share. */

#include "src/nic/counters.h"
#include "util/model/job.h"

struct port_counter {
	const char *host;
	/* The span runs from the host's earliest reading to its latest. */
	struct record_port_counter span;
	enum nic_counter_kind kind;
};

struct ports {
	struct map by_name;
	struct port_counter **list;
	size_t count;
};

static inline uint64_t change_of(const struct port_counter *counter)
{
	return elapsed(counter->span.first, counter->span.last);
}

/* On a device without 64-bit counters, the count of 4-byte words saturates at UINT32_MAX. */
static inline bool counts_bytes(const struct port_counter *counter)
{
	return counter->kind == NIC_COUNTER_BYTES ||
	       (counter->kind == NIC_COUNTER_WORDS && counter->span.last != UINT32_MAX);
}

static inline uint64_t bytes_of(const struct port_counter *counter)
{
	return change_of(counter) * (counter->kind == NIC_COUNTER_WORDS ? 4 : 1);
}

#endif
