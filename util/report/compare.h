/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_COMPARE_H
#define UTIL_REPORT_COMPARE_H

/* A comparison subtracts the tables of two runs, and judges which differences are changes. */

#include "util/views/changes.h"
#include "util/views/report.h"

/* A longer run may only have done more work, so its times are judged only under --metric. */
#define DEFAULT_METRICS "errors,call-p50,call-p99,completion-p50,completion-p99"
#define TIME_METRICS "run-time,communication-time"

/* The list of times starts with these, and continues with the sites, largest change first. */
enum { RUN_TIME, COMMUNICATION_TIME, WAITING_TIME, OTHER_TIME, FIRST_SITE };

struct comparison {
	/* The caller sets these. */
	struct report runs[2];
	double threshold; /* It is negative if there is none. */
	/* The threshold applies to this comma list, or to the default if it is empty. */
	char metrics[sizeof(TIME_METRICS "," DEFAULT_METRICS)];
	bool detail;
	/* If this is set, "others" has the changes of this table alone. */
	const struct table *table;

	struct changes settings;
	struct changes times; /* It is empty unless both runs have a time profile. */
	struct changes ops;
	struct changes others;
	struct scaling scaling;
	/* This is the noise in the run time, estimated from parts of the runs. */
	double variation_ns;
	/* The longest wait of a rank for a CPU grew by this much in the second run. */
	double cpu_wait_ns;
	/* Most of the difference in run time is too large for a host's varying speed to explain. */
	bool is_beyond_drift;
	size_t regressions;
	bool has_judged; /* Both runs have something to which the threshold applies. */
	struct snapshot **snapshots;
	size_t snapshot_count;
};

void compare_runs(struct comparison *comparison);
/* Leaves the two reports to the caller. */
void comparison_free(struct comparison *comparison);

#endif
