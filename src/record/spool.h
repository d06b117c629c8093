/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SPOOL_H
#define SRC_RECORD_SPOOL_H

/*
 * A spool is a node-local directory that holds one job's records until a publisher copies them to a
 * node file in the job directory; see publisher.h. Each copy is an update, and the spool's members
 * are the processes that write the records. Nothing here touches the job directory or calls
 * malloc(). Functions that return int return 0 or a negative errno.
 */

#include "src/base/base.h"

#define SPOOL_PATH_SIZE 384
#define SPOOL_JOB_DIR_SIZE 1024

/* Every process of a spool maps this from the file "state". Times are CLOCK_MONOTONIC. */
struct spool_state {
	uint64_t id; /* The id is part of the node file's name. */
	uint64_t publisher_started; /* The time is reset to 0 once the publisher has its lock. */
	uint64_t update_began; /* The time is 0 between updates. */
	uint64_t due; /* The next update is due at this time. */
	uint64_t interval; /* The user asked for this time between updates. */
	uint64_t period; /* This is the interval after backing off. */
	uint64_t published; /* This is nonzero once the node file exists. */
	char host[72];
	char job_dir[SPOOL_JOB_DIR_SIZE];
	char real_job_dir[SPOOL_JOB_DIR_SIZE]; /* This is empty until the directory exists. */
	uint32_t requested; /* This counts the requests for an immediate update. */
	uint32_t served; /* An update has followed this many of the requests. */
	int32_t error; /* This is the result of the latest update. */
	bool is_refused; /* The error means that the job directory cannot be created. */
	/*
	 * The last member has exited, or 'fiscope collect' or publisher_sweep() is clearing the
	 * spool.
	 */
	bool may_be_removed;
	bool is_removed;
};

/* Members and the publisher hold a lock, which the kernel releases even if they are killed. */
enum spool_role { SPOOL_VISITOR, SPOOL_MEMBER, SPOOL_PUBLISHER };

struct spool {
	char path[SPOOL_PATH_SIZE];
	struct spool_state *state; /* The state is NULL unless the spool is open. */
};

/* Visits each spool under root, which comes from local_dir_name(). */
void spool_each(const char *root, void (*visit)(const char *path, void *arg), void *arg);
void spool_each_record(const struct spool *spool, void (*visit)(const char *path, void *arg),
		       void *arg);
bool spool_belongs_to(const char *path, const char *job_dir);

/* Joins or creates this node's spool for the job directory. A forked child is not a member. */
int spool_join(struct spool *spool, const char *root, const char *job_dir, const char *host,
	       uint64_t interval);
/* Opens an existing spool. A second publisher gets -EBUSY. */
int spool_open(struct spool *spool, const char *path, enum spool_role role);
void spool_close(struct spool *spool);

bool spool_has(const struct spool *spool, enum spool_role role);
/* Removes the spool and its records, unless it has a member. */
void spool_remove(const struct spool *spool);

/* This counts the spool's other live processes that have not begun to exit. */
struct spool_members {
	unsigned int running;
	unsigned int idle; /* These processes are stopped, or have no fabric open. */
};

struct spool_members spool_members(const struct spool *spool, const char *own_record);

/* Returns a number that is unlikely to equal another process's. */
uint64_t spool_random(void);

#endif
