/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/node_update.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define WRITE_SIZE (1U << 20)
/* The file is written anew once it is this many times the size of its records. */
#define MOST_GROWTH 3

/* Its entries follow, and then their pages, at which pages_offset is then an index. */
struct index {
	uint64_t inode;
	uint64_t length;
	uint64_t entry_count;
	uint64_t page_count;
};

static void fail(struct node_update *update, int error)
{
	update->error = update->error ? update->error : error;
}

static void *extend(struct node_update *update, struct mapped_buffer *buffer, size_t len)
{
	if (buffer->len + len > buffer->capacity) {
		size_t capacity = max_u64(2 * buffer->capacity, buffer->len + len);
		void *bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (bytes == MAP_FAILED) {
			fail(update, -ENOMEM);
			return NULL;
		}
		if (buffer->bytes) {
			memcpy(bytes, buffer->bytes, buffer->len);
			munmap(buffer->bytes, buffer->capacity);
		}
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	buffer->len += len;
	return buffer->bytes + buffer->len - len;
}

static void release(struct mapped_buffer *buffer)
{
	if (buffer->bytes)
		munmap(buffer->bytes, buffer->capacity);
	*buffer = (struct mapped_buffer){ 0 };
}

static void write_at(struct node_update *update, const void *bytes, size_t len, uint64_t offset)
{
	int fd = owned_fd_get(&update->fd);

	if (fd < 0)
		fail(update, fd);
	if (!within_file_size_limit(offset + len))
		fail(update, -EFBIG);
	if (!update->error)
		fail(update,
		     lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : write_all(fd, bytes, len));
}

static void flush(struct node_update *update)
{
	write_at(update, update->output.bytes, update->output.len,
		 update->length - update->output.len);
	update->output.len = 0;
}

/* Returns where in the file the bytes will be. */
static uint64_t append(struct node_update *update, const void *bytes, size_t len)
{
	void *room;

	if (update->output.len + len > WRITE_SIZE)
		flush(update);
	room = len ? extend(update, &update->output, len) : NULL;
	if (room)
		memcpy(room, bytes, len);
	update->length += len;
	return update->length - len;
}

static const struct index *previous_index(const struct node_update *update)
{
	return (const void *)update->previous.bytes;
}

static bool load_index(struct node_update *update)
{
	int fd = fd_open(update->index_path, O_RDONLY | O_NOFOLLOW);
	const struct index *index = NULL;
	struct stat status;
	bool is_whole;

	if (fd < 0)
		return false;
	if (!fstat(fd, &status) && (size_t)status.st_size >= sizeof(*index))
		index = extend(update, &update->previous, (size_t)status.st_size);
	is_whole = index &&
		   read(fd, update->previous.bytes, update->previous.len) == status.st_size &&
		   update->previous.len == sizeof(*index) +
						   index->entry_count * sizeof(struct node_entry) +
						   index->page_count * sizeof(struct node_page);
	close(fd);
	return is_whole;
}

static bool open_to_append(struct node_update *update)
{
	const struct index *index = load_index(update) ? previous_index(update) : NULL;
	struct stat status;
	int fd;

	if (!index || index->length > MOST_GROWTH * index->page_count * NODE_PAGE_SIZE)
		return false;
	/* The server must have the pages before the header that points at them. */
	fd = owned_fd_adopt(&update->fd,
			    fd_open(update->path, O_WRONLY | O_DSYNC | O_NOFOLLOW | O_NONBLOCK));
	update->length = index->length;
	if (fd >= 0 && !fstat(fd, &status) && status.st_ino == index->inode &&
	    (uint64_t)status.st_size == index->length)
		return true;
	owned_fd_close(&update->fd);
	return false;
}

void node_update_begin(struct node_update *update, const char *path, const char *index_path,
		       bool anew)
{
	int fd;

	*update = (struct node_update){ .path = path, .index_path = index_path };
	if (!anew && open_to_append(update))
		return;
	release(&update->previous);
	snprintf(update->temporary, sizeof(update->temporary), "%s.%" PRIx64 ".new", path,
		 clock_ns(CLOCK_MONOTONIC));
	fd = owned_fd_adopt(&update->fd, fd_open(update->temporary, O_WRONLY | O_CREAT | O_EXCL));
	if (fd < 0)
		fail(update, fd);
	update->length = sizeof(struct node_header);
}

/* The pages that the file already holds for this record. Returns their number. */
static size_t previous_pages(struct node_update *update, const char *name,
			     const struct node_page **pages)
{
	const struct index *index = previous_index(update);

	for (size_t i = 0; index && i < index->entry_count; i++) {
		const struct node_entry *entries = (const void *)(index + 1);
		const struct node_entry *entry =
			&entries[update->next_previous++ % index->entry_count];

		if (strncmp(entry->name, name, sizeof(entry->name)) != 0)
			continue;
		*pages = (const struct node_page *)(entries + index->entry_count) +
			 entry->pages_offset;
		return entry->pages_offset + node_page_count(entry->size) <= index->page_count ?
			       node_page_count(entry->size) :
			       0;
	}
	return 0;
}

static void add_pages(struct node_update *update, const struct node_entry *entry, const char *bytes)
{
	const struct node_page *old = NULL;
	size_t old_count = previous_pages(update, entry->name, &old);

	for (size_t i = 0; i < node_page_count(entry->size); i++, bytes += NODE_PAGE_SIZE) {
		struct node_page *page = extend(update, &update->pages, sizeof(*page));

		if (!page)
			return;
		page->hash = node_page_hash(bytes);
		page->offset = i < old_count && old[i].hash == page->hash ?
				       old[i].offset :
				       append(update, bytes, NODE_PAGE_SIZE);
	}
}

static void add_record(struct node_update *update, struct node_entry *entry,
		       const struct record_header *live)
{
	struct mapped_buffer copy = { 0 };
	struct node_entry *listed;

	if (!extend(update, &copy, node_page_count(entry->size) * NODE_PAGE_SIZE))
		return;
	entry->read_at = clock_ns(CLOCK_REALTIME);
	record_snapshot_into(copy.bytes, live, entry->size);
	entry->pages_offset = update->pages.len / sizeof(struct node_page);
	add_pages(update, entry, copy.bytes);
	listed = extend(update, &update->entries, sizeof(*listed));
	if (listed)
		*listed = *entry;
	release(&copy);
}

void node_update_add(struct node_update *update, const char *record_path)
{
	int fd = fd_open(record_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct node_entry entry = { 0 };
	struct stat status;
	void *live;

	if (fd < 0) {
		if (errno != ENOENT)
			fail(update, -errno);
		return;
	}
	TEXT_COPY(entry.name, strrchr(record_path, '/') + 1);
	/* In this order, a process that has ended is read whole, and the file covers the size. */
	entry.alive = record_has_writer(fd);
	if (pread(fd, &entry.size, sizeof(entry.size), offsetof(struct record_header, used)) > 0 &&
	    !fstat(fd, &status) && entry.size >= RECORD_HEADER_SIZE &&
	    entry.size <= (uint64_t)status.st_size) {
		live = mmap(NULL, entry.size, PROT_READ, MAP_SHARED, fd, 0);
		if (live == MAP_FAILED) {
			fail(update, -errno);
		} else {
			add_record(update, &entry, live);
			munmap(live, entry.size);
		}
	}
	close(fd);
}

static void append_lists(struct node_update *update, struct node_header *header)
{
	uint64_t pages_offset = append(update, update->pages.bytes, update->pages.len);

	header->entries_offset = update->length;
	header->entry_count = update->entries.len / sizeof(struct node_entry);
	for (size_t i = 0; i < header->entry_count; i++) {
		struct node_entry entry = ((struct node_entry *)(void *)update->entries.bytes)[i];

		entry.pages_offset = pages_offset + entry.pages_offset * sizeof(struct node_page);
		append(update, &entry, sizeof(entry));
	}
	flush(update);
	header->length = update->length;
}

/* If this fails, the next update only writes the file anew. */
static void save_index(const struct node_update *update, uint64_t inode)
{
	struct index index = { inode, update->length,
			       update->entries.len / sizeof(struct node_entry),
			       update->pages.len / sizeof(struct node_page) };
	int fd;

	unlink(update->index_path);
	if (!within_file_size_limit(sizeof(index) + update->entries.len + update->pages.len))
		return;
	fd = fd_open(update->index_path, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return;
	if (!write_all(fd, &index, sizeof(index)) &&
	    !write_all(fd, update->entries.bytes, update->entries.len))
		write_all(fd, update->pages.bytes, update->pages.len);
	close(fd);
}

int node_update_finish(struct node_update *update, uint64_t period, bool (*may_commit)(void *arg),
		       void *arg)
{
	struct node_header header = { .version = NODE_FILE_VERSION, .period = period };
	uint64_t inode = update->fd.inode;

	memcpy(header.magic, NODE_FILE_MAGIC, sizeof(header.magic));
	append_lists(update, &header);
	header.updated = clock_ns(CLOCK_REALTIME);
	header.checksum = node_header_checksum(&header);
	if (!may_commit(arg))
		fail(update, -ECANCELED);
	write_at(update, &header, sizeof(header), 0);
	fail(update, owned_fd_close(&update->fd));
	if (!may_commit(arg))
		fail(update, -ECANCELED);
	if (*update->temporary && !update->error)
		fail(update, file_rename(update->temporary, update->path));
	if (*update->temporary && update->error)
		unlink(update->temporary);
	if (!update->error)
		save_index(update, inode);
	release(&update->output);
	release(&update->entries);
	release(&update->pages);
	release(&update->previous);
	return update->error;
}
