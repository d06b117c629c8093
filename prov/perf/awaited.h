/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_AWAITED_H
#define PROV_PERF_AWAITED_H

#include "src/record/samples.h"

/* The state and peer of a sample in which the process waits, from its newest pending transfer. */
struct record_sample awaited_transfer(void);

#endif
