/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_FILE_CALLS_H
#define SRC_JOB_FILE_CALLS_H

/*
 * The hooks use files in the job directory through these calls, so that the fiscope-agent process
 * (see agent.h) can run each one for them. A call that fails returns a negative errno.
 */

#include <limits.h>

#include "src/base/base.h"

enum file_verb {
	FILE_MAKE_DIR, /* Calls private_dir_make(). */
	FILE_REMOVE_DIR,
	FILE_REMOVE,
	FILE_LINK, /* Creates a symbolic link to the data, which is a string. */
	FILE_REPLACE, /* Calls file_replace(). */
	FILE_HOLD, /* Creates a locked file. Returns its descriptor, or 0 if an agent keeps that. */
	FILE_CREATE, /* Creates a file for appending. Only one is open at a time. */
	FILE_APPEND, /* Appends all of the data or none. */
	FILE_CLOSE,
	/* The verbs from here on change nothing. */
	/*
	 * Reads a file into file_call.result, but fails with -EPERM unless this user owns it and
	 * alone can write it.
	 */
	FILE_READ_OWN,
	FILE_READ_RANK, /* Returns the rank that is the text of a symbolic link. */
	/*
	 * Returns the rank that has a struct rank_query's address, in the record files that the
	 * job's processes write to the directory.
	 */
	FILE_FIND_RANK,
};

/* Reading every record in every process is quadratic, so only a job up to this size does it. */
#define RANK_QUERY_MAX_RECORDS 256

struct rank_query {
	char host[72];
	uint32_t addr_format;
	uint32_t len;
	unsigned char address[512];
};

struct file_call {
	enum file_verb verb;
	const char *path;
	const void *data;
	size_t len;
	/* Our own threads set this, to wait for the agent with no timeout. */
	bool has_no_timeout;
	char *result; /* The result ends in a NUL, and the caller frees it. */
	size_t result_len;
};

static inline bool file_verb_reads(enum file_verb verb)
{
	return verb >= FILE_READ_OWN;
}

int file_call_run(struct file_call *call);
void file_calls_forked(void);

/*
 * A call goes to the agent as one message, which ends after the path. It carries two descriptors: a
 * memfd that holds the data and gets the result, and a pipe for the return value. The agent also
 * answers each call with a byte on the socket, which shows that it has recovered from a stall.
 */
struct file_message {
	uint32_t verb;
	char path[PATH_MAX];
};

enum { FILE_FD_DATA, FILE_FD_RETURN, FILE_FD_COUNT };

#endif
