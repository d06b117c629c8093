/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * 'fiscope merge' joins a job's captures into one file, with ranks and MPI tags from its records.
 */

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/capture/frame.h"
#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/command.h"
#include "util/merge/capture.h"
#include "util/merge/ranks.h"

#define LARGEST_FRAME (FRAME_PREFIX + (128 << 10))

static const char usage[] =
	"Usage: fiscope merge DIR >FILE.pcapng\n\n"
	"Merges the sniff hook's captures in DIR in order of time, for Wireshark. Each frame\n"
	"gains its rank, its peer's rank and its MPI tag, as far as the records tell them.\n";

struct source {
	struct capture capture;
	const struct recorded_process *process; /* This is NULL if it left no record. */
};

struct merge {
	struct map processes;
	struct source *sources;
	size_t source_count;
	struct source **heap; /* This min-heap orders the sources by their next frame. */
	size_t heap_size;
	uint64_t frames;
	uint64_t latest;
	uint32_t *block;
};

static int is_capture(const struct dirent *entry)
{
	return !fnmatch("*.pcapng", entry->d_name, FNM_PERIOD);
}

static bool open_sources(struct merge *merge, const char *dir)
{
	struct dirent **entries;
	int count = scandir(dir, &entries, is_capture, versionsort);

	if (count < 0) {
		say("cannot read %s: %s", dir, strerror(errno));
		return false;
	}
	ranks_load(&merge->processes, dir);
	for (int i = 0; i < count; i++) {
		char *path = must_format("%s/%s", dir, entries[i]->d_name);
		struct capture capture;

		if (capture_open(&capture, path))
			*PUSH(merge->sources, merge->source_count) =
				(struct source){ capture,
						 ranks_find(&merge->processes, capture.process) };
		free(path);
		free(entries[i]);
	}
	free(entries);
	if (!merge->source_count)
		say("%s holds no capture; make one with 'fiscope run --hooks sniff'", dir);
	return merge->source_count;
}

static void add_envelope(struct frame_notes *notes, struct mpi_envelope envelope)
{
	if (!envelope.known)
		return;
	notes->flags = (envelope.internal ? NOTES_INTERNAL : NOTES_HAS_TAG) |
		       (envelope.has_communicator ? NOTES_HAS_COMMUNICATOR : 0);
	notes->mpi_tag = htole32((uint32_t)envelope.tag);
	notes->communicator = htole32(envelope.communicator);
	TEXT_COPY(notes->collective, envelope.collective);
}

/* A receive's frame has the tag that arrived, so it is decoded like a send's. */
static struct frame_notes notes_on(const struct frame_header *header,
				   const struct recorded_process *process)
{
	struct frame_notes notes = { .rank = UINT32_MAX, .peer_rank = UINT32_MAX };

	if (!process)
		return notes;
	notes.rank = htole32((uint32_t)process->rank);
	if (header->flags & FRAME_HAS_PEER)
		notes.peer_rank =
			htole32((uint32_t)rank_at_address(process, le64toh(header->peer)));
	if (header->flags & FRAME_HAS_TAG)
		add_envelope(&notes, tag_envelope(process->layout, FISCOPE_OP_TSEND,
						  le64toh(header->tag), 0));
	return notes;
}

static void write_frame(struct merge *merge, const struct source *source)
{
	const uint8_t *from = source->capture.bytes;
	struct pcapng_frame frame = source->capture.frame;
	size_t payload = min_u64(frame.captured, LARGEST_FRAME) - FRAME_PREFIX;
	struct frame_header header;
	struct frame_notes notes;
	uint8_t *to;

	memcpy(&header, from + sizeof(frame_protocol_tags), sizeof(header));
	notes = notes_on(&header, source->process);
	header.version = FRAME_VERSION_MERGED;
	frame.direction = header.direction;
	frame.captured = (uint32_t)(FRAME_PREFIX + sizeof(notes) + payload);
	frame.len = (uint32_t)min_u64(frame.len + sizeof(notes), INT32_MAX);
	to = pcapng_put_frame(merge->block, &frame);
	to = mempcpy(to, frame_protocol_tags, sizeof(frame_protocol_tags));
	to = mempcpy(to, &header, sizeof(header));
	to = mempcpy(to, &notes, sizeof(notes));
	memcpy(to, from + FRAME_PREFIX, payload);
	fwrite(merge->block, pcapng_frame_size(frame.captured), 1, stdout);
	merge->frames++;
	merge->latest = frame.time;
}

