/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_AWAITED_H
#define PROV_PERF_AWAITED_H

#include "src/record/samples.h"

/* Returns the state and peer for a waiting thread's sample, from the newest pending transfer. */
struct record_sample awaited_transfer(void);

#endif
