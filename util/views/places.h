/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PLACES_H
#define UTIL_VIEWS_PLACES_H

/* Where every rank is: the threads that have communicated, grouped by their stack. */

#include "util/model/job.h"
#include "util/views/report.h"

/* Whether the record says where the thread is now. Otherwise only attaching to it can. */
bool place_is_known(const struct job *job, size_t process, const struct thread_state *thread);

void places_print_text(const struct job *job, FILE *out);
/* Its source is a struct job. */
extern const struct table stacks_table;

#endif
