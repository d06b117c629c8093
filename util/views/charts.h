/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_CHARTS_H
#define UTIL_VIEWS_CHARTS_H

/* The figures of the HTML report. None grows with the number of ranks. */

#include <stdio.h>

#include "util/model/job.h"

/* chart_profile.c: three figures, or none if there are too few samples. */
void chart_profile(const struct job *job, FILE *out);

/* chart_times.c */
void chart_distributions(const struct job *job, FILE *out);
void chart_sizes(const struct job *job, FILE *out);
void chart_throughput(const struct job *job, FILE *out);

/* chart_ranks.c */
void chart_mpi_heat_map(const struct job *job, bool logarithmic, FILE *out);
void chart_heat_maps(const struct job *job, bool logarithmic, FILE *out);
void chart_latency_by_rank(const struct job *job, FILE *out);
void chart_bytes_by_rank(const struct job *job, FILE *out);

#endif
