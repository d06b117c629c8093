/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/node_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/text/text.h"

/* Reads are retried, since NFS can show a new header before the new length, or a stale handle. */
#define TRIES 3

static const char cut_short[] = "it is cut short";

struct node_file {
	int fd;
	struct node_header header;
	struct node_entry *entries;
};

static const char *read_at(int fd, void *bytes, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));

		if (got <= 0)
			return got ? strerror(errno) : cut_short;
		done += (size_t)got;
	}
	return NULL;
}

static const char *read_header(int fd, struct node_header *header)
{
	const char *problem = read_at(fd, header, sizeof(*header), 0);
	struct stat status;

	if (problem)
		return problem;
	if (memcmp(header->magic, NODE_FILE_MAGIC, sizeof(header->magic)) != 0)
		return "it is not a file of fiscope records";
	if (header->version != NODE_FILE_VERSION)
		return "it was written by a newer fiscope, or on a machine of the other byte order";
	if (header->checksum != node_header_checksum(header) ||
	    header->entry_count > header->length / sizeof(struct node_entry))
		return "it is damaged: the header holds an impossible value";
	return fstat(fd, &status) || (uint64_t)status.st_size < header->length ? cut_short : NULL;
}

/* Records must not share pages, or a small damaged file could claim any amount of memory. */
static bool records_fit(const struct node_file *file)
{
	uint64_t pages_left = file->header.length / NODE_PAGE_SIZE;

	for (size_t i = 0; i < file->header.entry_count; i++) {
		uint64_t size = file->entries[i].size;

		if (!size || size > pages_left * NODE_PAGE_SIZE)
			return false;
		pages_left -= node_page_count(size);
	}
	return true;
}

/* The caller must call close_file() even if this fails. */
static const char *open_header(struct node_file *file, const char *path)
{
	*file = (struct node_file){ .fd = fd_open(path, O_RDONLY | O_NONBLOCK) };
	return file->fd < 0 ? strerror(errno) : read_header(file->fd, &file->header);
}

static void sanitize_name(struct node_entry *entry)
{
	entry->name[sizeof(entry->name) - 1] = '\0';
	text_make_file_name(entry->name);
}

static const char *read_entries(struct node_file *file)
{
	const char *problem;

	file->entries = calloc(file->header.entry_count + 1, sizeof(*file->entries));
	if (!file->entries)
		return strerror(ENOMEM);
	problem =
		read_at(file->fd, file->entries, file->header.entry_count * sizeof(*file->entries),
			file->header.entries_offset);
	for (size_t i = 0; i < file->header.entry_count; i++)
		sanitize_name(&file->entries[i]);
	if (!problem && !records_fit(file))
		return "it is damaged: its records have impossible sizes";
	return problem;
}

static const char *open_file(struct node_file *file, const char *path)
{
	const char *problem = open_header(file, path);

	return problem ? problem : read_entries(file);
}

static void close_file(struct node_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->entries);
}

const char *node_file_each(const char *path, void (*visit)(const char *name, void *arg), void *arg)
{
	struct node_file file;
	const char *problem = open_file(&file, path);

	for (int tries = 1; problem && tries < TRIES; tries++) {
		close_file(&file);
		problem = open_file(&file, path);
	}
	if (!problem)
		qsort(file.entries, file.header.entry_count, sizeof(*file.entries),
		      node_entry_compare);
	for (size_t i = 0; !problem && i < file.header.entry_count; i++)
		visit(file.entries[i].name, arg);
	close_file(&file);
	return problem;
}

/* Adjacent pages are fetched with a single read. */
static const char *read_pages(int fd, const struct node_page *pages, size_t count, char *bytes)
{
	const char *problem = NULL;

	for (size_t first = 0, end = 1; first < count && !problem; first = end++) {
		while (end < count && pages[end].offset == pages[end - 1].offset + NODE_PAGE_SIZE)
			end++;
		problem = read_at(fd, bytes + first * NODE_PAGE_SIZE,
				  (end - first) * NODE_PAGE_SIZE, pages[first].offset);
	}
	for (size_t i = 0; i < count && !problem; i++)
		if (node_page_hash(bytes + i * NODE_PAGE_SIZE) != pages[i].hash)
			problem = "it is damaged: a page does not match its checksum";
	return problem;
}

static const char *read_entry(const struct node_file *file, const struct node_entry *entry,
			      struct node_record *record, node_limit *limit)
{
	size_t count = node_page_count(entry->size);
	struct node_page *pages;
	const char *problem;

	pages = calloc(count + 1, sizeof(*pages));
	*record = (struct node_record){ malloc(count * NODE_PAGE_SIZE), entry->size, *entry,
					file->header };
	if (!pages || !record->bytes) {
		free(pages);
		free(record->bytes);
		return strerror(ENOMEM);
	}
	problem = read_at(file->fd, pages, count * sizeof(*pages), entry->pages_offset);
	if (!problem)
		problem = read_pages(file->fd, pages, 1, record->bytes);
	if (!problem && limit)
		record->len = limit(record->bytes, entry->size);
	if (!problem)
		problem = read_pages(file->fd, pages + 1, node_page_count(record->len) - 1,
				     (char *)record->bytes + NODE_PAGE_SIZE);
	free(pages);
	if (problem)
		free(record->bytes);
	return problem;
}

static bool find_if_sorted(const struct node_file *file, const char *name, struct node_entry *entry)
{
	for (uint64_t low = 0, high = file->header.entry_count; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		int order;

		if (read_at(file->fd, entry, sizeof(*entry),
			    file->header.entries_offset + middle * sizeof(*entry)))
			break;
		sanitize_name(entry);
		order = strverscmp(entry->name, name);
		if (!order)
			return entry->size && entry->size <= file->header.length;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

/* A file with records of format 2 lists them in any order, and so is searched whole. */
static const char *read_named(struct node_file *file, const char *name, struct node_record *record,
			      node_limit *limit)
{
	struct node_entry entry;
	const char *problem;

	if (find_if_sorted(file, name, &entry))
		return read_entry(file, &entry, record, limit);
	problem = read_entries(file);
	if (problem)
		return problem;
	for (size_t i = 0; file->entries && i < file->header.entry_count; i++)
		if (!strcmp(file->entries[i].name, name))
			return read_entry(file, &file->entries[i], record, limit);
	return strerror(ENOENT);
}

const char *node_file_read(const char *path, const char *name, struct node_record *record,
			   node_limit *limit)
{
	const char *problem;
	int tries = 0;

	do {
		struct node_file file;

		problem = open_header(&file, path);
		if (!problem)
			problem = read_named(&file, name, record, limit);
		close_file(&file);
	} while (problem && ++tries < TRIES);
	return problem;
}
