/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/text/text.h"

#define MAX_LINKS 40

/* DAOS, GlusterFS and sshfs use FUSE, and autofs marks a server that is not mounted yet. */
static const char shared_types[] =
	"nfs|nfs4|lustre|gpfs|beegfs|panfs|ceph|cifs|smb3|9p|virtiofs|fuse|fuseblk|wekafs|pvfs2|"
	"afs|gfs2|ocfs2|dvs|autofs";

/* This is too large for the stack of an application's thread. */
struct walk {
	FILE *mounts; /* This is NULL if the mount table cannot be read. */
	char absolute[PATH_MAX]; /* This is the path resolved so far, and empty for the root. */
	char rest[PATH_MAX];
	char scratch[PATH_MAX];
};

static FILE *open_mounts(void)
{
	int fd = fd_open("/proc/self/mounts", O_RDONLY);
	FILE *mounts = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !mounts)
		close(fd);
	return mounts;
}

/* The mount point with the longest matching prefix decides. Of equal ones, the latest wins. */
static bool is_shared(struct walk *walk)
{
	const char *path = walk->absolute;
	struct mntent mount;
	bool shared = false;
	size_t longest = 0;

	if (!walk->mounts)
		return false;
	rewind(walk->mounts);
	while (getmntent_r(walk->mounts, &mount, walk->scratch, sizeof(walk->scratch))) {
		size_t len = strcmp(mount.mnt_dir, "/") ? strlen(mount.mnt_dir) : 0;

		if (len < longest || strncmp(path, mount.mnt_dir, len) != 0 ||
		    (path[len] && path[len] != '/'))
			continue;
		longest = len;
		mount.mnt_type[strcspn(mount.mnt_type, ".")] = '\0';
		shared = text_list_find(shared_types, '|', mount.mnt_type) >= 0;
	}
	return shared;
}

static void go_up(char *absolute)
{
	if (*absolute)
		*strrchr(absolute, '/') = '\0';
}

/* If the last resolved component is a link, replaces it by its target, ahead of the rest. */
static bool follow_link(struct walk *walk, const char *after)
{
	ssize_t len = readlink(walk->absolute, walk->scratch, PATH_MAX);

	if (len <= 0 || (size_t)len + strlen(after) >= PATH_MAX)
		return false;
	text_copy(walk->scratch + len, PATH_MAX - (size_t)len, after);
	TEXT_COPY(walk->rest, walk->scratch);
	go_up(walk->absolute);
	if (*walk->rest == '/')
		*walk->absolute = '\0';
	return true;
}

static void resolve(struct walk *walk)
{
	unsigned int links = 0;

	for (const char *part = walk->rest; *(part += strspn(part, "/"));) {
		size_t len = strcspn(part, "/"), end = strlen(walk->absolute);
		const char *after = part + len;

		/*
		 * On a shared file system the previous component may be a link, so ".." must stay.
		 */
		if (len == 2 && !strncmp(part, "..", len) && !is_shared(walk)) {
			go_up(walk->absolute);
		} else if (len != 1 || *part != '.') {
			snprintf(walk->absolute + end, PATH_MAX - end, "/%.*s", (int)len, part);
			if (after[strspn(after, "/")] && links < MAX_LINKS && !is_shared(walk) &&
			    follow_link(walk, after)) {
				links++;
				after = walk->rest;
			}
		}
		part = after;
	}
}

bool path_locate(const char *path, char *absolute)
{
	struct walk *walk = malloc(sizeof(*walk));
	bool shared;

	if (!walk) {
		if (absolute && absolute != path)
			text_copy(absolute, PATH_MAX, path);
		return false;
	}
	walk->mounts = open_mounts();
	TEXT_COPY(walk->rest, path);
	/* If the working directory was removed, a relative path must not start from the root. */
	if (*path != '/' && !getcwd(walk->absolute, PATH_MAX))
		TEXT_COPY(walk->absolute, "/proc/self/cwd");
	else if (*path == '/' || !strcmp(walk->absolute, "/"))
		*walk->absolute = '\0';
	resolve(walk);
	shared = is_shared(walk);
	if (absolute)
		text_copy(absolute, PATH_MAX, *walk->absolute ? walk->absolute : "/");
	if (walk->mounts)
		fclose(walk->mounts);
	free(walk);
	return shared;
}

bool dir_is_on_network(const char *dir)
{
	return path_locate(dir, NULL);
}
