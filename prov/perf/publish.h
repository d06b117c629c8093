/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PUBLISH_H
#define PROV_PERF_PUBLISH_H

/* On a network file system, a record is mapped from the node's spool and published from there. */

#include "src/record/format.h"

void publish_configure(void);
/* Decides whether the record at path is to live in the spool, and if so fills in the header. */
bool publish_plan(struct record_header *header, const char *dir, const char *path);

/* These do nothing for a record that is not published. */
void publish_first(void);
void publish_tick(void);
/* For a process whose ticks are about to stop; the record must already say so. */
void publish_idle(void);
/* The same at exit. Returns whether the record is a published one. */
bool publish_last(void);

void publish_forked(void);

#endif
