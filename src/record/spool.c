/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/record/node_update.h"
#include "src/record/reader.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define SPOOL_SUFFIX ".spool"
#define STATE_FILE "/state"
#define INDEX_FILE "/index"
#define FILE_PATH_SIZE (SPOOL_PATH_SIZE + NAME_MAX + 1)
/* Spools of one job directory that may be left over, or being removed, at once. */
#define MOST_SPOOLS 64
#define LEASE_NS (2 * NS_PER_S)
#define LEASE_RETRY_NS (20 * NS_PER_MS)
/* Updates take at most this share of the time, however slow the server is. */
#define BUSY_SHARE 10
#define MOST_BACK_OFF 32
#define STOPPED_AFTER_NS NS_PER_S

static void each_file(const char *dir, const char *suffix,
		      void (*visit)(const char *path, void *arg), void *arg)
{
	int fd = fd_open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	_Alignas(struct dirent64) char entries[2048];
	char path[FILE_PATH_SIZE];
	long len;

	if (fd < 0)
		return;
	while ((len = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < len; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = entries + at + offsetof(struct dirent64, d_name);
			const char *dot = strrchr(name, '.');

			if (dot && !strcmp(dot, suffix) &&
			    snprintf(path, sizeof(path), "%s/%s", dir, name) < (int)sizeof(path))
				visit(path, arg);
		}
	}
	close(fd);
}

void spool_root(char root[SPOOL_PATH_SIZE])
{
	snprintf(root, SPOOL_PATH_SIZE, "%s/fiscope-%u", setting_text(SETTING_SCOPE_LOCAL_DIR),
		 geteuid());
}

void spool_each(const char *root, void (*visit)(const char *path, void *arg), void *arg)
{
	struct stat status;

	/* Another user could otherwise choose where we write. */
	if (!lstat(root, &status) && status.st_uid == geteuid())
		each_file(root, SPOOL_SUFFIX, visit, arg);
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
	struct spool_state state;
	bool belongs;
	int fd;

	TEXT_COPY(spool.path, path);
	fd = open_state(&spool, 0);
	if (fd < 0)
		return false;
	belongs = read(fd, &state, sizeof(state)) == sizeof(state) &&
		  !strncmp(state.job_dir, job_dir, sizeof(state.job_dir));
	close(fd);
	return belongs;
}

/* A byte beyond the state gives it disk space, whatever another member has written meanwhile. */
static int allocate_state(int fd)
{
	if (!within_file_size_limit(sizeof(struct spool_state) + 1))
		return -EFBIG;
	return lseek(fd, sizeof(struct spool_state), SEEK_SET) < 0 ? -errno : write_all(fd, "", 1);
}

/*
 * Members hold a read lock, and whoever removes the spool a write lock. The mapping keeps the lock,
 * so the job is left no descriptor to close, and the kernel releases it however we end.
 */
