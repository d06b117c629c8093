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

#define MOST_LINKS 40

/* FUSE carries DAOS, GlusterFS and sshfs, and autofs stands where a server is not yet mounted. */
static const char shared_types[] =
	"nfs|nfs4|lustre|gpfs|beegfs|panfs|ceph|cifs|smb3|9p|virtiofs|fuse|fuseblk|wekafs|pvfs2|"
	"afs|gfs2|ocfs2|dvs|autofs";

/* This is too large for the stack of an application's thread. */
struct walk {
	FILE *mounts; /* NULL if they cannot be read */
	char absolute[PATH_MAX]; /* the parts so far; "" for the root */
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

/* The mount with the longest name decides, and of several in one place the latest. */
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

/* If the latest part is a link, steps back from it and puts its target in front of the rest. */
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

		/* On a shared file system the part before may be a link, so ".." has to stay. */
		if (len == 2 && !strncmp(part, "..", len) && !is_shared(walk)) {
			go_up(walk->absolute);
		} else if (len != 1 || *part != '.') {
			snprintf(walk->absolute + end, PATH_MAX - end, "/%.*s", (int)len, part);
			if (after[strspn(after, "/")] && links < MOST_LINKS && !is_shared(walk) &&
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
	/* A relative path must not come to start at the root because the directory was removed. */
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
