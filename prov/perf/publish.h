/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PUBLISH_H
#define PROV_PERF_PUBLISH_H

/* On a network file system, a record is mapped from a node-local file and copied over. */

#include "src/record/format.h"

void publish_configure(void);
/* Decides whether the record at path is to be a copy, and if so fills in the header. */
bool publish_plan(struct record_header *header, const char *dir, const char *path);

/* These do nothing for a record that is not published. */
void publish_now(const struct record_header *header);
void publish_tick(const struct record_header *header, uint64_t now);
/* Also removes the node-local file. Returns whether the record is a published one. */
bool publish_last(const struct record_header *header);

void publish_forked(void);

#endif
