/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_SERIALIZATION_H
#define UTIL_ANALYSIS_SERIALIZATION_H

/*
 * Work is serialized if the ranks do it one after another, as when they pass a token. No rank then
 * has more work than the others, and yet each waits for one that is outside MPI.
 */

#include "util/analysis/delays.h"

/*
 * Describes the waiting that the job's other delays leave unexplained. Returns false if there is
 * little, or if the hosts' clocks cannot show it. The caller frees delay->processes.
 */
bool serialization_find(const struct job *job, struct delay *delay);

#endif
