/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_NICS_H
#define UTIL_MODEL_NICS_H

/* This part says which NIC each rank used. */

#include "util/model/job.h"

/* This is one process's use of one port. */
struct nic_use {
	const struct process *process;
	struct record_port port;
};

struct nics {
	struct nic_use *uses; /* The uses are sorted by host, port and rank. */
	size_t count;
};

int nic_uses_by_host(const struct nic_use *a, const struct nic_use *b);
int nic_uses_by_device(const struct nic_use *a, const struct nic_use *b);
int nic_uses_by_port(const struct nic_use *a, const struct nic_use *b);
/* Returns how many uses, from the first on, are equal under the comparison. */
size_t nic_run_length(const struct nics *nics, size_t first,
		      int (*compare)(const struct nic_use *a, const struct nic_use *b));

bool nic_knows_locality(const struct record_port *port);
bool nic_is_remote(const struct record_port *port);

#endif
