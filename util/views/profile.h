/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PROFILE_H
#define UTIL_VIEWS_PROFILE_H

/* Views of the time profile, beside those in tables.def. */

#include "util/views/report.h"

/* "42% of the time is communication, nearly all of it waiting.", for the caller to free; or NULL. */
char *profile_sentence(const struct job *job);
/* Stacks for flamegraph.pl and speedscope, in microseconds of communication. */
void report_print_folded(const struct report *report, FILE *out);

/* Null if there is no whole. */
struct value as_share(uint64_t part, uint64_t whole);

/* The first few rows of sites_table, with no notes. */
extern const struct table top_sites_table;

#endif
