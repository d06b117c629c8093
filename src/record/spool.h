/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SPOOL_H
#define SRC_RECORD_SPOOL_H

/*
 * A node-local directory that holds the records of one job, until they reach a node file in its
 * job directory. Any process may publish them all, under a lease that expires if it is stopped.
 * The last to leave, or whoever comes by later, publishes once more and removes the spool.
 * Nothing here calls malloc(). Functions that return int return 0 or a negative errno.
 */

#include "src/base/base.h"

#define SPOOL_PATH_SIZE 384

/* The file "state", which all its processes map. Times are CLOCK_MONOTONIC. */
struct spool_state {
	uint64_t id; /* names the node file */
	uint64_t lease_holder; /* 0 for none */
	uint64_t lease_expiry;
	uint64_t due; /* of the next update */
	uint64_t interval; /* the wanted time between updates */
	uint64_t period; /* the same after backing off */
	uint64_t published; /* nonzero once the node file exists */
	char host[72];
	char job_dir[1024];
};

struct spool {
	char path[SPOOL_PATH_SIZE];
	struct spool_state *state; /* NULL unless it is joined */
	uint64_t lease; /* our token */
	bool took_lease_over;
};

/* Sets root to the directory of this user's spools. */
void spool_root(char root[SPOOL_PATH_SIZE]);
void spool_each(const char *root, void (*visit)(const char *path, void *arg), void *arg);
bool spool_belongs_to(const char *path, const char *job_dir);

/* Joins this node's spool for the job directory, or makes it. A forked child is not a member. */
int spool_join(struct spool *spool, const char *root, const char *job_dir, const char *host,
	       uint64_t interval);
/* Joins one that exists. */
int spool_visit(struct spool *spool, const char *path);
void spool_leave(struct spool *spool);

bool spool_take_lease(struct spool *spool);
/* Returns whether we still hold it. It lasts two seconds. */
bool spool_renew_lease(struct spool *spool);
void spool_drop_lease(struct spool *spool);
/* Updates the node file, sets when the next update is due, and drops the lease. */
int spool_publish(struct spool *spool);
/* The same after waiting a little for the lease; -EBUSY if it stays taken. */
int spool_publish_now(struct spool *spool);

/* Publishes and removes a spool that has no members; -EBUSY if it has. */
int spool_finish(const char *path);

/* How many of the spool's processes, this one aside, are running, and how many are stopped. */
struct spool_census {
	unsigned int running;
	unsigned int stopped;
};

struct spool_census spool_census(const struct spool *spool, const char *own_record);

#endif
