/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/file.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "prov/core/job.h"
#include "prov/sniff/queue.h"
#include "src/capture/pcapng.h"
#include "src/job/settings.h"
#include "src/text/text.h"
#include "src/text/units.h"

/*
 * SIGKILL can cut a write short, but only between pages. So a pcapng block that fits in one page is
 * never laid across two.
 */
#define PAGE 4096
#define BATCH_SIZE (256 << 10)
#define ROOM_FOR_TOTALS (2 * PCAPNG_TOTALS_SIZE + PCAPNG_FILLER_MIN)
#define TOTALS_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_NAME_CLASHES 100

static struct {
	const char *dir;
	size_t snap_len;
	uint64_t limit;
	uint64_t ring_length;
	uint64_t *frames_in; /* This counts the frames in each file of the ring. */
	char description[512];
} config;

static struct capture {
	char path[PATH_MAX]; /* This is the open file's path. */
	bool full; /* The file takes no more frames. */
	bool failed; /* The file takes no totals either. */
	uint64_t sequence; /* The files of a ring are numbered from 1. */
	unsigned int name_clashes;
	uint64_t size; /* This many bytes are on the disk. */
	size_t batched;
	uint64_t batched_frames;
	uint64_t stated_dropped;
	uint64_t stated_at;
	struct file_totals totals;
} file;

static uint8_t batch[BATCH_SIZE] __attribute__((aligned(CACHE_LINE)));

int file_configure(size_t snap_len, const char *filter)
{
	struct rlimit allowed;

	config.snap_len = snap_len;
	config.limit = setting_value(SETTING_SNIFF_LIMIT);
	if (!getrlimit(RLIMIT_FSIZE, &allowed))
		config.limit = min_u64(config.limit, allowed.rlim_cur);
	config.ring_length = setting_value(SETTING_SNIFF_FILES);
	snprintf(config.description, sizeof(config.description), "libfabric operations%s%s",
		 filter ? " that match " : "", filter ? filter : "");
	config.dir = fiscope_job_dir();
	if (!config.dir)
		return -1;
	config.frames_in = calloc(config.ring_length, sizeof(*config.frames_in));
	if (!config.frames_in)
		fiscope_warn("sniff-no-memory", "sniff has no memory, and captures nothing");
	return !config.frames_in;
}

/* Gives a name such as "rank3-n1-4711". */
static void name_process(char *name, size_t size)
{
	const struct fiscope_job *job = fiscope_job();

	if (job->rank >= 0)
		snprintf(name, size, "rank%d-%s-%d", job->rank, job->host, getpid());
	else
		snprintf(name, size, "%s-%d", job->host, getpid());
	text_make_file_name(name);
}

static void path_of(char *path, uint64_t sequence)
{
	char name[NAME_MAX], suffix[16] = "", number[32] = "";

	name_process(name, sizeof(name));
	if (file.name_clashes)
		snprintf(suffix, sizeof(suffix), ".%u", file.name_clashes);
	if (config.ring_length > 1)
		snprintf(number, sizeof(number), "_%05llu", (unsigned long long)sequence);
	snprintf(path, PATH_MAX, "%s/%s%s%s.pcapng", config.dir, name, suffix, number);
}

static void give_up(int error)
{
	fiscope_warn("sniff-write-failed", "sniff cannot write %s: %s; further frames are dropped",
		     file.path, strerror(error));
	file.full = true;
}

/* A failed write is taken back whole, so that the file still opens. */
static int append_batch(void)
{
	int error = JOB_FILE(FILE_APPEND, file.path, .data = batch, .len = file.batched,
			     .has_no_timeout = true);

	file.failed = error && !file.size;
	return error;
}

static void write_batch(void)
{
	int error = file.failed || !file.batched ? 0 : append_batch();

	if (error) {
		give_up(-error);
		OWNER_ADD(file.totals.refused, file.batched_frames);
	} else {
		file.size += file.batched;
		config.frames_in[file.sequence % config.ring_length] += file.batched_frames;
		OWNER_ADD(file.totals.written, file.batched_frames);
	}
	file.batched = file.batched_frames = 0;
}

/*
 * Returns how many bytes of filler must precede a block of this size, so that it ends either at the
 * end of a page or with space left in the page for a filler block.
 */
static size_t filler_before(size_t size)
{
	size_t left = PAGE - (file.size + file.batched) % PAGE;

	if (size == left || size + PCAPNG_FILLER_MIN <= left || size + PCAPNG_FILLER_MIN > PAGE)
		return 0;
	return left < PCAPNG_FILLER_MIN ? left + PAGE : left;
}

static void *place_block(size_t size)
{
	size_t filler = filler_before(size);

	if (filler)
		file.batched += pcapng_put_filler(batch + file.batched, filler);
	file.batched += size;
	return batch + file.batched - size;
}

static uint64_t dropped_so_far(void)
{
	return queues_totals().dropped + file.totals.refused;
}

