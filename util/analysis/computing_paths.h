/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_COMPUTING_PATHS_H
#define UTIL_ANALYSIS_COMPUTING_PATHS_H

/*
 * This places the samples of a rank's time outside MPI in the program's call paths, and in time. A
 * sample has only its innermost frames, so the MPI calls before and after it supply the callers. A
 * stretch is the time between two consecutive MPI calls.
 */

#include "util/model/activity.h"
#include "util/model/computing.h"

#define MAX_PATH_DEPTH 96

struct computing_path {
	const struct frame *frames[MAX_PATH_DEPTH]; /* The outermost is first. */
	size_t depth;
	const struct frame *state; /* Its name is the sample's state, such as "[blocked]". */
	const struct computing_sample *sample; /* This is one of the path's samples. */
	uint64_t ns;
};

/*
 * Visits the paths of the ranks that the filter admits. Each rank's time outside MPI is divided
 * among its paths in proportion to their samples.
 */
void computing_paths_each(const struct job *job,
			  void (*visit)(const struct computing_path *path, void *arg), void *arg);

/* Returns the innermost function with a name, or NULL. */
const struct frame *sampled_function(const struct computing_sample *sample);
/* Returns "[computing]", "[blocked]" or the like. */
const char *sampled_state(const struct computing_sample *sample);

/* The samples of one stretch divide it evenly, in their order. */
struct placed_sample {
	const struct computing_sample *sample;
	struct span span;
	size_t first, end; /* These bound the indexes of the stretch's samples. */
};

/* Steps through a rank's samples, from a zeroed one. Returns false after the last. */
bool placed_sample_next(const struct computing *computing, struct placed_sample *placed);

#define PLACED_SAMPLE_EACH(name, computing) \
	for (struct placed_sample name = { 0 }; placed_sample_next(computing, &(name));)

#endif