static bool is_earlier(const struct source *a, const struct source *b)
{
	uint64_t a_time = a->capture.frame.time, b_time = b->capture.frame.time;

	return a_time != b_time ? a_time < b_time : a < b;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct source **heap = merge->heap, *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
		child += child + 1 < merge->heap_size && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void write_frames(struct merge *merge)
{
	for (size_t i = 0; i < merge->source_count; i++)
		if (capture_next(&merge->sources[i].capture))
			*PUSH(merge->heap, merge->heap_size) = &merge->sources[i];
	for (size_t i = merge->heap_size / 2; i--;)
		sift_down(merge, i);
	while (merge->heap_size && !ferror(stdout)) {
		write_frame(merge, merge->heap[0]);
		if (!capture_next(&merge->heap[0]->capture))
			merge->heap[0] = merge->heap[--merge->heap_size];
		sift_down(merge, 0);
	}
}

/*
 * A process rotates through several files. Each has its cumulative drop count, and they are sorted.
 */
static uint64_t count_dropped(const struct merge *merge)
{
	uint64_t total = 0, before = 0;

	for (size_t i = 0; i < merge->source_count; i++) {
		const struct capture *capture = &merge->sources[i].capture;

		if (i && strcmp(capture->process, merge->sources[i - 1].capture.process) != 0)
			before = 0;
		total += elapsed(before, capture->dropped);
		before = max_u64(before, capture->dropped);
	}
	return total;
}

static void write_file(struct merge *merge)
{
	const size_t largest = LARGEST_FRAME + sizeof(struct frame_notes);
	struct pcapng_interface interface = { PCAPNG_NAMED_PROTOCOL, largest, MERGED_INTERFACE,
					      "libfabric operations" };
	size_t without_record = 0;
	uint64_t dropped;

	merge->block = must_calloc(1, pcapng_frame_size(largest));
	fwrite(merge->block, pcapng_put_start(merge->block, &interface), 1, stdout);
	write_frames(merge);
	dropped = count_dropped(merge);
	fwrite(merge->block,
	       pcapng_put_totals(merge->block, merge->latest, merge->frames + dropped, dropped), 1,
	       stdout);
	say("%s frames from %s files; %s were dropped while capturing",
	    format_count(merge->frames).text, format_count(merge->source_count).text,
	    format_count(dropped).text);
	for (size_t i = 0; i < merge->source_count; i++)
		without_record += !merge->sources[i].process;
	if (without_record)
		say("files whose process left no record, and so has no ranks: %s; "
		    "put perf in FI_HOOK too",
		    format_count(without_record).text);
}

static int merge_main(int argc, char **argv)
{
	static const struct option options[] = { { 0 } };
	struct merge merge = { 0 };
	bool found;

	next_option(argc, argv, "", options);
	if (optind != argc - 1)
		usage_error("merge takes one directory");
	if (isatty(STDOUT_FILENO))
		usage_error("merge writes a binary file; redirect its output");
	found = open_sources(&merge, argv[optind]);
	if (found)
		write_file(&merge);
	for (size_t i = 0; i < merge.source_count; i++)
		capture_close(&merge.sources[i].capture);
	free(merge.sources);
	free(merge.heap);
	free(merge.block);
	ranks_free(&merge.processes);
	return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(.name = "merge",
	.summary = "merge a job's captures, with ranks and MPI tags, for Wireshark", .usage = usage,
	.main = merge_main)
