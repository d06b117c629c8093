/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timeline/salvage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/memory.h"

#define PACKET_MAGIC 0xc1fc1fc1
#define METADATA_MAGIC 0x75d11d57
/* CTF 2's metadata is a JSON text sequence, bare or after a packet's header. */
#define RECORD_SEPARATOR 0x1e
#define CTF2_METADATA_HEADER 44

/* LTTng puts this at the start of each packet. Sizes are in bits. */
struct packet_header {
	uint32_t magic;
	uint8_t uuid[16];
	uint32_t stream_class;
	uint64_t stream;
	uint64_t begin;
	uint64_t end;
	uint64_t content_size;
	uint64_t packet_size;
	uint64_t sequence;
	uint64_t discarded;
};

struct stream {
	char *name;
	uint64_t size;
	uint64_t whole; /* This many bytes hold complete packets. */
	bool cut_short; /* A truncated packet follows them. */
	struct packet_header last; /* This is the truncated packet's header. */
};

static bool is_sane(const struct packet_header *header)
{
	return header->magic == PACKET_MAGIC && header->packet_size % CHAR_BIT == 0 &&
	       header->content_size <= header->packet_size &&
	       header->content_size >= sizeof(*header) * CHAR_BIT && header->begin <= header->end;
}

static void measure(struct stream *stream, int fd)
{
	struct packet_header *header = &stream->last;
	uint32_t magic = 0;

	while (pread(fd, header, sizeof(*header), (off_t)stream->whole) == sizeof(*header) &&
	       is_sane(header)) {
		stream->cut_short = header->packet_size / CHAR_BIT > stream->size - stream->whole;
		if (stream->cut_short)
			return;
		stream->whole += header->packet_size / CHAR_BIT;
	}
	/* A trace of the other byte order is left to the library. */
	if (pread(fd, &magic, sizeof(magic), 0) > 0 && magic == __builtin_bswap32(PACKET_MAGIC))
		stream->whole = stream->size;
}

static size_t list_streams(const char *path, struct stream **streams)
{
	DIR *dir = opendir(path);
	const struct dirent *entry;
	size_t count = 0;

	while (dir && (entry = readdir(dir))) {
		int fd = openat(dirfd(dir), entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		struct stream *stream;
		struct stat status;

		if (fd < 0)
			continue;
		if (entry->d_name[0] != '.' && !fstat(fd, &status) && S_ISREG(status.st_mode)) {
			stream = PUSH(*streams, count);
			*stream = (struct stream){ .name = must_format("%s", entry->d_name),
						   .size = (uint64_t)status.st_size };
			if (!strcmp(stream->name, "metadata"))
				stream->whole = stream->size;
			else
				measure(stream, fd);
		}
		close(fd);
	}
	if (dir)
		closedir(dir);
	return count;
}

/* The header of a truncated packet is changed so that the packet ends with the file. */
static bool copy_start(const struct stream *stream, const char *from_path, const char *to_path)
{
	uint64_t size = stream->cut_short ? stream->size : stream->whole;
	int from = open(from_path, O_RDONLY | O_CLOEXEC);
	int to = open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct packet_header last = stream->last;
	off_t copied = 0;
	bool done;

	while ((uint64_t)copied < size && sendfile(to, from, &copied, size - (uint64_t)copied) > 0)
		;
	last.packet_size = (size - stream->whole) * CHAR_BIT;
	last.content_size = min_u64(last.content_size, last.packet_size);
	done = (uint64_t)copied == size &&
	       (!stream->cut_short || pwrite(to, &last, sizeof(last), (off_t)stream->whole) > 0);
	close(from);
	close(to);
	return done;
}

static void salvage_stream(const struct stream *stream, const char *dir, const char *copy)
{
	char *from = must_format("%s/%s", dir, stream->name);
	char *to = must_format("%s/%s", copy, stream->name);
	bool whole = stream->whole == stream->size;

	if (!whole)
		say("%s is damaged after %s", from,
		    format_bytes(stream->cut_short ? stream->size : stream->whole).text);
	if (whole ? symlink(from, to) : !copy_start(stream, from, to)) {
		say("cannot write %s: %s; leaving that file out", to, strerror(errno));
		unlink(to);
	}
	free(from);
	free(to);
}

static char *make_temporary_dir(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = must_format("%s/fiscope-trace.XXXXXX", parent && *parent ? parent : "/tmp");

	if (mkdtemp(path))
		return path;
	say("cannot make %s, to repair a damaged trace in: %s", path, strerror(errno));
	free(path);
	return NULL;
}

char *salvage_trace(const char *dir)
{
	char *absolute = realpath(dir, NULL), *copy = NULL;
	struct stream *streams = NULL;
	size_t count = absolute ? list_streams(absolute, &streams) : 0;
	bool damaged = false;

	for (size_t i = 0; i < count; i++)
		damaged |= streams[i].whole < streams[i].size;
	if (damaged)
		copy = make_temporary_dir();
	for (size_t i = 0; i < count; i++) {
		if (copy)
			salvage_stream(&streams[i], absolute, copy);
		free(streams[i].name);
	}
	free(streams);
	free(absolute);
	return copy;
}

void salvage_remove(char *copy)
{
	DIR *dir = copy ? opendir(copy) : NULL;
	const struct dirent *entry;

	if (dir) {
		while ((entry = readdir(dir)))
			unlinkat(dirfd(dir), entry->d_name, 0);
		closedir(dir);
		rmdir(copy);
	}
	free(copy);
}

bool trace_is_ctf2(const char *dir)
{
	char start[CTF2_METADATA_HEADER + 2] = "";
	uint32_t magic;

	read_small_file(start, sizeof(start), "%s/metadata", dir);
	memcpy(&magic, start, sizeof(magic));
	return start[magic == METADATA_MAGIC ? CTF2_METADATA_HEADER : 0] == RECORD_SEPARATOR;
}
