/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_CORRECTIONS_H
#define UTIL_MODEL_CORRECTIONS_H

/* What a record counts as libfabric told it, but a reader would misread. */

#include "util/model/job.h"

/* Changes a record that has been loaded, before any part merges it. */
void record_correct(struct record *record);

#endif
