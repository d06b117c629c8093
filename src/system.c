/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void sleep_ns(uint64_t ns)
{
	struct timespec span = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

	while (nanosleep(&span, &span) && errno == EINTR)
		;
}

ssize_t read_small_file(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t len;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	text[0] = '\0';
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	len = read(fd, text, size - 1);
	if (len < 0)
		len = -errno;
	close(fd);
	if (len > 0 && text[len - 1] == '\n')
		len--;
	if (len >= 0)
		text[len] = '\0';
	return len;
}

int write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t written = write(fd, (const char *)bytes + done, len - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		if (written > 0)
			done += (size_t)written;
	}
	return 0;
}

bool within_file_size_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

static int make_with_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

int private_dir_make(const char *path)
{
	size_t len = strlen(path);
	char name[PATH_MAX];
	struct stat status;
	int error;

	if (!len || len >= sizeof(name))
		return len ? -ENAMETOOLONG : -ENOENT;
	/* A trailing slash would make lstat() follow a link. */
	while (len > 1 && path[len - 1] == '/')
		len--;
	memcpy(name, path, len);
	name[len] = '\0';
	error = make_with_parents(name);
	if (lstat(name, &status))
		return error ? error : -errno;
	if (S_ISLNK(status.st_mode))
		return -ELOOP;
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;
	return status.st_uid == geteuid() ? 0 : -EPERM;
}

const char *private_dir_strerror(int error)
{
	if (error == -ELOOP)
		return "it is a symbolic link";
	if (error == -EPERM)
		return "another user owns it, or its file system forbids it";
	return strerror(-error);
}
