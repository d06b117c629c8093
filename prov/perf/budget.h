/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_BUDGET_H
#define PROV_PERF_BUDGET_H

/* A budget limits the CPU time of some work to a fraction of the elapsed time. */

#include "src/base/base.h"

/* Work may exceed its budget by this much, so that a short run or a burst misses nothing. */
#define BUDGET_BURST_NS (3 * NS_PER_MS)

struct budget {
	uint64_t per_mille;
	uint64_t spent_until;
};

static inline bool budget_allows(const struct budget *budget, uint64_t now)
{
	return LOAD(budget->spent_until) < now + BUDGET_BURST_NS * 1000 / budget->per_mille;
}

static inline void budget_spend(struct budget *budget, uint64_t now, uint64_t cpu_ns)
{
	atomic_raise(&budget->spent_until, now);
	ATOMIC_ADD(budget->spent_until, cpu_ns * 1000 / budget->per_mille);
}

#endif
