/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PLACES_H
#define UTIL_VIEWS_PLACES_H

/*
 * These say where every rank is. Threads that have communicated are grouped by call stack, and each
 * group is called a place.
 */

#include "util/model/job.h"
#include "util/views/report.h"

/* Returns whether the record says where the thread is now, so that no attaching is needed. */
bool place_is_known(const struct job *job, size_t process, const struct thread_state *thread);

void places_print_text(const struct job *job, FILE *out);
/* This table takes its rows from a struct job. */
extern const struct table stacks_table;

#endif
