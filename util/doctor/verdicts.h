/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_DOCTOR_VERDICTS_H
#define UTIL_DOCTOR_VERDICTS_H

#include "util/command/command.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* Some feature is unavailable. */
	VERDICT_WARN, /* A job may record nothing, or run badly. */
	VERDICT_FAIL, /* No job can be measured. */
};

/* Prints one check's result. The caller follows any verdict but VERDICT_OK with doctor_fix(). */
void doctor_report(enum verdict verdict, const char *topic, const char *format, ...) PRINTF(3, 4);
void doctor_fix(const char *format, ...) PRINTF(1, 2);

enum verdict doctor_worst(void);

#endif
