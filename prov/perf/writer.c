/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/perf/publish.h"
#include "src/settings.h"
#include "src/system.h"
#include "src/text.h"

#define FIRST_SIZE (32ULL << 10)
/* So that a record that is full can still say so. */
#define ROOM_FOR_NOTES 512
#define LARGEST_GROWTH (1ULL << 20)

struct writer writer;

static struct {
	pthread_mutex_t lock;
	int fd;
	ino_t inode;
	size_t mapped;
	size_t reserved;
	const char *saved_in;
	const char *problem; /* why the record stopped growing */
} file = { .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1 };

static struct {
	size_t limit;
	uint32_t sample;
	const char *pmu;
	bool forked;
} config;

/* The last resort, with no room for a block. */
static union {
	struct record_header header;
	char bytes[RECORD_HEADER_SIZE];
} bare;

void writer_configure(uint32_t sample, const char *pmu)
{
	config.limit = setting_value(SETTING_PERF_LIMIT);
	config.sample = sample;
	config.pmu = pmu;
	publish_configure();
}

static void describe_process(struct record_header *header)
{
	const struct fiscope_job *job = fiscope_job();
	ssize_t len =
		read_small_file(header->command, sizeof(header->command), "/proc/self/cmdline");

	for (ssize_t i = 0; i < len - 1; i++)
		if (!header->command[i])
			header->command[i] = ' ';
	memcpy(header->magic, RECORD_MAGIC, sizeof(header->magic));
	header->version = RECORD_VERSION;
	header->libfabric_version = fi_version();
	header->used = RECORD_HEADER_SIZE;
	header->flags = config.forked ? RECORD_FORKED : 0;
	header->rank = job->rank;
	header->size = job->size;
	header->local_rank = job->local_rank;
	header->pid = getpid();
	header->started = header->heartbeat = fiscope_now();
	header->wall_offset = fiscope_wall_time(0);
	header->sample = config.sample;
	TEXT_COPY(header->host, job->host);
	TEXT_COPY(header->job, job->id);
	TEXT_COPY(header->clock, fiscope_clock_name());
	TEXT_COPY(header->pmu, config.pmu);
	TEXT_COPY(header->hooks, secure_getenv("FI_HOOK"));
}

/* Space is taken before it is touched, or a full disk would raise SIGBUS. Returns an errno. */
static int reserve(size_t size)
{
	struct stat status;
	int error;

	if (file.fd >= 0) {
		/* A daemon may have closed every descriptor, and ours may now be another file's. */
		if (fstat(file.fd, &status) || status.st_ino != file.inode)
			return EBADF;
		if (!within_file_size_limit(size))
			return EFBIG;
		do
			error = posix_fallocate(file.fd, (off_t)file.reserved,
						(off_t)(size - file.reserved));
		while (error == EINTR);
		if (error)
			return error;
	}
	file.reserved = size;
	return 0;
}

/* The whole limit is mapped at once, so blocks never move; under ulimit -v, as much as fits. */
static struct record_header *map_record(void)
{
	int flags = file.fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

	for (file.mapped = config.limit; file.mapped >= FIRST_SIZE; file.mapped /= 8) {
		void *bytes = mmap(NULL, file.mapped, PROT_READ | PROT_WRITE, flags, file.fd, 0);

		if (bytes != MAP_FAILED) {
			/* Reading ahead would make the reserved space resident. */
			madvise(bytes, file.mapped, MADV_RANDOM);
			return bytes;
		}
	}
	return NULL;
}

/* Readers see the file only once it is whole and locked. Returns NULL with errno set. */
static struct record_header *create_file(const struct record_header *start, const char *path)
{
	struct flock lock = { .l_type = F_WRLCK };
	struct record_header *header = NULL;
	char draft_path[PATH_MAX + 8];
	struct stat status;
	int error;

	snprintf(draft_path, sizeof(draft_path), "%s.new", path);
	file.fd = open(draft_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (file.fd < 0)
		return NULL;
	fcntl(file.fd, F_OFD_SETLK, &lock);
	file.inode = fstat(file.fd, &status) ? 0 : status.st_ino;
	error = reserve(FIRST_SIZE);
	if (!error && (header = map_record())) {
		*header = *start;
		if (!rename(draft_path, path))
			return header;
	}
	error = error ? error : errno;
	if (header)
		munmap(header, file.mapped);
	unlink(draft_path);
	close(file.fd);
	file.fd = -1;
	errno = error;
	return NULL;
}

static struct record_header *create_saved(struct record_header *start, const char *dir)
{
	char name[NAME_MAX], path[PATH_MAX];
	struct record_header *header;

