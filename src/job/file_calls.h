/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_FILE_CALLS_H
#define SRC_JOB_FILE_CALLS_H

/*
 * What the hooks do with files in the job directory, each as one step that an agent can take for
 * them. A call returns 0 or a negative errno.
 */

#include <limits.h>

#include "src/base/base.h"

enum file_verb {
	FILE_MAKE_DIR, /* as private_dir_make() does */
	FILE_REMOVE_DIR,
	FILE_REMOVE,
	FILE_LINK, /* makes a symbolic link whose text is the data, which is terminated */
	FILE_REPLACE, /* as file_replace() does */
	FILE_HOLD, /* makes a locked file; returns its descriptor, or 0 if an agent keeps that */
	FILE_CREATE, /* makes a file to append to, of which one is open at a time */
	FILE_APPEND, /* adds all of the data or none */
	FILE_CLOSE,
	/* The rest change nothing, and have a result. */
	FILE_READ_LINK,
	FILE_READ_OWN, /* -EPERM unless it is this user's file, and nobody else can write it */
	FILE_FIND_RANK, /* among the directory's records; the data is a struct rank_query */
};

/* Reading every record in every process is quadratic, so only a small job does. */
#define RANK_QUERY_MOST_RECORDS 256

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
	/* For a thread that is not the job's: it waits for as long as the process runs. */
	bool is_patient;
	char *result; /* terminated beyond its length, and for the caller to free */
	size_t result_len;
};

static inline bool file_verb_has_result(enum file_verb verb)
{
	return verb >= FILE_READ_LINK;
}

int file_call_run(struct file_call *call);
void file_calls_forked(void);

/*
 * A call goes to an agent as one message, which is cut after the path. With it go a file in memory
 * that holds the data and gets the result, and a pipe for the return value. The agent also answers
 * each call with a byte on the socket, which shows that it is alive again after a wait.
 */
struct file_message {
	uint32_t verb;
	char path[PATH_MAX];
};

enum { FILE_FD_DATA, FILE_FD_RETURN, FILE_FD_COUNT };

#endif