static int map_state(struct spool *spool, int fd, short lock_type)
{
	struct flock lock = { .l_type = lock_type };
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

static int open_existing(struct spool *spool, const char *path, short lock_type)
{
	int fd;

	*spool = (struct spool){ 0 };
	TEXT_COPY(spool->path, path);
	fd = open_state(spool, 0);
	return fd < 0 ? fd : map_state(spool, fd, lock_type);
}

int spool_visit(struct spool *spool, const char *path)
{
	return open_existing(spool, path, F_RDLCK);
}

void spool_leave(struct spool *spool)
{
	if (spool->state)
		munmap(spool->state, sizeof(*spool->state));
	spool->state = NULL;
}

/* Its job may have been another that had a directory of the same name. */
static bool is_abandoned(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };
	uint64_t id = 0;

	return pread(fd, &id, sizeof(id), offsetof(struct spool_state, id)) > 0 && id &&
	       !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

static int try_to_join(struct spool *spool)
{
	int fd = mkdir(spool->path, 0700) && errno != EEXIST ? -errno : open_state(spool, O_CREAT);

	if (fd < 0)
		return fd == -ENOENT ? -EBUSY : fd;
	if (!is_abandoned(fd))
		return map_state(spool, fd, F_RDLCK);
	close(fd);
	return -EBUSY;
}

static uint64_t random_number(void)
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
	for (int i = 0; i < MOST_SPOOLS && error == -EBUSY; i++) {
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
	__atomic_compare_exchange_n(&spool->state->id, &none, random_number() | 1, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	return 0;
}

bool spool_take_lease(struct spool *spool)
{
	struct spool_state *state = spool->state;
	uint64_t holder = LOAD_ACQUIRE(state->lease_holder), now = clock_ns(CLOCK_MONOTONIC);

	if (holder && now < LOAD(state->lease_expiry))
		return false;
	STORE(spool->lease, random_number() | 1);
	spool->took_lease_over = holder;
	STORE(state->lease_expiry, now + LEASE_NS);
	return __atomic_compare_exchange_n(&state->lease_holder, &holder, LOAD(spool->lease), false,
					   __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

bool spool_renew_lease(struct spool *spool)
{
	bool holds = LOAD_ACQUIRE(spool->state->lease_holder) == LOAD(spool->lease);

	if (holds)
		STORE(spool->state->lease_expiry, clock_ns(CLOCK_MONOTONIC) + LEASE_NS);
	return holds;
}

void spool_drop_lease(struct spool *spool)
{
	uint64_t ours = LOAD(spool->lease);

	__atomic_compare_exchange_n(&spool->state->lease_holder, &ours, 0, false, __ATOMIC_RELEASE,
				    __ATOMIC_RELAXED);
}

struct publishing {
	struct spool *spool;
	struct node_update update;
};

static void add_record(const char *path, void *arg)
{
	struct publishing *publishing = arg;

	if (spool_renew_lease(publishing->spool))
		node_update_add(&publishing->update, path);
}

static bool may_commit(void *spool)
{
	return spool_renew_lease(spool);
}

#define NODE_PATH_SIZE (sizeof(struct spool_state) + 32)

static void name_node_file(const struct spool_state *state, char path[NODE_PATH_SIZE])
{
	char host[sizeof(state->host)];

	snprintf(host, sizeof(host), "%.*s", (int)sizeof(host) - 1, state->host);
	text_make_file_name(host);
	snprintf(path, NODE_PATH_SIZE, "%.*s/%s.%" PRIx64 NODE_FILE_SUFFIX,
		 (int)sizeof(state->job_dir) - 1, state->job_dir, host, LOAD(state->id));
}

/* A quarter of jitter either way keeps the nodes of a job from reaching the server together. */
static void schedule(struct spool_state *state, uint64_t began, bool failed)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), interval = LOAD(state->interval);
	uint64_t period = failed ? 2 * LOAD(state->period) : BUSY_SHARE * (now - began);

	period = min_u64(max_u64(period, interval), MOST_BACK_OFF * interval);
	STORE(state->period, period);
	STORE(state->due, now + period / 4 * 3 + random_number() % (period / 2 + 1));
}

int spool_publish(struct spool *spool)
{
	struct spool_state *state = spool->state;
	char path[NODE_PATH_SIZE], index_path[FILE_PATH_SIZE];
	struct publishing publishing = { .spool = spool };
	uint64_t began = clock_ns(CLOCK_MONOTONIC);
	int error;

	name_node_file(state, path);
	snprintf(index_path, sizeof(index_path), "%s" INDEX_FILE, spool->path);
	/* A stopped holder may yet finish its write, so it is left the old file to do that in. */
	node_update_begin(&publishing.update, path, index_path, spool->took_lease_over);
	each_file(spool->path, RECORD_SUFFIX, add_record, &publishing);
	error = node_update_finish(&publishing.update,
				   max_u64(LOAD(state->period), LOAD(state->interval)), may_commit,
				   spool);
	if (error == -ECANCELED)
		return 0;
	if (!error)
		STORE(state->published, 1);
	schedule(state, began, error);
	spool_drop_lease(spool);
	return error;
}

int spool_publish_now(struct spool *spool)
{
	for (uint64_t waited = 0; !spool_take_lease(spool); waited += LEASE_RETRY_NS) {
		if (waited > LEASE_NS)
			return -EBUSY;
		sleep_ns(LEASE_RETRY_NS);
	}
	return spool_publish(spool);
}

static void remove_file(const char *path, void *arg UNUSED)
{
	unlink(path);
}

/* The state goes last: a newcomer may take the directory over as soon as it has gone. */
static void remove_spool(const struct spool *spool)
{
	char path[FILE_PATH_SIZE];

	each_file(spool->path, RECORD_SUFFIX, remove_file, NULL);
	each_file(spool->path, ".new", remove_file, NULL);
	snprintf(path, sizeof(path), "%s" INDEX_FILE, spool->path);
	unlink(path);
	snprintf(path, sizeof(path), "%s" STATE_FILE, spool->path);
	unlink(path);
	unlinkat(AT_FDCWD, spool->path, AT_REMOVEDIR); /* a sandbox may kill on rmdir() */
}

static bool user_removed_records(const struct spool_state *state)
{
	char path[NODE_PATH_SIZE];

	name_node_file(state, path);
	if (!LOAD(state->published))
		*strrchr(path, '/') = '\0';
	return access(path, F_OK) && errno == ENOENT;
}

int spool_finish(const char *path)
{
	struct spool spool;
	int error = open_existing(&spool, path, F_WRLCK);

	if (error)
		return error == -ENOENT ? 0 : error;
	/* Whoever held the lease is dead. */
	STORE(spool.state->lease_expiry, 0);
	if (LOAD(spool.state->id) && !user_removed_records(spool.state))
		error = spool_publish_now(&spool);
	if (!error)
		remove_spool(&spool);
	spool_leave(&spool);
	return error;
}

struct counting {
	const char *own_record;
	struct spool_census census;
};

static void count_process(const char *path, void *arg)
{
	struct counting *counting = arg;
	struct record_header header;
	int fd;

	if (!strcmp(path, counting->own_record) || (fd = fd_open(path, O_RDONLY | O_NOFOLLOW)) < 0)
		return;
	if (record_has_writer(fd) && read(fd, &header, sizeof(header)) == sizeof(header) &&
	    !(header.flags & (RECORD_EXITED | RECORD_IDLE))) {
		if (elapsed(header.heartbeat + header.wall_offset, clock_ns(CLOCK_REALTIME)) <
		    STOPPED_AFTER_NS)
			counting->census.running++;
		else
			counting->census.stopped++;
	}
	close(fd);
}

struct spool_census spool_census(const struct spool *spool, const char *own_record)
{
	struct counting counting = { .own_record = own_record };

	each_file(spool->path, RECORD_SUFFIX, count_process, &counting);
	return counting.census;
}