	/* The time keeps a reused pid apart. */
	snprintf(name, sizeof(name), "%s.%d.%" PRIx64 RECORD_SUFFIX, start->host, start->pid,
		 fiscope_wall_time(start->started));
	text_make_file_name(name);
	snprintf(path, sizeof(path), "%s/%s", dir, name);
	header = create_file(start, publish_plan(start, dir, path) ? start->local_path : path);
	if (header)
		file.saved_in = dir;
	else
		file.problem = strerror(errno);
	return header;
}

static struct record_header *create_unsaved(const struct record_header *start)
{
	struct record_header *header = map_record();

	if (!header)
		header = &bare.header;
	file.reserved = file.mapped = header == &bare.header ? sizeof(bare) : file.mapped;
	*header = *start;
	header->flags &= ~(uint64_t)RECORD_PUBLISHED;
	return header;
}

struct record_header *writer_open(void)
{
	const char *dir = fiscope_job_dir(), *problem = NULL;
	struct record_header start = { 0 }, *header;
	bool created = false;

	pthread_mutex_lock(&file.lock);
	header = writer.header;
	if (!header) {
		describe_process(&start);
		header = dir ? create_saved(&start, dir) : NULL;
		if (!header)
			header = create_unsaved(&start);
		problem = file.problem;
		file.problem = NULL;
		created = true;
		STORE_RELEASE(writer.header, header);
	}
	pthread_mutex_unlock(&file.lock);
	if (problem)
		fiscope_warn("no-record", "cannot write a record in %s: %s; nothing is saved",
			     start.flags & RECORD_PUBLISHED ? start.local_path : dir, problem);
	if (created)
		publish_now(header);
	return header;
}

const char *writer_saved_in(void)
{
	return file.saved_in;
}

static bool make_room(size_t needed)
{
	size_t size = min_u64(needed + min_u64(needed / 4, LARGEST_GROWTH), file.mapped);
	int error;

	if (needed <= file.reserved)
		return true;
	if (file.problem)
		return false;
	if (needed > size)
		file.problem = "it has reached FI_PERF_LIMIT";
	else if ((error = reserve(size)))
		file.problem = strerror(error);
	return !file.problem;
}

static void *append(struct record_header *header, const struct draft *draft)
{
	size_t size = draft->fixed_size + draft->tail_size + draft->zeroes;
	char *block = (char *)header + header->used;

	size = (size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
	if (!make_room(header->used + size + (draft->type == BLOCK_NOTE ? 0 : ROOM_FOR_NOTES)))
		return NULL;
	memcpy(block, draft->fixed, draft->fixed_size);
	if (draft->tail_size)
		memcpy(block + draft->fixed_size, draft->tail, draft->tail_size);
	*(struct block *)(void *)block = (struct block){ draft->type, (uint32_t)size };
	STORE_RELEASE(header->used, header->used + size);
	return block;
}

static void *add(const struct draft *draft, const uint64_t *key, bool reuse)
{
	struct record_header *header = writer_header();
	const char *problem;
	void *block;

	pthread_mutex_lock(&file.lock);
	block = reuse ? writer_find(*key) : NULL;
	if (!block) {
		block = append(header, draft);
		/* Without its key the block still counts; the next use only makes another. */
		if (block && key)
			map_put(&writer.blocks, *key, block);
	}
	problem = file.problem;
	pthread_mutex_unlock(&file.lock);
	if (!block &&
	    !(__atomic_fetch_or(&header->flags, RECORD_FULL, __ATOMIC_RELAXED) & RECORD_FULL))
		fiscope_warn("record-full", "the record cannot grow: %s; it will be incomplete",
			     problem);
	return block;
}

void *writer_append(const struct draft *draft)
{
	return add(draft, NULL, false);
}

void *writer_intern(uint64_t key, const struct draft *draft)
{
	return add(draft, &key, true);
}

void *writer_supersede(uint64_t key, const struct draft *draft)
{
	return add(draft, &key, false);
}

bool writer_is_under(unsigned int percent)
{
	return LOAD(writer_header()->used) < config.limit / 100 * percent;
}

void writer_beat(uint64_t now)
{
	STORE(writer.header->wall_offset, fiscope_wall_time(0));
	STORE(writer.header->heartbeat, now);
}

void writer_exit(void)
{
	struct stat status;

	writer_beat(fiscope_now());
	__atomic_fetch_or(&writer.header->flags, RECORD_EXITED, __ATOMIC_RELEASE);
	if (publish_last(writer.header) || file.fd < 0 || fstat(file.fd, &status) ||
	    status.st_nlink)
		return;
	say("the record in %s was deleted while the job ran", file.saved_in);
	file.saved_in = NULL;
}

/* The mapping and the descriptor both hold the lock that says that the parent is alive. */
void writer_forked(void)
{
	struct stat status;

	if (writer.header && writer.header != &bare.header)
		munmap(writer.header, file.mapped);
	if (file.fd >= 0 && !fstat(file.fd, &status) && status.st_ino == file.inode)
		close(file.fd);
	map_free(&writer.blocks);
	writer.header = NULL;
	file = (__typeof__(file)){ .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1 };
	config.forked = true;
	publish_forked();
}
