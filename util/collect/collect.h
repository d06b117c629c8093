/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COLLECT_COLLECT_H
#define UTIL_COLLECT_COLLECT_H

/* The records that wait on this node. job_dir is a real path, or NULL for any directory. */

#include "src/base/base.h"

void each_spool_of(const char *job_dir, void (*visit)(const char *spool_path, void *arg),
		   void *arg);
/* Publishes what no running process will. Returns false, after a message, on failure. */
bool collect_records(const char *job_dir);

#endif
