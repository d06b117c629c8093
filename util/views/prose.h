/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_PROSE_H
#define UTIL_VIEWS_PROSE_H

/* These write the sentences at the top of a document. The caller frees those that are returned. */

#include "util/views/report.h"

/* Returns text such as "4 processes over tcp, libfabric 1.17, 2 s; 1 killed". */
char *job_summary(const struct job *job);
/* Returns NULL unless flow rules altered the traffic. */
char *rules_warning(const struct job *job);

/* Prints one item of a list, wrapped if out is a terminal. */
void print_bullet(const char *text, FILE *out);
/* Prints an item for each finding, with the findings that it explains beneath it. */
void print_folded_findings(const struct findings *findings, FILE *out);

#endif
