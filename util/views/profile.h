/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PROFILE_H
#define UTIL_VIEWS_PROFILE_H

/* These show the time profile other than as tables. */

#include "util/views/report.h"

/* With fewer samples than this inside MPI, they cannot tell what that time was spent on. */
#define MIN_SAMPLES_IN_MPI 20

/* Returns a sentence such as "42% of the time is in MPI." for the caller to free, or NULL. */
char *profile_sentence(const struct job *job);
/* Prints folded stacks for flamegraph.pl and speedscope, with times in microseconds. */
void report_print_folded(const struct report *report, FILE *out);

/* Says how the shares were measured, and what they leave out. */
void note_profile_method(struct rows *rows, const struct job *job);

#endif
