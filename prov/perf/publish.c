/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/settings.h"
#include "src/system.h"
#include "src/text.h"

enum policy { PUBLISH_AUTO, PUBLISH_ALWAYS, PUBLISH_NEVER };

static enum policy policy;
static uint32_t interval_s;
static char local_dir[PATH_MAX];

static struct progress {
	pthread_mutex_t lock; /* one copy at a time, so that the last is the last */
	uint64_t due;
	bool busy;
	bool swept;
} progress = { .lock = PTHREAD_MUTEX_INITIALIZER };

void publish_configure(void)
{
	policy = setting_value(SETTING_PERF_PUBLISH);
	interval_s = (uint32_t)setting_value(SETTING_PERF_INTERVAL);
	snprintf(local_dir, sizeof(local_dir), "%s/fiscope-%u",
		 setting_text(SETTING_SCOPE_LOCAL_DIR), geteuid());
}

static bool is_on_network(const char *dir)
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

bool publish_plan(struct record_header *header, const char *dir, const char *path)
{
	char absolute[PATH_MAX];
	int error;

	if (policy == PUBLISH_NEVER || (policy == PUBLISH_AUTO && !is_on_network(dir)))
		return false;
	error = private_dir_make(local_dir);
	if (!error && !realpath(local_dir, absolute))
		error = -errno;
	if (!error && (strlen(path) >= sizeof(header->shared_path) ||
		       snprintf(header->local_path, sizeof(header->local_path), "%s%s", absolute,
				strrchr(path, '/')) >= (int)sizeof(header->local_path)))
		error = -ENAMETOOLONG;
	if (error) {
		say("cannot keep the record in %s: %s; mapping it from the job directory instead",
		    local_dir, private_dir_strerror(error));
		return false;
	}
	TEXT_COPY(header->shared_path, path);
	header->publish_interval_s = interval_s;
	header->flags |= RECORD_PUBLISHED;
	return true;
}

/* Readers see the old copy or the new one, never a part. Returns a negative errno. */
static int replace_copy(const struct record_header *copy)
{
	char draft_path[sizeof(copy->shared_path) + 32];
	int fd, error;

	if (!within_file_size_limit(copy->used))
		return -EFBIG;
	snprintf(draft_path, sizeof(draft_path), "%s.%d.new", copy->shared_path, getpid());
	fd = open(draft_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		return -errno;
	error = write_all(fd, copy, copy->used);
	if (close(fd) && !error)
		error = -errno;
	if (!error && rename(draft_path, copy->shared_path))
		error = -errno;
	if (error)
		unlink(draft_path);
	return error;
}

static bool is_published(const struct record_header *header)
{
	return LOAD(header->flags) & RECORD_PUBLISHED;
}

static int publish(const struct record_header *header)
{
	struct record_header *copy;
	int error;

	pthread_mutex_lock(&progress.lock);
	copy = record_snapshot(header, SIZE_MAX);
	error = copy ? replace_copy(copy) : -ENOMEM;
	pthread_mutex_unlock(&progress.lock);
	free(copy);
	if (error)
		fiscope_warn("not-published", "cannot copy the record to %s: %s; it is in %s",
			     header->shared_path, strerror(-error), header->local_path);
	return error;
}

void publish_now(const struct record_header *header)
{
	if (is_published(header))
		publish(header);
}

/* A killed process leaves its node-local file, which holds the moments after its last copy. */
static void salvage(const char *path, void *arg UNUSED)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	bool orphaned = fd >= 0 && !record_has_writer(fd);
	struct record record;

	if (fd >= 0)
		close(fd);
	if (!orphaned || record_load(&record, path))
		return;
	record.header->publish_interval_s = 0;
	if (is_published(record.header) &&
	    (access(record.header->shared_path, F_OK) || !replace_copy(record.header)))
		unlink(path);
	record_free(&record);
}

static void sweep_once(void)
{
	if (!__atomic_exchange_n(&progress.swept, true, __ATOMIC_RELAXED))
		record_dir_each(local_dir, salvage, NULL);
}

static void publish_in_background(void *header)
{
	if (!(LOAD(((const struct record_header *)header)->flags) & RECORD_EXITED))
		publish(header);
	sweep_once();
	STORE_RELEASE(progress.busy, false);
}

/* A slow file server must not hold the ticks up. */
void publish_tick(const struct record_header *header, uint64_t now)
{
	if (!is_published(header) || LOAD_ACQUIRE(progress.busy) ||
	    now < max_u64(progress.due, header->started + NS_PER_S))
		return;
	progress.due = now + interval_s * NS_PER_S;
	STORE(progress.busy, true);
	if (fiscope_spawn("fiscope-publish", publish_in_background, (void *)header))
		STORE(progress.busy, false);
}

bool publish_last(const struct record_header *header)
{
	if (!is_published(header))
		return false;
	if (!publish(header))
		unlink(header->local_path);
	sweep_once();
	return true;
}

void publish_forked(void)
{
	progress = (struct progress){ .lock = PTHREAD_MUTEX_INITIALIZER };
}
