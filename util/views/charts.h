/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_CHARTS_H
#define UTIL_VIEWS_CHARTS_H

/* These draw the figures of the HTML report. None grows with the number of ranks. */

#include <stdio.h>

#include "util/model/job.h"

/* These show the time profile, and need enough samples for shares_are_telling() to hold. */
void chart_causes(const struct job *job, FILE *out);
void chart_time_by_rank(const struct job *job, FILE *out);
void chart_time_by_node(const struct job *job, FILE *out);
void chart_sites(const struct job *job, FILE *out);
void chart_activity(const struct job *job, FILE *out);
void chart_callers(const struct job *job, FILE *out);

/* These show libfabric's latency and throughput over the whole job. */
void chart_distributions(const struct job *job, FILE *out);
void chart_sizes(const struct job *job, FILE *out);
void chart_throughput(const struct job *job, FILE *out);

/* These show the traffic of each rank, or of each pair. */
void chart_mpi_heat_map(const struct job *job, bool logarithmic, FILE *out);
void chart_heat_maps(const struct job *job, bool logarithmic, FILE *out);
void chart_latency_by_rank(const struct job *job, FILE *out);
void chart_bytes_by_rank(const struct job *job, FILE *out);

#endif
