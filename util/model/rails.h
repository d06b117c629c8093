/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_RAILS_H
#define UTIL_MODEL_RAILS_H

/*
 * This part has each process's traffic by rail. A rail is the domains of one provider on one NIC.
 */

#include "util/model/part.h"

struct rail {
	size_t process;
	char *provider;
	char *name; /* This is the NIC's name. */
	/* This is the bytes that its process sent on any rail while this one was open. */
	uint64_t sent_while_open;
	struct record_totals transmits;
	struct record_totals receives;
	bool lengths_unknown;
	uint64_t latency_weight; /* The latency is that of transmits. */
	uint64_t latency_sum;
	uint64_t remote_writes; /* This many writes by peers gave a completion here. */
	size_t siblings; /* The process has this many rails of this provider, this one included. */
	uint64_t siblings_bytes; /* Those rails transmitted this many bytes. */
};

/* This lists the rails of all processes, by rank, provider and name. */
struct rails {
	struct rail **list;
	size_t count;
};

#endif
