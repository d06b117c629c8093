/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MERGE_CAPTURE_H
#define UTIL_MERGE_CAPTURE_H

/* Reads one file that the sniff hook wrote, a frame at a time. */

#include <limits.h>

#include "src/capture/pcapng.h"

struct capture {
	char *path;
	char process[NAME_MAX]; /* "rank3-n1-4711" */
	uint64_t dropped; /* as the file has stated so far */
	struct pcapng_frame frame;
	const uint8_t *bytes; /* the frame's, which are at least a whole header */
	const uint8_t *file;
	size_t size;
	size_t next;
};

/* False if it is another kind of file; after a message if it cannot be read. */
bool capture_open(struct capture *capture, const char *path);
/* Moves to the next frame. False at the end, and after a message at damage. */
bool capture_next(struct capture *capture);
void capture_close(struct capture *capture);

#endif
