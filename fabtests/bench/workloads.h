/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_BENCH_WORKLOADS_H
#define FABTESTS_BENCH_WORKLOADS_H

/*
 * The benchmark's traffic runs between endpoints of one process. A round is one message, or one
 * poll.
 */

#include <stddef.h>

struct traffic;

/* Ends the program if no workload has that name. */
struct traffic *traffic_open(const char *workload);
void traffic_close(struct traffic *traffic);
/* Runs at least so many rounds, and returns how many. */
size_t traffic_run(struct traffic *traffic, size_t rounds);
/* Another thread calls this during the "split" workload, whose traffic_run() only posts. */
void traffic_poll(struct traffic *traffic);

#endif
