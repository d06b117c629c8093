/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_DELAY_PHRASES_H
#define UTIL_FINDINGS_DELAY_PHRASES_H

/*
 * These functions describe a delay, which is time that some ranks spend and the others wait for
 * (see util/analysis/delays.h), for use in sentences and table cells.
 */

#include "util/analysis/delays.h"
#include "util/findings/phrases.h"

/* Returns "computing", "blocked" or "no-cpu". */
const char *delay_kind(const struct delay *delay);
/* Returns "Ranks 16-31 on n2". */
struct phrase phrase_late_ranks(const struct delay *delay);
/* Returns "in radiation() at physics.f90:212", or "between MPI_Gather at ... and ...". */
struct phrase phrase_delay_code(const struct delay *delay);
/* Returns "MPI_Recv at solve.c:41 (solve)", or "MPI_Allreduce at Foam::reduce (from Foam::gSum)". */
struct phrase phrase_call_path(const struct stack *stack);

#endif
