/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/depth.h"

#include <stdlib.h>

#include "src/record/symptoms.h"
#include "util/analysis/communicators.h"
#include "util/model/pending.h"

/* These limits drop samples, which can only lower the estimate of unreceived messages. */
#define MIN_COUNT 16
#define MAX_SAMPLES (1 << 19)
/* The clocks of two hosts may differ by this much. */
#define CLOCK_SKEW_NS (20 * NS_PER_MS)

struct depth_sample {
	int to;
	int from; /* If this is NO_RANK, the sample counts receives; otherwise sends. */
	uint64_t time;
	/* This is all that was received so far, or what was sent since the sender's last sample. */
	uint64_t count;
	bool is_mpi; /* MPI's messages are followed apart from libfabric's. */
};

static void add_sample(struct depth *depth, struct depth_sample sample)
{
	if (depth->sample_count < MAX_SAMPLES)
		*PUSH(depth->samples, depth->sample_count) = sample;
}

static bool counts_all_receives(const struct job *job, const struct record *record, size_t process)
{
	const struct backlog *backlog = &job->processes[process].backlog;

	return !backlog->has_silent_receives && !backlog->untracked && !backlog->has_failures &&
	       !(record->header->flags & (RECORD_FULL | RECORD_FORKED)) &&
	       record->header->layers[false].unmatched < MIN_COUNT;
}

static int by_time(const void *left, const void *right)
{
	return compare_u64(((const struct depth_sample *)left)->time,
			   ((const struct depth_sample *)right)->time);
}

/*
 * When a call site first receives, the rank has received at most the final counts of the sites that
 * began to receive earlier.
 */
static void add_first_receives(struct depth *depth, const struct record_header *header, int rank)
{
	size_t first = depth->sample_count;
	uint64_t received = 0;

	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE) {
		const struct mpi_call_info *call = &mpi_calls[site->call];

		if (call->kind == MPI_KIND_MESSAGE && call->traits & CALL_RECEIVES && site->count)
			add_sample(depth,
				   (struct depth_sample){
					   rank, NO_RANK, site->first_call + header->wall_offset,
					   call->traits & CALL_PERSISTENT ? UINT64_MAX >> 16 :
									    site->count,
					   true });
	}
	if (depth->sample_count > first)
		qsort(depth->samples + first, depth->sample_count - first, sizeof(*depth->samples),
		      by_time);
	for (size_t i = first; i < depth->sample_count; i++) {
		uint64_t count = depth->samples[i].count;

		depth->samples[i].count = received;
		received += count;
	}
}

static int largest_first(const void *left, const void *right)
{
	return compare_u64(((const struct depth_sample *)right)->count,
			   ((const struct depth_sample *)left)->count);
}

static void add_mpi_samples(struct job *job, const struct record_header *header, int rank)
{
	struct depth *depth = job->depth;
	size_t first;

	add_first_receives(depth, header, rank);
	first = depth->sample_count;
	RECORD_EACH (record_mpi_channel, channel, header, BLOCK_MPI_CHANNEL)
		if (channel->peer >= 0 && channel->comm && channel->tag != TAG_ONE_SIDED &&
		    channel->sent >= MIN_COUNT)
			add_sample(depth, (struct depth_sample){ channel->peer, rank,
								 channel->last_send_time +
									 header->wall_offset,
								 channel->sent, true });
	if (depth->sample_count - first > job_max_peers(job)) {
		qsort(depth->samples + first, depth->sample_count - first, sizeof(*depth->samples),
		      largest_first);
		depth->sample_count = first + job_max_peers(job);
	}
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	bool receives = counts_all_receives(job, record, process);
	uint64_t offset = record->header->wall_offset;
	int rank = job->processes[process].rank;

	if (job->processes[process].liveness.has_mpi_calls &&
	    !(record->header->flags & RECORD_FULL))
		add_mpi_samples(job, record->header, rank);
	RECORD_EACH (record_sent, point, record->header, BLOCK_SENT) {
		if (receives)
			add_sample(job->depth,
				   (struct depth_sample){ rank, NO_RANK, point->until + offset,
							  point->received, false });
		for (size_t i = 0; i < SENT_PEERS; i++) {
			const struct peer *peer =
				peer_of(&job->processes[process], point->sent[i].peer);
			uint64_t skew = peer->on_same_host ? 0 : CLOCK_SKEW_NS;

			if (peer->rank != NO_RANK && point->sent[i].count >= MIN_COUNT)
				add_sample(job->depth,
					   (struct depth_sample){ peer->rank, rank,
								  point->time + offset + skew,
								  point->sent[i].count, false });
		}
	}
}

static int by_receiver_and_time(const void *left, const void *right)
{
	const struct depth_sample *a = left, *b = right;

	if (a->to != b->to)
		return compare_u64((uint32_t)a->to, (uint32_t)b->to);
	return a->is_mpi != b->is_mpi ? a->is_mpi - b->is_mpi : by_time(a, b);
}

/* Returns the peak of one receiver's samples, which are sorted by time. */
static struct peak peak_of(const struct depth_sample *samples, size_t count)
{
	struct peak peak = { .rank = samples->to };
	struct map by_sender = { 0 };
	uint64_t sent = 0, most = 0;
	int sender = NO_RANK;

	for (const struct depth_sample *sample = samples; sample < samples + count; sample++) {
		uint64_t *total;

		if (sample->from == NO_RANK) {
			if (elapsed(sample->count, sent) > peak.count)
				peak = (struct peak){ peak.rank, sender, sent - sample->count,
						      sample->time };
			continue;
		}
		sent += sample->count;
		total = map_intern(&by_sender, (uint64_t)sample->from, sizeof(*total));
		*total += sample->count;
		sender = *total > most ? sample->from : sender;
		most = max_u64(most, *total);
	}
	map_free_values(&by_sender);
	return peak;
}

static void finish(struct job *job)
{
	struct depth *depth = job->depth;

	for (size_t i = 0; i < depth->sample_count; i++) {
		struct depth_sample *sample = &depth->samples[i];
		const struct process *from = job_latest_process_of(job, sample->from);
		const struct process *to = job_latest_process_of(job, sample->to);

		if (!sample->is_mpi || !from)
			continue;
		if (!to || to != job_process_of(job, sample->to))
			sample->count = 0;
		else if (strcmp(from->host, to->host) != 0)
			sample->time += CLOCK_SKEW_NS;
	}
	if (depth->sample_count)
		qsort(depth->samples, depth->sample_count, sizeof(*depth->samples),
		      by_receiver_and_time);
	for (size_t first = 0, end = 0; first < depth->sample_count; first = end) {
		struct peak peak, *last;

		while (end < depth->sample_count &&
		       depth->samples[end].to == depth->samples[first].to &&
		       depth->samples[end].is_mpi == depth->samples[first].is_mpi)
			end++;
		peak = peak_of(&depth->samples[first], end - first);
		last = depth->peak_count ? &depth->peaks[depth->peak_count - 1] : NULL;
		if (last && last->rank == peak.rank)
			*last = peak.count > last->count ? peak : *last;
		else if (peak.count)
			*PUSH(depth->peaks, depth->peak_count) = peak;
	}
	free(depth->samples);
	depth->samples = NULL;
}

static void free_depth(struct job *job)
{
	free(job->depth->samples);
	free(job->depth->peaks);
}

const struct part depth_part = {
	.size = sizeof(struct depth),
	.merge = merge,
	.finish = finish,
	.free = free_depth,
};
