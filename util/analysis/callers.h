/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_CALLERS_H
#define UTIL_ANALYSIS_CALLERS_H

/*
 * This finds the callers of a site, which is a line that makes an MPI or libfabric call. Programs
 * often reach MPI through wrappers, so the callers are the frames at which the site's call paths
 * first diverge, going outwards. If they never diverge, the caller is the first frame in another
 * module, or else simply the next frame.
 */

#include "util/analysis/shares.h"

/* Fills site->callers from the site's call paths. The map's values are struct path_times. */
void callers_find(struct site_times *site, const struct map *paths);

#endif
