/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ENDING_H
#define SRC_RECORD_ENDING_H

#include <sys/types.h>

#include "src/base/base.h"

/*
 * For the parent of a process that died without calling exit(): writes its signal or status into
 * its record. since, in nanoseconds from 1970, rules out an earlier process with the same pid.
 */
void record_note_ending(const char *dir, const char *host, pid_t pid, uint64_t since,
			int wait_status);

#endif
