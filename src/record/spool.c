/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/map.h"
#include "src/record/reader.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define SPOOL_SUFFIX ".spool"
#define STATE_FILE "/state"
#define FILE_PATH_SIZE (SPOOL_PATH_SIZE + NAME_MAX + 1)
/* A job directory may have this many spools at once, counting old ones not yet removed. */
#define MAX_SPOOLS 64
#define STOPPED_AFTER_NS NS_PER_S

static void each_file(const char *dir, const char *suffix,
		      void (*visit)(const char *path, void *arg), void *arg)
{
	struct directory files = { .fd = fd_open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW) };
	char path[FILE_PATH_SIZE];

	for (const char *name; (name = directory_next(&files));) {
		const char *dot = strrchr(name, '.');

		if (dot && !strcmp(dot, suffix) &&
		    snprintf(path, sizeof(path), "%s/%s", dir, name) < (int)sizeof(path))
			visit(path, arg);
	}
}

void spool_each(const char *root, void (*visit)(const char *path, void *arg), void *arg)
{
	struct stat status;

	/* The root must be ours, or another user could choose where we write. */
	if (!lstat(root, &status) && status.st_uid == geteuid())
		each_file(root, SPOOL_SUFFIX, visit, arg);
}

void spool_each_record(const struct spool *spool, void (*visit)(const char *path, void *arg),
		       void *arg)
{
	each_file(spool->path, RECORD_SUFFIX, visit, arg);
}

static int open_state(const struct spool *spool, int flags)
{
	char path[FILE_PATH_SIZE];
	int fd;

	snprintf(path, sizeof(path), "%s" STATE_FILE, spool->path);
	fd = fd_open(path, O_RDWR | O_NOFOLLOW | flags);
	return fd < 0 ? -errno : fd;
}

bool spool_belongs_to(const char *path, const char *job_dir)
{
	struct spool spool = { 0 };
	struct spool_state state = { 0 };
	bool belongs;
	int fd;

	TEXT_COPY(spool.path, path);
	fd = open_state(&spool, 0);
	if (fd < 0)
		return false;
	belongs = read(fd, &state, sizeof(state)) > 0 &&
		  (!strncmp(state.job_dir, job_dir, sizeof(state.job_dir)) ||
		   !strncmp(state.real_job_dir, job_dir, sizeof(state.real_job_dir)));
	close(fd);
	return belongs;
}

/* Writing one byte past the state allocates it without overwriting what another member wrote. */
static int allocate_state(int fd)
{
	if (!within_file_size_limit(sizeof(struct spool_state) + 1))
		return -EFBIG;
	return lseek(fd, sizeof(struct spool_state), SEEK_SET) < 0 ? -errno : write_all(fd, "", 1);
}

/* Each role locks a byte of its own in the state file. */
static struct flock lock_of(enum spool_role role, short type)
{
	return (struct flock){ .l_type = type, .l_start = role, .l_len = 1 };
}

