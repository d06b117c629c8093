/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PROFILE_H
#define PROV_PERF_PROFILE_H

/* The time profile: what each thread was doing at each tick, and where in its code. */

#include <fiscope/hook.h>

void profile_start(void);
void profile_forked(void);

/* The hook's callbacks of the same names. */
void profile_observe(const struct fiscope_sample *tick);
void profile_sample(const struct fiscope_sample *tick, const struct fiscope_op *op);

/* From post and done, for at least every call that can block and every fi_trywait(). */
void profile_call_begins(const struct fiscope_op *op);
void profile_call_ends(const struct fiscope_op *op);

#endif
