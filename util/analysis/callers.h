/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_CALLERS_H
#define UTIL_ANALYSIS_CALLERS_H

/*
 * This finds who calls a site. Programs reach MPI through wrappers, each of which is one place that
 * many others call. So a site's callers are the frames at which its paths diverge, going outwards.
 * If they never diverge, the caller is the first frame in another module, or else simply the next.
 */

#include "util/analysis/shares.h"

/* Fills site->callers from its paths, which are path_times. */
void callers_find(struct site_times *site, const struct map *paths);

#endif
