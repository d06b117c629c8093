/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_DIFF_TIMES_H
#define UTIL_REPORT_DIFF_TIMES_H

/* How the time profile changed between two runs. Times are the mean of a rank. */

#include "util/model/job.h"
#include "util/table/table.h"

enum time_metric { TIME_RUN, TIME_COMMUNICATING, TIME_WAITING, TIME_AT_SITE };

struct time_change {
	enum time_metric metric;
	const char *call; /* of a site, like the next, which is a module where it is unknown */
	const char *function;
	double ns[2];
	double shares[2];
	double error; /* the least difference that sampling does not explain */
	bool regressed;
};

struct time_changes {
	struct time_change *list; /* by metric, sites largest change first; empty without samples */
	size_t count;
};

void time_changes_find(struct time_changes *changes, const struct job *before,
		       const struct job *after);
/* Whether it rose by more than this percentage, and by more than the error. */
bool time_change_exceeds(const struct time_change *change, double percent);
/* "The run is 1.2 s (31%) shorter.", for the caller to free. There must be changes. */
char *time_changes_verdict(const struct time_changes *changes);

/* Its source is a struct time_changes. */
extern const struct table time_changes_table;

#endif
