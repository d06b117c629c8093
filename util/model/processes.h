/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROCESSES_H
#define UTIL_MODEL_PROCESSES_H

/* How the job fills in its processes. */

#include "util/model/job.h"

void process_read(struct process *process, const struct record *record);
void processes_sort(struct job *job);
void processes_free(struct job *job);

#endif