static void state_totals(void)
{
	write_batch();
	file.stated_dropped = dropped_so_far();
	file.stated_at = fiscope_now();
	pcapng_put_totals(place_block(PCAPNG_TOTALS_SIZE), fiscope_wall_time(file.stated_at),
			  file.totals.written + file.stated_dropped, file.stated_dropped);
	write_batch();
}

static void close_file(void)
{
	int error = JOB_FILE(FILE_CLOSE, file.path, .has_no_timeout = true);

	if (error)
		give_up(-error);
}

static void remove_oldest(void)
{
	uint64_t *frames = &config.frames_in[file.sequence % config.ring_length];
	char path[PATH_MAX];

	if (file.sequence > config.ring_length) {
		path_of(path, file.sequence - config.ring_length);
		JOB_FILE(FILE_REMOVE, path, .has_no_timeout = true);
		OWNER_ADD(file.totals.overwritten, *frames);
	}
	*frames = 0;
}

/* A program that exec()s another, or a second container, may have had our name. */
static int create_file(void)
{
	int error;

	do {
		path_of(file.path, file.sequence);
		error = JOB_FILE(FILE_CREATE, file.path, .has_no_timeout = true);
	} while (error == -EEXIST && file.sequence == 1 && ++file.name_clashes < MAX_NAME_CLASHES);
	return error;
}

static void open_next_file(void)
{
	char name[NAME_MAX];
	int error;

	file.sequence++;
	file.size = 0;
	remove_oldest();
	error = create_file();
	if (error) {
		give_up(-error);
		file.failed = true;
		return;
	}
	name_process(name, sizeof(name));
	file.batched = pcapng_put_start(
		batch, &(struct pcapng_interface){ PCAPNG_NAMED_PROTOCOL,
						   (uint32_t)(FRAME_PREFIX + config.snap_len), name,
						   config.description });
	write_batch();
}

static bool has_room(size_t size)
{
	return file.size + file.batched + filler_before(size) + size + ROOM_FOR_TOTALS <=
	       config.limit;
}

static NOINLINE void make_room(size_t size)
{
	if (!file.sequence)
		open_next_file();
	write_batch();
	if (file.full || has_room(size))
		return;
	if (config.ring_length > 1) {
		state_totals();
		close_file();
		open_next_file();
	}
	if (file.full || has_room(size))
		return;
	file.full = true;
	fiscope_warn("sniff-limit",
		     "the capture has reached its limit of %s, and further frames are dropped; "
		     "raise FI_SNIFF_LIMIT, or keep the latest with FI_SNIFF_FILES",
		     format_bytes(config.limit).text);
}

static void put_frame(void *to, const struct frame *frame)
{
	struct frame_header header = frame->header;
	struct pcapng_frame block = {
		.time = fiscope_wall_time(frame->time),
		.captured = (uint32_t)(FRAME_PREFIX + frame->captured),
		.len = (uint32_t)(FRAME_PREFIX + min_u64(header.len, INT32_MAX - FRAME_PREFIX)),
		.direction = header.direction,
	};
	uint8_t *bytes = pcapng_put_frame(to, &block);

	header.label = htole32(header.label);
	header.endpoint = htole32(header.endpoint);
	header.error = htole32(header.error);
	header.peer = htole64(header.peer);
	header.tag = htole64(header.tag);
	header.len = htole64(header.len);
	header.data = htole64(header.data);
	memcpy(bytes, frame_protocol_tags, sizeof(frame_protocol_tags));
	memcpy(bytes + sizeof(frame_protocol_tags), &header, sizeof(header));
	if (frame->captured)
		memcpy(bytes + FRAME_PREFIX, frame->payload, frame->captured);
}

void file_add(const struct frame *frame)
{
	size_t size = pcapng_frame_size(FRAME_PREFIX + frame->captured);

	if (!file.full &&
	    (!file.sequence || file.batched + 2 * PAGE + size > BATCH_SIZE || !has_room(size)))
		make_room(size);
	if (file.full) {
		OWNER_ADD(file.totals.refused, 1);
		return;
	}
	put_frame(place_block(size), frame);
	file.batched_frames++;
}

void file_flush(bool last)
{
	if (!file.sequence)
		open_next_file();
	write_batch();
	/*
	 * The totals are also written as frames are dropped, since a killed process writes no last
	 * ones.
	 */
	if (last || (dropped_so_far() != file.stated_dropped && has_room(PCAPNG_TOTALS_SIZE) &&
		     elapsed(file.stated_at, fiscope_now()) >= TOTALS_INTERVAL_NS))
		state_totals();
	if (last)
		close_file();
}

struct file_totals file_totals(void)
{
	return (struct file_totals){ LOAD(file.totals.written), LOAD(file.totals.refused),
				     LOAD(file.totals.overwritten) };
}

void file_forked(void)
{
	file = (struct capture){ 0 };
}
