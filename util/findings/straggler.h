/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_STRAGGLER_H
#define UTIL_FINDINGS_STRAGGLER_H

/*
 * A straggler is a rank that keeps the others waiting. straggler.c finds it from timed MPI calls,
 * and falls back on the functions here if the records lack those.
 */

#include "util/findings/findings.h"

bool lateness_is_notable(const struct job *job, double ns, double run_ns);

/* This serves programs without MPI, reports under --from or --to, and records of format 2. */
void find_straggler_in_samples(const struct job *job, struct findings *findings);
/* This serves records that have no time profile. */
void find_straggler_without_samples(const struct job *job, struct findings *findings);

#endif
