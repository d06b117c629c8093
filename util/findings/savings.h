/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_SAVINGS_H
#define UTIL_FINDINGS_SAVINGS_H

/* These measure what a fix could save. They use the whole run, even under --from or --to. */

#include "util/findings/delay_phrases.h"
#include "util/model/job.h"

/* Returns the process's time in MPI, or else in libfabric. */
uint64_t communication_time_of(const struct process *process);
/* Returns whether the process has a time profile and is a rank, rather than a rank's helper. */
bool has_run_time(const struct job *job, const struct process *process);

bool saving_is_notable(const struct process *process, uint64_t ns);
/* Gives "about 1.5 s (45%)". */
struct phrase phrase_saving(const struct process *process, uint64_t ns);
/* Returns phrase_call_path() for the id of one of the process's MPI call sites. */
struct phrase phrase_mpi_site(const struct process *process, uint32_t site);

#endif
