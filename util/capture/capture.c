/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* 'fiscope capture' merges a port's sources of frames into one file, until a limit or a signal. */

#include "util/capture/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "src/text/units.h"

#define WAIT_MS 100
#define BATCH_SIZE (256 << 10)
#define TERMINAL_PROGRESS_NS (200 * NS_PER_MS)
#define LOG_PROGRESS_NS (5 * NS_PER_S)

struct capture {
	struct request request;
	struct qp_filter qp;
	struct source *sources[MAX_SOURCES];
	struct wire_frame heads[MAX_SOURCES]; /* bytes is NULL until a frame is read. */
	size_t source_count;
	int fd;
	bool on_terminal;
	bool failed;
	bool done;
	/*
	 * Every source was open by this wall-clock time. The member is reset to 0 once a later
	 * frame has come.
	 */
	uint64_t all_open_at;
	uint64_t started; /* This and shown_at are on the monotonic clock. */
	uint64_t shown_at;
	uint64_t frames[PCAPNG_OUT + 1]; /* The index is the direction. */
	uint64_t shown_frames;
	uint64_t batched_frames[PCAPNG_OUT + 1];
	uint64_t size; /* The size includes the unwritten batch. */
	size_t batched;
	uint8_t batch[BATCH_SIZE] __attribute__((aligned(CACHE_LINE)));
};

static volatile sig_atomic_t interrupted;

static void note_signal(int number UNUSED)
{
	interrupted = true;
}

/* The handler resets itself, so that a second signal ends a capture whose output is stuck. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction before;

		/* SIGHUP stays ignored under nohup. */
		if (numbers[i] != SIGHUP ||
		    (!sigaction(SIGHUP, NULL, &before) && before.sa_handler != SIG_IGN))
			sigaction(numbers[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static uint64_t total_frames(const struct capture *capture)
{
	return capture->frames[PCAPNG_IN] + capture->frames[PCAPNG_OUT];
}

static uint64_t total_dropped(const struct capture *capture)
{
	uint64_t total = 0;

	for (size_t i = 0; i < capture->source_count; i++) {
		uint64_t dropped = capture->sources[i]->dropped(capture->sources[i]);

		if (dropped == PCAPNG_UNKNOWN)
			return dropped;
		total += dropped;
	}
	return total;
}

static void erase_progress(const struct capture *capture)
{
	if (capture->on_terminal)
		fputs("\r\033[K", stderr);
}

/* A reader that closes its pipe is not an error. A file is truncated to its last complete frame. */
static void abandon_output(struct capture *capture, int error)
{
	capture->size -= capture->batched;
	for (size_t i = 0; i < ARRAY_SIZE(capture->frames); i++)
		capture->frames[i] -= capture->batched_frames[i];
	if (error != EPIPE) {
		bool cut = capture->fd != STDOUT_FILENO &&
			   !ftruncate(capture->fd, (off_t)capture->size);

		erase_progress(capture);
		say("cannot write %s: %s%s", capture->request.path, strerror(error),
		    cut ? "" : "; it may end in part of a frame");
		capture->failed = true;
	}
	capture->done = true;
	if (capture->fd != STDOUT_FILENO)
		close(capture->fd);
	capture->fd = -1;
}

static void flush(struct capture *capture)
{
	int error = capture->fd < 0 ? 0 : write_all(capture->fd, capture->batch, capture->batched);

	if (error)
		abandon_output(capture, -error);
	capture->batched = 0;
	memset(capture->batched_frames, 0, sizeof(capture->batched_frames));
}

static void add_to_batch(struct capture *capture, size_t size)
{
	capture->batched += size;
	capture->size += size;
}

static bool is_wanted(struct capture *capture, const struct wire_frame *frame)
{
	struct wire_packet packet;

	/* Frames from before both directions were open are dropped, since they show only one. */
	if (frame->block.time < capture->all_open_at)
		return false;
	capture->all_open_at = 0;
	/* The verbs back end's sniffer flow also gets the port's other Ethernet traffic. */
	if (!wire_parse(&packet, frame->bytes, frame->block.captured))
		return false;
	return qp_filter_passes(&capture->qp, frame) &&
	       capture->request.wants[frame->block.direction];
}

static void keep(struct capture *capture, const struct wire_frame *frame)
{
	struct pcapng_frame block = frame->block;
	uint8_t *bytes;
	size_t size;

	block.captured = (uint32_t)min_u64(block.captured, capture->request.snap_len);
	size = pcapng_frame_size(block.captured);
	if (capture->batched + size + PCAPNG_TOTALS_SIZE > BATCH_SIZE)
		flush(capture);
	capture->done |= capture->size + size + PCAPNG_TOTALS_SIZE > capture->request.size;
	if (capture->done)
		return;
	bytes = pcapng_put_frame(capture->batch + capture->batched, &block);
	memcpy(bytes, frame->bytes, block.captured);
	add_to_batch(capture, size);
	capture->frames[block.direction]++;
	capture->batched_frames[block.direction]++;
	capture->done = total_frames(capture) == capture->request.count;
}

static bool fill_heads(struct capture *capture)
{
	bool gained = false;

	for (size_t i = 0; i < capture->source_count && !capture->done; i++) {
		struct wire_frame *head = &capture->heads[i];
		int found;

		if (head->bytes)
			continue;
		found = capture->sources[i]->read(capture->sources[i], head);
		gained |= found > 0;
		if (found <= 0)
			head->bytes = NULL;
		if (found < 0)
			capture->failed = capture->done = true;
	}
	return gained;
}

/* An empty source is read again once another has a frame, since it may now have an earlier one. */
static struct wire_frame *oldest_frame(struct capture *capture)
{
	struct wire_frame *oldest = NULL;

	while (fill_heads(capture))
		;
	for (size_t i = 0; i < capture->source_count; i++) {
		struct wire_frame *head = &capture->heads[i];

		if (head->bytes && (!oldest || head->block.time < oldest->block.time))
			oldest = head;
	}
	return oldest;
}

static void wait_for_frames(struct capture *capture, uint64_t now)
{
	uint64_t left_ns = elapsed(now - capture->started, capture->request.duration_ns);
	struct pollfd waiting[MAX_SOURCES];

	flush(capture);
	for (size_t i = 0; i < capture->source_count; i++)
		waiting[i] = (struct pollfd){ .fd = capture->sources[i]->fd, .events = POLLIN };
	poll(waiting, capture->source_count, (int)min_u64(left_ns / NS_PER_MS + 1, WAIT_MS));
}

static void show_progress(struct capture *capture, uint64_t now)
{
	uint64_t interval = capture->on_terminal ? TERMINAL_PROGRESS_NS : LOG_PROGRESS_NS;

	if (now - capture->shown_at < interval || total_frames(capture) == capture->shown_frames)
		return;
	capture->shown_at = now;
	capture->shown_frames = total_frames(capture);
	erase_progress(capture);
	fprintf(stderr, "%s frames, %s%s", format_count(capture->shown_frames).text,
		format_bytes(capture->size).text, capture->on_terminal ? "" : "\n");
}

static void capture_frames(struct capture *capture)
{
	bool stopped = false;

	capture->started = capture->shown_at = clock_ns(CLOCK_MONOTONIC);
	while (!capture->done) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);
		struct wire_frame *frame;

		if (!stopped &&
		    (interrupted || now - capture->started >= capture->request.duration_ns)) {
			for (size_t i = 0; i < capture->source_count; i++)
				capture->sources[i]->stop(capture->sources[i]);
			stopped = true;
		}
		frame = oldest_frame(capture);
		if (stopped && !frame)
			return;
		if (!frame)
			wait_for_frames(capture, now);
		else if (is_wanted(capture, frame))
			keep(capture, frame);
		if (frame)
			frame->bytes = NULL;
		show_progress(capture, now);
	}
}

