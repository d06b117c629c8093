/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/system/sandbox.h"

#define ROOT_UID 0
/* The owner of what root, or an unknown user, makes on an NFS server that squashes them. */
#define SQUASHED_UID 65534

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
	fd = fd_open(path, O_RDONLY | O_NONBLOCK);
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

bool dir_is_on_network(const char *dir)
{
	static const uint32_t magics[] = {
		0x6969, /* NFS */
		0x0bd00bd0, /* Lustre */
		0x47504653, /* GPFS */
		0x19830326, /* BeeGFS */
		0xaad7aaea, /* PanFS */
		0x00c36400, /* Ceph */
		0xff534d42, /* CIFS */
		0xfe534d42, /* SMB2 */
		0x01021997, /* 9p */
		0x65735546, /* FUSE: DAOS, GlusterFS, sshfs */
		0x18031977, /* WekaFS */
		0x20030528, /* OrangeFS */
		0x5346414f, /* AFS */
		0x01161970, /* GFS2 */
		0x7461636f, /* OCFS2 */
		0x3e3f, /* Cray DVS */
	};
	struct statfs status;

	if (statfs(dir, &status))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if ((uint32_t)status.f_type == magics[i])
			return true;
	return false;
}

bool within_file_size_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

int file_replace(const char *path, const void *bytes, size_t len)
{
	char partial[PATH_MAX + 32];
	int fd, error;

	if (!within_file_size_limit(len))
		return -EFBIG;
	/* Writers on two hosts may share a process id. */
	snprintf(partial, sizeof(partial), "%s.%d.%x.new", path, getpid(),
		 (unsigned int)clock_ns(CLOCK_MONOTONIC));
	fd = fd_open(partial, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return -errno;
	error = write_all(fd, bytes, len);
	if (close(fd) && !error)
		error = -errno;
	if (!error)
		error = file_rename(partial, path);
	if (error)
		unlink(partial);
	return error;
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
	/* Most ranks find it made, and so spare the file server a mkdir() for each parent. */
	error = lstat(name, &status) ? make_with_parents(name) : 0;
	if (lstat(name, &status))
		return error ? error : -errno;
	if (S_ISLNK(status.st_mode))
		return -ELOOP;
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;
	if (status.st_uid == geteuid() || status.st_uid == ROOT_UID)
		return 0;
	return status.st_uid == SQUASHED_UID && dir_is_on_network(name) ? 0 : -EPERM;
}

const char *private_dir_strerror(int error)
{
	if (error == -ELOOP)
		return "it is a symbolic link";
	if (error == -EPERM)
		return "another user owns it, or its file system forbids it";
	return strerror(-error);
}
