/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_LIBRARY_H
#define PROV_TRACE_LIBRARY_H

/*
 * lttng-ust is loaded only once there is a session daemon to record for. Its threads never end,
 * take 145 MiB of address space, and hold descriptors that the job may close.
 */

#include <signal.h>
#include <stdint.h>

struct fork_calls {
	void (*before)(sigset_t *signals);
	void (*in_parent)(sigset_t *signals);
	void (*in_child)(sigset_t *signals);
};

struct lttng_ust_probe_desc;
struct lttng_ust_registered_probe;

/* Returns NULL until lttng-ust is loaded. */
const struct fork_calls *library_fork_calls(void);
struct lttng_ust_registered_probe *library_take_probes(const struct lttng_ust_probe_desc *ours);
void library_keep_probes(struct lttng_ust_registered_probe *registered);
void library_tick(uint64_t now);

#endif