static bool is_locked(int fd, enum spool_role role)
{
	struct flock lock = lock_of(role, F_WRLCK);

	return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

/* The mmap() keeps the file lock held, so no descriptor stays open that the job might close. */
static int map_state(struct spool *spool, int fd, enum spool_role role)
{
	struct flock lock = lock_of(role, role == SPOOL_PUBLISHER ? F_WRLCK : F_RDLCK);
	struct stat status;
	int error = 0;
	void *state = NULL;

	if (fcntl(fd, F_OFD_SETLK, &lock) || fstat(fd, &status) || !status.st_nlink)
		error = -EBUSY;
	else if ((size_t)status.st_size <= sizeof(*spool->state))
		error = allocate_state(fd);
	if (!error) {
		state = mmap(NULL, sizeof(*spool->state), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			     0);
		error = state == MAP_FAILED ? -errno : 0;
	}
	if (!error) {
		madvise(state, sizeof(*spool->state), MADV_DONTFORK);
		spool->state = state;
	}
	close(fd);
	return error;
}

int spool_open(struct spool *spool, const char *path, enum spool_role role)
{
	int fd;

	*spool = (struct spool){ 0 };
	TEXT_COPY(spool->path, path);
	fd = open_state(spool, 0);
	return fd < 0 ? fd : map_state(spool, fd, role);
}

void spool_close(struct spool *spool)
{
	if (spool->state)
		munmap(spool->state, sizeof(*spool->state));
	spool->state = NULL;
}

bool spool_has(const struct spool *spool, enum spool_role role)
{
	int fd = open_state(spool, 0);
	bool has = fd >= 0 ? is_locked(fd, role) : fd != -ENOENT;

	if (fd >= 0)
		close(fd);
	return has;
}

/* A spool that has lost all its members may be an earlier job's, so nobody joins it. */
static bool is_abandoned(int fd)
{
	uint64_t id = 0;

	return pread(fd, &id, sizeof(id), offsetof(struct spool_state, id)) > 0 && id &&
	       !is_locked(fd, SPOOL_MEMBER);
}

static int try_to_join(struct spool *spool)
{
	int fd = mkdir(spool->path, 0700) && errno != EEXIST ? -errno : open_state(spool, O_CREAT);

	if (fd < 0)
		return fd == -ENOENT ? -EBUSY : fd;
	if (!is_abandoned(fd))
		return map_state(spool, fd, SPOOL_MEMBER);
	close(fd);
	return -EBUSY;
}

uint64_t spool_random(void)
{
	return hash_u64(clock_ns(CLOCK_REALTIME)) ^ hash_u64((uint64_t)getpid());
}

int spool_join(struct spool *spool, const char *root, const char *job_dir, const char *host,
	       uint64_t interval)
{
	uint64_t key =
		hash_u64(hash_bytes(job_dir, strlen(job_dir))) ^ hash_bytes(host, strlen(host));
	uint64_t none = 0;
	int error = -EBUSY;

	*spool = (struct spool){ 0 };
	for (int i = 0; i < MAX_SPOOLS && error == -EBUSY; i++) {
		if (strlen(job_dir) >= sizeof(spool->state->job_dir) ||
		    snprintf(spool->path, sizeof(spool->path), "%s/%" PRIx64 "-%d" SPOOL_SUFFIX,
			     root, key, i) >= (int)sizeof(spool->path))
			return -ENAMETOOLONG;
		error = try_to_join(spool);
	}
	if (error)
		return error;
	/* Every member writes the same bytes, so none has to wait for the first. */
	TEXT_COPY(spool->state->job_dir, job_dir);
	TEXT_COPY(spool->state->host, host);
	STORE(spool->state->interval, interval);
	STORE(spool->state->may_be_removed, false);
	__atomic_compare_exchange_n(&spool->state->id, &none, spool_random() | 1, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	return 0;
}

static void remove_file(const char *path, void *arg UNUSED)
{
	unlink(path);
}

/* The state file is removed last, since a new member may reuse the directory once it has gone. */
void spool_remove(const struct spool *spool)
{
	struct flock no_members = lock_of(SPOOL_MEMBER, F_WRLCK);
	int fd = open_state(spool, 0);
	char path[FILE_PATH_SIZE];

	if (fd < 0)
		return;
	if (!fcntl(fd, F_OFD_SETLK, &no_members)) {
		each_file(spool->path, RECORD_SUFFIX, remove_file, NULL);
		each_file(spool->path, ".new", remove_file, NULL);
		snprintf(path, sizeof(path), "%s" STATE_FILE, spool->path);
		unlink(path);
		unlinkat(AT_FDCWD, spool->path, AT_REMOVEDIR); /* A sandbox may forbid rmdir(). */
		STORE_RELEASE(spool->state->is_removed, true);
	}
	close(fd);
}

struct counting {
	const char *own_record;
	struct spool_members members;
};

static void count_process(const char *path, void *arg)
{
	struct counting *counting = arg;
	struct record_header header;
	int fd;

	if (!strcmp(path, counting->own_record) || (fd = fd_open(path, O_RDONLY | O_NOFOLLOW)) < 0)
		return;
	if (record_has_writer(fd) && read(fd, &header, sizeof(header)) == sizeof(header) &&
	    !(header.flags & RECORD_EXITED)) {
		if (!(header.flags & RECORD_IDLE) &&
		    elapsed(header.heartbeat + header.wall_offset, clock_ns(CLOCK_REALTIME)) <
			    STOPPED_AFTER_NS)
			counting->members.running++;
		else
			counting->members.idle++;
	}
	close(fd);
}

struct spool_members spool_members(const struct spool *spool, const char *own_record)
{
	struct counting counting = { .own_record = own_record };

	spool_each_record(spool, count_process, &counting);
	return counting.members;
}
