/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/node_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define WRITE_SIZE (1U << 20)

static void fail(struct node_writer *writer, int error)
{
	writer->error = writer->error ? writer->error : error;
}

static void write_at(struct node_writer *writer, const void *bytes, size_t len, uint64_t offset)
{
	int fd = owned_fd_get(&writer->fd);

	if (fd < 0)
		fail(writer, fd);
	if (!within_file_size_limit(offset + len))
		fail(writer, -EFBIG);
	if (!writer->error)
		fail(writer,
		     lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : write_all(fd, bytes, len));
}

static void flush(struct node_writer *writer)
{
	write_at(writer, writer->buffer, writer->buffered, writer->length - writer->buffered);
	writer->buffered = 0;
}

/* len must not exceed a page. */
static void append(struct node_writer *writer, const void *bytes, size_t len)
{
	if (writer->buffered + len > WRITE_SIZE)
		flush(writer);
	if (writer->error)
		return;
	memcpy(writer->buffer + writer->buffered, bytes, len);
	writer->buffered += len;
	writer->length += len;
}

void node_writer_begin(struct node_writer *writer, const char *path)
{
	int fd;

	*writer = (struct node_writer){ .path = path, .length = sizeof(struct node_header) };
	snprintf(writer->temporary, sizeof(writer->temporary), "%s.new", path);
	fd = owned_fd_adopt(&writer->fd, fd_open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL));
	/* A writer that was killed has left its temporary file behind. */
	if (fd == -EEXIST && !unlink(writer->temporary))
		fd = owned_fd_adopt(&writer->fd,
				    fd_open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL));
	writer->buffer = malloc(WRITE_SIZE);
	fail(writer, fd < 0 ? fd : writer->buffer ? 0 : -ENOMEM);
}

static void add_record(struct node_writer *writer, struct node_entry *entry,
		       const struct record_header *live)
{
	size_t page_count = node_page_count(entry->size);
	struct node_entry *entries =
		reallocarray(writer->entries, writer->entry_count + 1, sizeof(*entries));
	char *copy = entries ? calloc(page_count, NODE_PAGE_SIZE) : NULL;
	uint64_t start = writer->length;

	writer->entries = entries ? entries : writer->entries;
	if (!copy) {
		fail(writer, -ENOMEM);
		return;
	}
	entry->read_at = clock_ns(CLOCK_REALTIME);
	record_snapshot_into(copy, live, entry->size);
	for (size_t at = 0; at < entry->size; at += NODE_PAGE_SIZE)
		append(writer, copy + at, NODE_PAGE_SIZE);
	entry->pages_offset = writer->length;
	for (size_t at = 0; at < entry->size; at += NODE_PAGE_SIZE)
		append(writer, &(struct node_page){ start + at, node_page_hash(copy + at) },
		       sizeof(struct node_page));
	entries[writer->entry_count++] = *entry;
	free(copy);
}

void node_writer_add(struct node_writer *writer, const char *record_path)
{
	int fd = fd_open(record_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct node_entry entry = { 0 };
	struct stat status;
	void *live;

	if (fd < 0) {
		if (errno != ENOENT)
			fail(writer, -errno);
		return;
	}
	TEXT_COPY(entry.name, strrchr(record_path, '/') + 1);
	/*
	 * Liveness is read first, so that a dead process's record is complete. The used size is
	 * read before the file's size, so that the file covers it.
	 */
	entry.alive = record_has_writer(fd);
	if (pread(fd, &entry.size, sizeof(entry.size), offsetof(struct record_header, used)) > 0 &&
	    !fstat(fd, &status) && entry.size >= RECORD_HEADER_SIZE &&
	    entry.size <= (uint64_t)status.st_size) {
		live = mmap(NULL, entry.size, PROT_READ, MAP_SHARED, fd, 0);
		if (live == MAP_FAILED) {
			fail(writer, -errno);
		} else {
			add_record(writer, &entry, live);
			munmap(live, entry.size);
		}
	}
	close(fd);
}

int node_writer_finish(struct node_writer *writer, uint64_t period)
{
	struct node_header header = { .version = NODE_FILE_VERSION,
				      .period = period,
				      .entries_offset = writer->length,
				      .entry_count = writer->entry_count };

	if (writer->entries)
		qsort(writer->entries, writer->entry_count, sizeof(*writer->entries),
		      node_entry_compare);
	for (size_t i = 0; writer->entries && i < writer->entry_count; i++)
		append(writer, &writer->entries[i], sizeof(writer->entries[i]));
	flush(writer);
	memcpy(header.magic, NODE_FILE_MAGIC, sizeof(header.magic));
	header.length = writer->length;
	header.updated = clock_ns(CLOCK_REALTIME);
	header.checksum = node_header_checksum(&header);
	write_at(writer, &header, sizeof(header), 0);
	fail(writer, owned_fd_close(&writer->fd));
	if (!writer->error)
		fail(writer, file_rename(writer->temporary, writer->path));
	if (writer->error)
		unlink(writer->temporary);
	free(writer->buffer);
	free(writer->entries);
	return writer->error;
}
