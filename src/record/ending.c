/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/ending.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/descriptor.h"
#include "src/text/text.h"

struct ending {
	const char *prefix; /* The record's file name starts with this. */
	uint64_t since;
	int wait_status;
};

/* Updates the header in place, and only if the record's process has gone. */
static void note_in_file(const char *path, const struct ending *ending)
{
	bool signalled = WIFSIGNALED(ending->wait_status);
	uint32_t value = signalled ?
				 (uint32_t)WTERMSIG(ending->wait_status) :
				 RECORD_STATUS_KNOWN | (uint32_t)WEXITSTATUS(ending->wait_status);
	int fd = fd_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
	struct record_header header;

	if (fd < 0)
		return;
	if (!record_has_writer(fd) && read(fd, &header, sizeof(header)) == sizeof(header) &&
	    !memcmp(header.magic, RECORD_MAGIC, sizeof(header.magic)) &&
	    header.version == RECORD_VERSION && !(header.flags & RECORD_EXITED) &&
	    header.started + header.wall_offset >= ending->since)
		(void)!pwrite(fd, &value, sizeof(value),
			      signalled ? offsetof(struct record_header, end_signal) :
					  offsetof(struct record_header, exit_status));
	close(fd);
}

static void note_if_named(const char *path, void *arg)
{
	const struct ending *ending = arg;

	if (!strncmp(strrchr(path, '/') + 1, ending->prefix, strlen(ending->prefix)))
		note_in_file(path, ending);
}

void record_note_ending(const char *dir, const char *host, pid_t pid, uint64_t since,
			int wait_status)
{
	char prefix[NAME_MAX];

	snprintf(prefix, sizeof(prefix), "%s.%d.", host, pid);
	text_make_file_name(prefix);
	record_dir_each(dir, note_if_named, &(struct ending){ prefix, since, wait_status });
}
