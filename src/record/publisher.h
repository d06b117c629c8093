/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_PUBLISHER_H
#define SRC_RECORD_PUBLISHER_H

/*
 * A publisher copies a spool (see spool.h) into its node file (see node_file.h); each copy is an
 * update. Normally it is a background process, the agent, which stays until the spool's last member
 * has exited. If no agent can start, a member's thread or the fiscope command makes single updates.
 */

#include "src/record/spool.h"

enum publishing { PUBLISH_ONCE, PUBLISH_UNTIL_EMPTY };

/*
 * Does nothing if the spool has a publisher. This and publisher_sweep() can block on the file
 * server.
 */
void publisher_run(const char *spool_path, enum publishing how);
/* Publishes and removes the spools that killed jobs have left. */
void publisher_sweep(const char *root);

/* Returns true if the spool has no publisher and the caller has been chosen to start one. */
bool publisher_is_missing(const struct spool *spool);

/*
 * Requests an immediate update, and calls start if there is no publisher. Returns the update's
 * result (0 or a negative errno), or -ETIMEDOUT once the request or any one update has lasted
 * longer than timeout.
 */
int publisher_request(const struct spool *spool, uint64_t timeout,
		      void (*start)(const struct spool *spool));

#endif