/* The file holds payload, so only its owner may read it. */
static int open_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct stat status;
	bool is_file = fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode);
	/*
	 * The path may name a record file that a running job has mapped. Truncating that would
	 * raise SIGBUS in the job.
	 */
	bool is_live = is_file && record_has_writer(fd);

	if (fd < 0 || is_live || (is_file && ftruncate(fd, 0))) {
		say("cannot write %s: %s", path,
		    is_live ? "a running job is writing it" : strerror(errno));
		if (fd >= 0)
			close(fd);
		return -1;
	}
	if (is_file && status.st_mode & 077 && fchmod(fd, 0600))
		say("warning: others may be able to read %s: %s", path, strerror(errno));
	return fd;
}

static bool open_output(struct capture *capture)
{
	const struct request *request = &capture->request;
	struct pcapng_interface interface;
	char *name, *description;

	capture->fd = strcmp(request->path, "-") ? open_file(request->path) : STDOUT_FILENO;
	if (capture->fd < 0)
		return false;
	name = must_format("%s/%u", request->nic.name, request->nic.port);
	description = must_format("%s port %u through %s", request->nic.name, request->nic.port,
				  request->backend->name);
	interface = (struct pcapng_interface){
		.link = PCAPNG_ETHERNET,
		.snap_len = request->snap_len,
		.name = name,
		.description = description,
	};
	add_to_batch(capture, pcapng_put_start(capture->batch, &interface));
	catch_signals();
	flush(capture);
	if (!capture->done)
		say("capturing on %s, to %s", description,
		    capture->fd == STDOUT_FILENO ? "stdout" : request->path);
	free(description);
	free(name);
	return !capture->failed;
}

static void finish(struct capture *capture)
{
	uint64_t dropped = total_dropped(capture);
	bool known = dropped != PCAPNG_UNKNOWN;

	add_to_batch(capture,
		     pcapng_put_totals(capture->batch + capture->batched, clock_ns(CLOCK_REALTIME),
				       total_frames(capture) + (known ? dropped : 0), dropped));
	flush(capture);
	erase_progress(capture);
	if (capture->fd > STDOUT_FILENO && close(capture->fd)) {
		say("cannot write %s: %s", capture->request.path, strerror(errno));
		capture->failed = true;
	}
	qp_filter_finish(&capture->qp);
	say("%s frames captured (%s tx, %s rx), %s dropped %s",
	    format_count(total_frames(capture)).text,
	    format_count(capture->frames[PCAPNG_OUT]).text,
	    format_count(capture->frames[PCAPNG_IN]).text,
	    known ? format_count(dropped).text : "an unknown number",
	    known ? capture->request.backend->drops_are : "(this device does not count them)");
}

static int capture_main(int argc, char **argv)
{
	static struct capture capture;

	if (capture_parse(argc, argv, &capture.request))
		return EXIT_FAILURE;
	capture.qp = (struct qp_filter){ .request = &capture.request,
					 .remote_qp = capture.request.remote_qp };
	capture.on_terminal = isatty(STDERR_FILENO);
	capture.source_count = capture.request.backend->open(&capture.request, capture.sources);
	capture.all_open_at = clock_ns(CLOCK_REALTIME);
	capture.failed = !capture.source_count || !open_output(&capture);
	if (!capture.failed) {
		capture_frames(&capture);
		finish(&capture);
	}
	for (size_t i = 0; i < capture.source_count; i++)
		capture.sources[i]->close(capture.sources[i]);
	return capture.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "capture", .usage = capture_usage, .main = capture_main)
