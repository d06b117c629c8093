/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/run/trace.h"

/* The last member may remove the directory while we wait for its lock, so this retries. */
static int lock_directory(struct share *share)
{
	for (;;) {
		int error = private_dir_make(share->path);
		struct stat held, named;

		if (error)
			return error;
		share->directory =
			open(share->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (share->directory < 0 && errno == ENOENT)
			continue;
		if (share->directory < 0 || flock(share->directory, LOCK_EX) ||
		    fstat(share->directory, &held))
			return -errno;
		if (!lstat(share->path, &named) && named.st_ino == held.st_ino)
			return held.st_uid == geteuid() ? 0 : -EPERM;
		close(share->directory);
	}
}

int share_join(struct share *share, const char *name)
{
	bool first;
	int error;

	share->path = must_format("%s/fiscope-lttng-%u-%s", setting_text(SETTING_SCOPE_LOCAL_DIR),
				  geteuid(), name);
	error = lock_directory(share);
	if (!error) {
		share->members =
			openat(share->directory, "members", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		error = share->members < 0 ? -errno : 0;
	}
	if (error) {
		say("cannot use %s: %s; set FI_SCOPE_LOCAL_DIR to another node-local directory",
		    share->path, private_dir_strerror(error));
		free(share->path);
		share->path = NULL;
		return -1;
	}
	first = !flock(share->members, LOCK_EX | LOCK_NB);
	flock(share->members, LOCK_SH);
	return first;
}

void share_admit(const struct share *share)
{
	flock(share->directory, LOCK_UN);
}

static void close_share(struct share *share)
{
	close(share->members);
	close(share->directory);
	free(share->path);
	share->path = NULL;
}

bool share_leave(struct share *share)
{
	flock(share->directory, LOCK_EX);
	if (!flock(share->members, LOCK_EX | LOCK_NB))
		return true;
	close_share(share);
	return false;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	remove(path);
	return 0;
}

void share_remove(struct share *share)
{
	nftw(share->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	close_share(share);
}

bool share_has(const struct share *share, const char *file)
{
	return !faccessat(share->directory, file, F_OK, 0);
}

void share_put(const struct share *share, const char *file, const char *text)
{
	int fd = openat(share->directory, file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0)
		return;
	write_all(fd, text, strlen(text));
	close(fd);
}
