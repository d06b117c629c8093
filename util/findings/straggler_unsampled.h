/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_STRAGGLER_UNSAMPLED_H
#define UTIL_FINDINGS_STRAGGLER_UNSAMPLED_H

#include "util/findings/findings.h"

void find_straggler_without_samples(const struct job *job, struct findings *findings);

#endif
