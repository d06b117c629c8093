/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SPOOL_H
#define SRC_RECORD_SPOOL_H

/*
 * A node-local directory that holds the records of one job, until they reach a node file in its
 * job directory; see publisher.h. Nothing here touches the job directory, or calls malloc().
 * Functions that return int return 0 or a negative errno.
 */

#include "src/base/base.h"

#define SPOOL_PATH_SIZE 384
#define SPOOL_JOB_DIR_SIZE 1024

/* The file "state", which all its processes map. Times are CLOCK_MONOTONIC. */
struct spool_state {
	uint64_t id; /* names the node file */
	uint64_t publisher_started; /* 0 once that one has its lock */
	uint64_t update_began; /* 0 between updates */
	uint64_t due; /* of the next update */
	uint64_t interval; /* the wanted time between updates */
	uint64_t period; /* the same after backing off */
	uint64_t published; /* nonzero once the node file exists */
	char host[72];
	char job_dir[SPOOL_JOB_DIR_SIZE];
	char real_job_dir[SPOOL_JOB_DIR_SIZE]; /* "" until the directory has been made */
	uint32_t requested; /* counts requests for an update at once */
	uint32_t served; /* those of them that an update has followed */
	int32_t error; /* of the latest update */
	bool is_refused; /* the error means that the job directory cannot be made */
	bool may_be_removed; /* its last member has exited, or somebody collects it */
	bool is_removed;
};

/* Members and the publisher hold a lock, which the kernel releases however they end. */
enum spool_role { SPOOL_VISITOR, SPOOL_MEMBER, SPOOL_PUBLISHER };

struct spool {
	char path[SPOOL_PATH_SIZE];
	struct spool_state *state; /* NULL unless it is open */
};

/* Visits the spools in a directory that local_dir_name() gave. */
void spool_each(const char *root, void (*visit)(const char *path, void *arg), void *arg);
void spool_each_record(const struct spool *spool, void (*visit)(const char *path, void *arg),
		       void *arg);
bool spool_belongs_to(const char *path, const char *job_dir);

/* Joins this node's spool for the job directory, or makes it. A forked child is not a member. */
int spool_join(struct spool *spool, const char *root, const char *job_dir, const char *host,
	       uint64_t interval);
/* Opens one that exists. It can have one publisher, and another gets -EBUSY. */
int spool_open(struct spool *spool, const char *path, enum spool_role role);
void spool_close(struct spool *spool);

bool spool_has(const struct spool *spool, enum spool_role role);
/* Removes it with its records, unless it has a member. */
void spool_remove(const struct spool *spool);

/* The spool's living processes that have not begun to exit, but for the one with this record. */
struct spool_census {
	unsigned int running;
	unsigned int resting; /* stopped, or with no fabric open */
};

struct spool_census spool_census(const struct spool *spool, const char *own_record);

/* A number that is unlikely to be another process's. */
uint64_t spool_random(void);

#endif
