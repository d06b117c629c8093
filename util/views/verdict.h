/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_VERDICT_H
#define UTIL_VIEWS_VERDICT_H

/* The verdict here is the few sentences that open a report. */

#include "util/views/report.h"

/* Returns a line for each sentence. The caller frees the text. */
char *report_verdict(const struct report *report);

#endif
