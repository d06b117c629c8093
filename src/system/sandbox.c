/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "src/job/settings.h"

static bool sandboxed;

static void read_setting(void)
{
	sandboxed = setting_value(SETTING_SCOPE_SANDBOX);
}

bool is_sandboxed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_setting);
	return sandboxed;
}

int file_rename(const char *from, const char *to)
{
	if (!is_sandboxed())
		return rename(from, to) ? -errno : 0;
	unlink(to);
	if (link(from, to))
		return -errno;
	unlink(from);
	return 0;
}

static int write_zeroes(int fd, size_t from, size_t to)
{
	static const char zeroes[4096];
	ssize_t written;

	if (lseek(fd, (off_t)from, SEEK_SET) < 0)
		return -errno;
	for (; from<to; from += written> 0 ? (size_t)written : 0) {
		written = write(fd, zeroes, min_u64(to - from, sizeof(zeroes)));
		if (written < 0 && errno != EINTR)
			return -errno;
	}
	return 0;
}

int file_allocate(int fd, size_t from, size_t to)
{
	int error;

	if (is_sandboxed())
		return write_zeroes(fd, from, to);
	do
		error = posix_fallocate(fd, (off_t)from, (off_t)(to - from));
	while (error == EINTR);
	return -error;
}
