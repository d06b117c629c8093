/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_ATTACH_H
#define UTIL_REPORT_ATTACH_H

#include "util/model/job.h"

/*
 * Takes the real stack of each running process of this host whose record does not say where it is,
 * in place of its last sample. Says on stderr where that fails.
 */
void attach_to_processes(struct job *job);

#endif
