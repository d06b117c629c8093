/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COLLECT_COLLECT_H
#define UTIL_COLLECT_COLLECT_H

/*
 * Visits this node's spools for a job directory, which is a real path, or NULL for all. A spool is
 * a node-local directory of one job's records (see src/record/spool.h).
 */

#include "src/base/base.h"

void each_spool_of(const char *job_dir, void (*visit)(const char *spool_path, void *arg),
		   void *arg);
/*
 * Copies to the job directory the spooled records that no running process will copy. Returns false
 * after a message.
 */
bool collect_records(const char *job_dir);

#endif
