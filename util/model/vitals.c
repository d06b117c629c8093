/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/vitals.h"

#include <stdlib.h>

#include "src/record/symptoms.h"

/* A thread that no tick has seen for this long has ended. */
#define THREAD_GONE_NS (500 * NS_PER_MS)

static void read_threads(struct job *job, const struct record_header *header, size_t process)
{
	struct vital_signs *signs = &job->vitals->signs[process];

	RECORD_EACH (record_thread, thread, header, BLOCK_THREAD) {
		bool blocked = thread->latest_kind != LATEST_SAMPLED;

		if (elapsed(thread->observed, header->heartbeat) > THREAD_GONE_NS)
			continue;
		*PUSH(signs->threads, signs->thread_count) = (struct sighting){
			.stack = stacks_get(job, process, thread->latest_stack),
			.time = blocked ? signs->seen : thread->latest_time + header->wall_offset,
			.tid = thread->tid,
			.blocked = blocked,
			.in_call = thread->in_call_since ? thread->in_call_code : 0,
			.in_call_since = thread->in_call_since + header->wall_offset,
		};
	}
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_header *header = record->header;
	struct vital_signs *signs = PUSH(job->vitals->signs, job->vitals->count);

	signs->seen = max_u64(record->now, header->last_poll) + header->wall_offset;
	if (record->state == PROCESS_UNKNOWN)
		signs->staleness = header->publish_interval_s * NS_PER_S;
	RECORD_EACH (record_activity, activity, header, BLOCK_ACTIVITY) {
		signs->moved = activity->moved + header->wall_offset;
		signs->lull_start = activity->lull_start + header->wall_offset;
		signs->lull_end = activity->lull_end + header->wall_offset;
		signs->window_ns = activity->window_ns;
		signs->window_cpu_ns = activity->window_cpu_ns;
		signs->window_polls = activity->window_polls;
	}
	read_threads(job, header, process);
}

bool is_background(const struct stack *stack)
{
	return stack && stack->site && !stack->frame_count;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	if (!a->stack != !b->stack)
		return a->stack ? -1 : 1;
	if (is_background(a->stack) != is_background(b->stack))
		return is_background(a->stack) ? 1 : -1;
	return compare_u64(b->time, a->time);
}

static void finish(struct job *job)
{
	for (size_t i = 0; i < job->vitals->count; i++) {
		struct vital_signs *signs = &job->vitals->signs[i];

		if (signs->thread_count > 1)
			qsort(signs->threads, signs->thread_count, sizeof(*signs->threads),
			      most_telling_first);
	}
}

const struct sighting *sighting_of(const struct job *job, size_t process)
{
	static const struct sighting none;
	const struct vital_signs *signs = &job->vitals->signs[process];

	return signs->thread_count ? signs->threads : &none;
}

static void free_vitals(struct job *job)
{
	for (size_t i = 0; i < job->vitals->count; i++)
		free(job->vitals->signs[i].threads);
	free(job->vitals->signs);
}

const struct part vitals_part = {
	.size = sizeof(struct vitals),
	.merge = merge,
	.finish = finish,
	.free = free_vitals,
};
