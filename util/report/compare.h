/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_COMPARE_H
#define UTIL_REPORT_COMPARE_H

/* A comparison subtracts the tables of two runs, and judges which differences are changes. */

#include "util/views/changes.h"
#include "util/views/report.h"

/* A longer run may only have done more work, so its times are judged on request. */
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
	const struct table *table; /* If this is set, it is the only other table compared. */

	struct changes settings;
	struct changes times; /* It is empty unless both runs have a time profile. */
	struct changes ops;
	struct changes others;
	struct scaling scaling;
	double variation_ns; /* The runs' parts differ irregularly by this much in all. */
	double cpu_wait_ns; /* The worst rank was kept from a CPU for this much longer afterwards. */
	size_t regressions;
	bool has_judged; /* Both runs have something to which the threshold applies. */
	struct snapshot **snapshots;
	size_t snapshot_count;
};

void compare_runs(struct comparison *comparison);
/* Leaves the two reports to the caller. */
void comparison_free(struct comparison *comparison);

#endif
