/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ENDING_H
#define SRC_RECORD_ENDING_H

#include <sys/types.h>

#include "src/base/base.h"

/*
 * Writes the signal or exit status of a child that died without calling exit() into its record.
 * Records that started before since (nanoseconds since 1970) belong to an earlier process with the
 * same pid, and are skipped.
 */
void record_note_ending(const char *dir, const char *host, pid_t pid, uint64_t since,
			int wait_status);

#endif
