/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PUBLISH_H
#define PROV_PERF_PUBLISH_H

/*
 * On a network file system, a record is mapped from the node's spool and published from there.
 * Nothing here waits for longer than AGENT_PATIENCE_NS.
 */

#include "src/record/format.h"

void publish_configure(void);
/* The job directory if the record is to be published there, or else NULL. */
const char *publish_destination(void);
/* Gives the record of this name a place in the spool. Returns false, after a message, for none. */
bool publish_plan(struct record_header *header, const char *dir, const char *name);

/* These do nothing for a record that is not published. */
void publish_first(void);
void publish_tick(void);
/* For a process whose ticks are about to stop; the record must already say so. */
void publish_idle(void);
/* The same at exit. Returns false if the record will never reach the job directory. */
bool publish_last(void);

void publish_forked(void);

#endif
