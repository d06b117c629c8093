/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_DOCTOR_DOCTOR_H
#define UTIL_DOCTOR_DOCTOR_H

#include "util/command/command.h"
#include "util/system/mpi.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* some feature is out of reach */
	VERDICT_WARN, /* a job may record nothing, or run badly */
	VERDICT_FAIL, /* no job can be measured */
};

/* Prints one line of the screen. Any verdict but VERDICT_OK is followed by a fix. */
void doctor_find(enum verdict verdict, const char *topic, const char *format, ...) PRINTF(3, 4);
void doctor_fix(const char *format, ...) PRINTF(1, 2);

/* Adds a word to a list such as "a b", which may be NULL, unless it is there. */
void doctor_list(char **list, const char *word);

void check_libfabric(void);
void check_machine(void);
void check_mpi(void);

#endif
