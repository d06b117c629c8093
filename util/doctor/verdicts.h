/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_DOCTOR_VERDICTS_H
#define UTIL_DOCTOR_VERDICTS_H

#include "util/command/command.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* some feature is out of reach */
	VERDICT_WARN, /* a job may record nothing, or run badly */
	VERDICT_FAIL, /* no job can be measured */
};

/* Prints one line of the screen. Any verdict but VERDICT_OK is followed by a fix. */
void doctor_find(enum verdict verdict, const char *topic, const char *format, ...) PRINTF(3, 4);
void doctor_fix(const char *format, ...) PRINTF(1, 2);

enum verdict doctor_worst(void);

#endif
