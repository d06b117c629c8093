/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_CAUSES_H
#define UTIL_VIEWS_CAUSES_H

/* Prints who waits for whom, and what else went wrong. */

#include "util/views/report.h"

void print_causes(const struct report *report, FILE *out);

#endif
