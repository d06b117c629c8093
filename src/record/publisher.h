/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_PUBLISHER_H
#define SRC_RECORD_PUBLISHER_H

/*
 * Copies a spool into its node file. The publisher is an agent that stays until the spool's last
 * member has gone. Where there is none, a thread of a member or the command makes single updates.
 */

#include "src/record/spool.h"

enum publishing { PUBLISH_ONCE, PUBLISH_UNTIL_DESERTED };

/* These two wait on job directories. The first does nothing if the spool has a publisher. */
void publisher_run(const char *spool_path, enum publishing how);
/* Publishes and removes the spools that killed jobs have left. */
void publisher_sweep(const char *root);

/* Whether the spool has no publisher, and it falls to the caller to start one. */
bool publisher_is_missing(const struct spool *spool);

/*
 * Asks for an update at once, and calls start if there is nobody to make it. Returns its negative
 * errno or 0, or -ETIMEDOUT once the request or any one update has lasted longer than patience.
 */
int publisher_request(const struct spool *spool, uint64_t patience,
		      void (*start)(const struct spool *spool));

#endif
