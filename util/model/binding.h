/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_BINDING_H
#define UTIL_MODEL_BINDING_H

#include "src/record/computing.h"

/* These are the CPUs on which a process's main thread may run. None is set if they are unknown. */
struct binding {
	uint64_t cpus[BINDING_CPUS / 64];
	double busy_cpus; /* On average, the process's threads kept this many CPUs busy. */
};

#endif
