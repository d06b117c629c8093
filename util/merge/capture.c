/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/merge/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/capture/frame.h"
#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/memory.h"

#define WORD sizeof(uint32_t)

enum { INTERFACE = 1, STATISTICS = 5, PACKET = 6, SECTION = 0x0a0d0d0a };
enum { OPTION_NAME = 2, OPTION_DROPPED = 5 };
/* This many words precede a block's options or its packet. */
enum { INTERFACE_WORDS = 4, STATISTICS_WORDS = 5, PACKET_WORDS = 7 };

/* Returns NULL at the end of the file, or if the block is truncated. */
static const uint32_t *next_block(struct capture *capture)
{
	const uint32_t *block = (const void *)(capture->file + capture->next);
	size_t left = capture->size - capture->next;

	if (left < 3 * WORD || block[1] < 3 * WORD || block[1] % WORD || block[1] > left ||
	    block[block[1] / WORD - 1] != block[1])
		return NULL;
	capture->next += block[1];
	return block;
}

/* Copies as much of the option's value as fits. */
static void read_option(const uint32_t *block, size_t at, uint16_t code, void *value, size_t size)
{
	size_t end = block[1] / WORD - 1;
	uint16_t option[2];

	for (; at < end; at += 1 + (option[1] + WORD - 1) / WORD) {
		memcpy(option, &block[at], sizeof(option));
		if (option[0] == code && option[1] <= (end - at - 1) * WORD)
			memcpy(value, &block[at + 1], min_u64(option[1], size));
	}
}

static bool read_start(struct capture *capture)
{
	const uint32_t *section = next_block(capture), *interface = next_block(capture);
	uint16_t link;

	if (!section || section[0] != SECTION || !interface || interface[0] != INTERFACE)
		return false;
	memcpy(&link, &interface[2], sizeof(link));
	read_option(interface, INTERFACE_WORDS, OPTION_NAME, capture->process,
		    sizeof(capture->process) - 1);
	return link == PCAPNG_NAMED_PROTOCOL && strcmp(capture->process, MERGED_INTERFACE) != 0;
}

bool capture_open(struct capture *capture, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	void *file = MAP_FAILED;
	struct stat status;
	bool is_empty = false;

	if (fd >= 0 && !fstat(fd, &status) && !(is_empty = !status.st_size))
		file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (file == MAP_FAILED && !is_empty)
		say("cannot read %s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	if (file == MAP_FAILED)
		return false;
	*capture = (struct capture){ .path = must_format("%s", path),
				     .file = file,
				     .size = (size_t)status.st_size };
	if (read_start(capture))
		return true;
	capture_close(capture);
	return false;
}

static bool take_frame(struct capture *capture, const uint32_t *block)
{
	const size_t around = (PACKET_WORDS + 1) * WORD;

	if (block[1] < around || block[5] > block[1] - around || block[5] < FRAME_PREFIX)
		return false;
	capture->bytes = (const uint8_t *)&block[PACKET_WORDS];
	capture->frame = (struct pcapng_frame){ .time = (uint64_t)block[3] << 32 | block[4],
						.captured = block[5],
						.len = block[6] };
	return capture->bytes[sizeof(frame_protocol_tags)] == FRAME_VERSION;
}

bool capture_next(struct capture *capture)
{
	size_t whole = capture->next;
	const uint32_t *block;

	for (; (block = next_block(capture)) && block[0] != PACKET; whole = capture->next)
		if (block[0] == STATISTICS)
			read_option(block, STATISTICS_WORDS, OPTION_DROPPED, &capture->dropped,
				    sizeof(capture->dropped));
	if (block && take_frame(capture, block))
		return true;
	if (whole < capture->size)
		say("%s is damaged after %s; the rest is left out", capture->path,
		    format_bytes(whole).text);
	return false;
}

void capture_close(struct capture *capture)
{
	munmap((void *)capture->file, capture->size);
	free(capture->path);
}
