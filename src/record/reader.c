/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/reader.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/errors.h"
#include "src/record/format2.h"
#include "src/record/node_file.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"
#include "src/text/secrets.h"
#include "src/text/text.h"

#define LARGEST_RECORD (4ULL << 30)
/*
 * A process on another host counts as alive until its copy in the job directory is this many update
 * periods, plus CLOCK_SLACK_NS, old.
 */
#define MISSED_INTERVALS 3
#define CLOCK_SLACK_NS (2 * NS_PER_S)

bool record_has_writer(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* Returns how much of a record of this size to read. The header is not checked yet. */
static size_t size_to_read(const void *first_page, size_t size, enum record_extent extent)
{
	const struct record_header *header = first_page;
	uint64_t end = LOAD(header->names_end), used = LOAD(header->used);

	return extent == RECORD_NAMES && header->version == RECORD_VERSION &&
			       end >= RECORD_HEADER_SIZE && end <= used && used <= size ?
		       end :
		       size;
}

/* Works like record_adopt(), but cuts the record to len if only its start was read. */
static const char *adopt_start(struct record *record, void *bytes, size_t len, size_t size)
{
	if (len < size)
		((struct record_header *)bytes)->used = len;
	return record_adopt(record, bytes, len);
}

static const char *read_live(struct record *record, int fd, enum record_extent extent)
{
	struct record_header *copy;
	struct stat status;
	void *live;

	/* The writer grows the file before it raises used, so a retry would find a larger size. */
	if (fstat(fd, &status))
		return strerror(errno);
	live = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (live == MAP_FAILED)
		return strerror(errno);
	if (LOAD_ACQUIRE(((struct record_header *)live)->used) > (size_t)status.st_size) {
		munmap(live, (size_t)status.st_size);
		return "it is cut short";
	}
	copy = record_snapshot(live, size_to_read(live, (size_t)status.st_size, extent));
	munmap(live, (size_t)status.st_size);
	return copy ? record_adopt(record, copy, copy->used) : strerror(ENOMEM);
}

static const char *read_still(struct record *record, int fd, size_t size, enum record_extent extent)
{
	size_t len = 0, wanted = size;
	struct record_header header;
	ssize_t got = 1;
	char *bytes;

	if (extent != RECORD_WHOLE && pread(fd, &header, sizeof(header), 0) == sizeof(header))
		wanted = size_to_read(&header, size, extent);
	bytes = malloc(wanted + 1);
	if (!bytes)
		return strerror(ENOMEM);
	while (len < wanted && (got = read(fd, bytes + len, wanted - len)) > 0)
		len += (size_t)got;
	if (got >= 0)
		return len == wanted ? adopt_start(record, bytes, len, size) :
				       record_adopt(record, bytes, len);
	free(bytes);
	return strerror(errno);
}

static const char *read_open_file(struct record *record, int fd, enum record_extent extent)
{
	const char *problem = NULL;
	struct stat status;

	if (fstat(fd, &status))
		return strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "it is not a regular file";
	if ((uint64_t)status.st_size > LARGEST_RECORD)
		return "it is larger than any record can be";
	if (status.st_size < RECORD_HEADER_SIZE || !record_has_writer(fd))
		return read_still(record, fd, (size_t)status.st_size, extent);
	/* The file may grow between our look at its size and our copy. */
	for (int tries = 0; tries < 8 && (problem = read_live(record, fd, extent)); tries++)
		;
	if (!problem && record->header && !(record->header->flags & RECORD_EXITED)) {
		record->state = PROCESS_RUNNING;
		record->now = max_u64(record->now,
				      clock_ns(CLOCK_REALTIME) - record->header->wall_offset);
	}
	return problem;
}

static const char *read_file(struct record *record, const char *path, enum record_extent extent)
{
	int fd = fd_open(path, O_RDONLY | O_NONBLOCK);
	const char *problem;

	record->header = NULL;
	if (fd < 0)
		return strerror(errno);
	problem = read_open_file(record, fd, extent);
	close(fd);
	return problem;
}

static bool is_from_this_host(const struct record_header *header)
{
	char host[sizeof(header->host)] = "";

	gethostname(host, sizeof(host) - 1);
	text_make_printable(host);
	return !strcmp(host, header->host);
}

static bool has_suffix(const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');

	return dot && !strcmp(dot, suffix);
}

/* The node-local file is newer than its copy, and tells for sure whether its writer lives. */
static bool prefer_local_file(struct record *record, enum record_extent extent)
{
	const struct record_header *copy = record->header;
	struct record local;

	if (!(copy->flags & RECORD_PUBLISHED) || !has_suffix(copy->local_path, RECORD_SUFFIX) ||
	    read_file(&local, copy->local_path, extent) || !local.header)
		return false;
	if (local.header->started != copy->started || local.header->pid != copy->pid) {
		record_free(&local);
		return false;
	}
	record_free(record);
	*record = local;
	return true;
}

static bool is_recent(uint64_t wall_time, uint64_t period)
{
	return elapsed(wall_time, clock_ns(CLOCK_REALTIME)) <
	       MISSED_INTERVALS * period + CLOCK_SLACK_NS;
}

/* Returns whether the heartbeat is recent. Release 1's copies have no other sign of life. */
static bool beats(const struct record_header *header)
{
	return is_recent(header->heartbeat + header->wall_offset,
			 NS_PER_S * header->publish_interval_s);
}

static size_t size_of_names(const void *first_page, size_t size)
{
	return size_to_read(first_page, size, RECORD_NAMES);
}

static const char *read_from_node_file(struct record *record, const char *file, const char *name,
				       enum record_extent extent)
{
	struct node_record found;
	const char *problem =
		node_file_read(file, name, &found, extent == RECORD_NAMES ? size_of_names : NULL);

	record->header = NULL;
	if (problem || (problem = adopt_start(record, found.bytes, found.len, found.entry.size)))
		return problem;
	if (!found.entry.alive || record->header->flags & RECORD_EXITED ||
	    (is_from_this_host(record->header) && prefer_local_file(record, extent)))
		return NULL;
	if (is_recent(found.header.updated, found.header.period)) {
		record->state = PROCESS_RUNNING;
		record->now =
			max_u64(record->now, found.entry.read_at - record->header->wall_offset);
	} else {
		record->state = PROCESS_UNKNOWN;
	}
	return NULL;
}

static void ignore_name(const char *name UNUSED, void *arg UNUSED)
{
}

static const char *read_path(struct record *record, const char *path, enum record_extent extent)
{
	const char *name = strrchr(path, '/'), *problem;
	char file[PATH_MAX];
	struct stat status;

	record->header = NULL;
	/* record_dir_each() lists a node file's own path only if it could not read the file. */
	if (has_suffix(path, NODE_FILE_SUFFIX))
		return (problem = node_file_each(path, ignore_name, NULL)) ? problem :
									     strerror(EAGAIN);
	snprintf(file, sizeof(file), "%.*s", name ? (int)(name - path) : 0, path);
	if (name && has_suffix(file, NODE_FILE_SUFFIX) && !stat(file, &status) &&
	    !S_ISDIR(status.st_mode))
		return read_from_node_file(record, file, name + 1, extent);
	problem = read_file(record, path, extent);
	if (problem || !record->header || record->state != PROCESS_KILLED)
		return problem;
	if (is_from_this_host(record->header))
		prefer_local_file(record, extent);
	else if (!(record->header->flags & RECORD_EXITED) && !record->header->end_signal &&
		 !record->header->exit_status && beats(record->header))
		record->state = PROCESS_RUNNING;
	return NULL;
}

#define BLOCK_EACH(name, header)                                                  \
	for (const struct block *name =                                           \
		     (const void *)((const char *)(header) + RECORD_HEADER_SIZE); \
	     (const char *)name < (const char *)(header) + (header)->used;        \
	     name = (const void *)((const char *)name + name->size))

static_assert(sizeof(struct record_header) + sizeof(struct record_index) <= RECORD_HEADER_SIZE,
	      "room for the index");

/* Returns a copy in which the blocks lie type by type, or NULL if there is no memory. */
static struct record_header *group_blocks(const struct record_header *header)
{
	uint64_t sizes[BLOCK_TYPE_COUNT] = { 0 };
	struct record_index index = { { RECORD_HEADER_SIZE } };
	char *copy;

	/* Blocks of a type from a later release are dropped. */
	BLOCK_EACH (block, header)
		if (block->type < BLOCK_TYPE_COUNT)
			sizes[block->type] += block->size;
	for (size_t type = 0; type < BLOCK_TYPE_COUNT; type++)
		index.start[type + 1] = index.start[type] + sizes[type];
	copy = malloc(index.start[BLOCK_TYPE_COUNT]);
	if (!copy)
		return NULL;
	memcpy(mempcpy(copy, header, sizeof(*header)), &index, sizeof(index));
	BLOCK_EACH (block, header) {
		if (block->type < BLOCK_TYPE_COUNT) {
			memcpy(copy + index.start[block->type], block, block->size);
			index.start[block->type] += block->size;
		}
	}
	return (void *)copy;
}

const char *record_load_extent(struct record *record, const char *path, enum record_extent extent)
{
	const char *problem = read_path(record, path, extent);
	struct record_header *as_written = record->header;

	if (problem || !as_written)
		return problem;
	record->header = group_blocks(as_written);
	free(as_written);
	if (!record->header || record_correct_errors(record->header)) {
		record_free(record);
		return strerror(ENOMEM);
	}
	record_drop_format2_retry(record);
	return NULL;
}

const char *record_load(struct record *record, const char *path)
{
	return record_load_extent(record, path, RECORD_WHOLE);
}

struct listing {
	void (*visit)(const char *path, void *arg);
	void *arg;
	char path[PATH_MAX + NAME_MAX + 2];
	int count;
};

static void list_path(struct listing *listing, const char *path)
{
	listing->count++;
	if (listing->visit)
		listing->visit(path, listing->arg);
}

static void list_node_record(const char *name, void *arg)
{
	struct listing *listing = arg;
	char path[sizeof(listing->path) + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", listing->path, name);
	list_path(listing, path);
}

static int is_record_entry(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && (has_suffix(entry->d_name, RECORD_SUFFIX) ||
					   has_suffix(entry->d_name, NODE_FILE_SUFFIX));
}

int record_dir_each(const char *dir, void (*visit)(const char *path, void *arg), void *arg)
{
	struct listing listing = { .visit = visit, .arg = arg };
	struct dirent **entries;
	int count = scandir(dir, &entries, is_record_entry, versionsort);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		snprintf(listing.path, sizeof(listing.path), "%s/%s", dir, entries[i]->d_name);
		if (!has_suffix(listing.path, NODE_FILE_SUFFIX) ||
		    node_file_each(listing.path, list_node_record, &listing))
			list_path(&listing, listing.path);
		free(entries[i]);
	}
	free(entries);
	return listing.count;
}

/* A program that sets its title puts a whole command line where its path was. */
void record_name_program(struct record_header *header, const char *path)
{
	char masked[sizeof(header->command)];
	char *options, *slash;

	secrets_mask_line(masked, sizeof(masked), path);
	options = strstr(masked, " -");
	if (options)
		*options = '\0';
	slash = strrchr(masked, '/');
	TEXT_COPY(header->program, slash ? slash + 1 : masked);
}

const char *record_rule_text(const struct record_rule *rule)
{
	return rule->strings + strlen(rule->strings) + 1;
}

const char *process_state_name(enum process_state state)
{
	static const char *const names[] = { "running", "exited", "killed", "unknown" };

	return names[state];
}
