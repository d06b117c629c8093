/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_PORTS_H
#define UTIL_REPORT_PORTS_H

/* RDMA ports and the change in their counters, which every process on a host shares. */

#include "util/report/job.h"

struct port_counter {
	const char *host;
	struct record_port_counter span; /* from the earliest reading on the host to the latest */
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

#endif
