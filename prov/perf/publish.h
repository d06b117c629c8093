/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PUBLISH_H
#define PROV_PERF_PUBLISH_H

/*
 * If the job directory is on a network file system, the record is kept in a node-local directory,
 * the spool, and is published (copied) from there; see src/record/publisher.h. Nothing here waits
 * for longer than AGENT_TIMEOUT_NS.
 */

#include "src/record/format.h"

void publish_configure(void);
/* Returns the job directory if the record is to be published there, or else NULL. */
const char *publish_destination(void);
/* Chooses the record's path in the spool. On failure it prints a message and returns false. */
bool publish_plan(struct record_header *header, const char *dir, const char *name);

/* These do nothing for a record that is not published. */
void publish_first(void);
void publish_tick(void);
/* Call this before the calls to publish_tick() stop, once the record has RECORD_IDLE. */
void publish_idle(void);
/* Call this at exit. Returns false if the record will never reach the job directory. */
bool publish_last(void);

void publish_forked(void);

#endif
