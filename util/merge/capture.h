/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MERGE_CAPTURE_H
#define UTIL_MERGE_CAPTURE_H

/* Reads one file that the sniff hook wrote, a frame at a time. */

#include <limits.h>

#include "src/capture/pcapng.h"

struct capture {
	char *path;
	char process[NAME_MAX]; /* An example is "rank3-n1-4711". */
	uint64_t dropped; /* This is the latest count in the file so far. */
	struct pcapng_frame frame;
	const uint8_t *bytes; /* The frame's bytes hold at least a full header. */
	const uint8_t *file;
	size_t size;
	size_t next;
};

/* Returns false for another kind of file, and after a message for one that cannot be read. */
bool capture_open(struct capture *capture, const char *path);
/* Moves to the next frame. Returns false at the end, and after a message if the file is damaged. */
bool capture_next(struct capture *capture);
void capture_close(struct capture *capture);

#endif
