/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This reads the MPI layer's threads. Each has exact totals for each call path, and a series with
 * one point in each slot of time. src/record/samples.h defines slots and their levels.
 */

#include <stdlib.h>

#include "util/model/profile_parts.h"

/* At this level, any span that 64 bits can hold has few slots. */
#define COARSEST_LEVEL 40
/* A thread that spends this share of its life in MPI does nothing else. */
#define ALWAYS_INSIDE 0.95

struct reading {
	const struct job *job;
	const struct record *record;
	const struct record_mpi_thread *block;
	const struct record_mpi_op *current; /* This is the call in progress, or NULL. */
	const struct map *sites; /* This maps ids to record_mpi_site blocks. */
	struct thread *thread;
};

static bool is_in_run(unsigned int call)
{
	return call_is_profiled(mpi_calls[call].kind);
}

static uint64_t instant_of(const struct thread *thread, size_t index)
{
	return thread_clamp(thread, mpi_slot_instant(thread->first_slot + index, thread->level) +
					    thread->clock_step);
}

static bool site_waits(const struct record_mpi_site *site)
{
	const struct mpi_call_info *call = &mpi_calls[site->call];

	if (call->traits & CALL_POLLS)
		return site->empty > site->count / 2;
	return mpi_call_can_wait(call->kind, call->traits);
}

static enum sample_state state_at(const struct record_mpi_site *site, struct record_mpi_point point)
{
	if (!site || !site_waits(site))
		return SAMPLE_WORKING;
	if (point.peer == RANK_NONE)
		return SAMPLE_WAITING;
	return point.peer_is_source ? SAMPLE_AWAITING_RECEIVE : SAMPLE_AWAITING_TRANSMIT;
}

static uint64_t time_in_current_call(const struct reading *reading, uint64_t until)
{
	const struct record_mpi_op *call = reading->current;

	return call ? elapsed(call->began + reading->record->header->wall_offset, until) : 0;
}

/* A call that can send counts what it sent, even on a rank that has nobody to send to. */
static uint64_t bytes_of(const struct record_mpi_site *site)
{
	return site->sent_bytes || mpi_calls[site->call].traits & CALL_SENDS ? site->sent_bytes :
									       site->received_bytes;
}

static struct timed_path path_of(const struct reading *reading, const struct record_mpi_site *site)
{
	struct thread *thread = reading->thread;
	bool is_current = reading->current && reading->current->site == site->id;

	return (struct timed_path){
		.stack = site_stack_of(&reading->job->processes[thread->process], site->id),
		.ns = site->ns + (is_current ? time_in_current_call(reading, thread->end) : 0),
		.calls = { .count = site->count,
			   .empty = site->empty,
			   .bytes = bytes_of(site),
			   .sent_bytes = site->sent_bytes,
			   .received_bytes = site->received_bytes,
			   .fabric = site->fabric },
		.waits = site_waits(site),
		.lacks_callers = site->flags & SITE_LACKS_CALLERS,
	};
}

/* Returns the thread's time in MPI. No record can make that exceed the run. */
static uint64_t read_paths(const struct reading *reading)
{
	struct thread *thread = reading->thread;
	uint64_t run = thread->end - thread->start, sum = 0, calls = 0, total;
	struct timed_path *paths = NULL;
	size_t count = 0;

	RECORD_EACH (record_mpi_site, site, reading->record->header, BLOCK_MPI_SITE) {
		if (site->thread != reading->block->id)
			continue;
		calls += site->count;
		if (site->count && is_in_run(site->call))
			*PUSH(paths, count) = path_of(reading, site);
	}
	for (size_t i = 0; i < count; i++)
		sum += paths[i].ns = min_u64(paths[i].ns, run - sum);
	total = min_u64(reading->block->ns + time_in_current_call(reading, thread->end), run);
	/*
	 * In a record that is being written, the thread's and the sites' totals may differ by a
	 * call or two.
	 */
	if (total <= sum || calls >= reading->block->calls)
		total = sum;
	else
		*PUSH(paths, count) =
			(struct timed_path){ .ns = total - sum,
					     .calls.count = reading->block->calls - calls };
	thread->paths = packed_from(paths, count, sizeof(*paths));
	free(paths);
	return total;
}

/*
 * Makes up a point for a time after the recorded series, which ends with the last call that
 * returned, from the call in progress.
 */
static struct record_mpi_point point_after_series(const struct reading *reading, uint64_t time)
{
	const struct record_mpi_op *call = reading->current;
	struct record_mpi_point point = { .ns = reading->block->ns, .peer = RANK_NONE };
	uint64_t inside = time_in_current_call(reading, time);

	point.site = call ? call->site : 0;
	if (!inside)
		return point;
	point.ns += inside;
	point.site |= POINT_IS_INSIDE;
	point.peer_is_source = call->source != RANK_NONE;
	if (mpi_calls[call->call].kind != MPI_KIND_COLLECTIVE)
		point.peer = point.peer_is_source ? call->source : call->destination;
	return point;
}

static struct sample sample_of(const struct reading *reading, struct record_mpi_point point)
{
	uint32_t id = point.site & ~POINT_IS_INSIDE;
	const struct record_mpi_site *site = map_get(reading->sites, id);
	struct sample sample = { .rank = NO_RANK, .state = SAMPLE_OUTSIDE };

	if (site && !is_in_run(site->call))
		return sample;
	sample.stack = id <= UINT16_MAX ? (uint16_t)id : 0;
	if (point.site & POINT_IS_INSIDE) {
		sample.state = state_at(site, point) & 15U;
		sample.rank = point.peer >= 0 ? point.peer : NO_RANK;
	}
	return sample;
}

static void choose_slots(struct thread *thread, uint32_t level, size_t most)
{
	uint64_t first = thread->start - thread->clock_step, span = thread->end - thread->start;

	while (level < COARSEST_LEVEL && span / slot_length(level) >= most)
		level++;
	thread->level = level;
	thread->first_slot = first / slot_length(level);
	thread->sample_count = (first % slot_length(level) + span) / slot_length(level) + 1;
	thread->samples = must_calloc(thread->sample_count, sizeof(*thread->samples));
}

static void read_series(const struct reading *reading, uint64_t total, size_t most)
{
	const struct record_mpi_series *blocks[MPI_SERIES_BLOCKS] = { 0 };
	const struct record_mpi_thread *block = reading->block;
	struct thread *thread = reading->thread;
	uint32_t calls = 0;
	struct series_point *inside, *ended;

	RECORD_EACH (record_mpi_series, series, reading->record->header, BLOCK_MPI_SERIES)
		if (series->thread == block->id && series->index < MPI_SERIES_BLOCKS)
			blocks[series->index] = series;
	choose_slots(thread, block->level, most);
	inside = must_calloc(thread->sample_count + 1, sizeof(*inside));
	ended = must_calloc(thread->sample_count, sizeof(*ended));
	for (size_t i = 0; i < thread->sample_count; i++) {
		uint64_t slot = (thread->first_slot + i) << (thread->level - block->level);
		uint64_t index = slot - block->first_slot;
		struct record_mpi_point point = { .calls = calls };

		if (index < block->points && blocks[index / MPI_POINTS_PER_BLOCK]) {
			point = blocks[index / MPI_POINTS_PER_BLOCK]
					->points[index % MPI_POINTS_PER_BLOCK];
		} else if (i && slot >= block->first_slot) {
			point = point_after_series(reading, instant_of(thread, i));
			point.calls = calls;
		}
		thread->samples[i] = sample_of(reading, point);
		thread->samples[i].follows_a_call = point.calls != calls;
		inside[i].time = ended[i].time = i ? instant_of(thread, i) : thread->start;
		inside[i].total = i ? min_u64(point.ns, total) : 0;
		/* A point counts calls modulo 2^32. */
		ended[i].total = i ? ended[i - 1].total + (uint32_t)(point.calls - calls) : 0;
		calls = point.calls;
	}
	inside[thread->sample_count] = (struct series_point){ thread->end, total };
	thread->inside = series_from(reading->job, inside, thread->sample_count + 1);
	thread->calls = series_from(reading->job, ended, thread->sample_count);
}

static void read_thread(struct reading *reading, size_t most)
{
	const struct record_header *header = reading->record->header;
	const struct record_mpi_thread *block = reading->block;
	const struct record_mpi_op *latest = mpi_latest_call(block);
	struct thread *thread = reading->thread;

	reading->current = latest && !latest->ended && is_in_run(latest->call) ? latest : NULL;
	thread->tid = block->tid;
	thread->is_main = block->tid == header->pid;
	thread->is_exact = true;
	thread->first_call = thread_clamp(thread, block->first_call + header->wall_offset);
	thread->latest_time =
		latest && latest->ended ? latest->ended + header->wall_offset : thread->end;
	thread->clock_step = block->wall_offset ? header->wall_offset - block->wall_offset : 0;
	RECORD_EACH (record_thread, ticked, header, BLOCK_THREAD)
		if (ticked->tid == block->tid)
			thread->cpu = cpu_use_of(ticked);
	read_series(reading, read_paths(reading), most);
}

void mpi_profile_read(const struct job *job, const struct record *record, struct process *process,
		      size_t most)
{
	struct process_profile *profile = &process->profile;
	const struct record_header *header = record->header;
	const struct record_mpi_layer *layer = record_next(header, NULL, BLOCK_MPI_LAYER);
	struct map sites = { 0 };
	uint64_t began, ended;

	if (!layer || layer->attachment != MPI_ATTACHED || !layer->init_ended)
		return;
	ended = min_u64(layer->finalize_began ? layer->finalize_began : record->now, record->now);
	began = min_u64(max_u64(layer->init_ended, header->started), ended);
	profile->from = profile->start_up_end = began + header->wall_offset;
	profile->to = max_u64(ended + header->wall_offset, profile->from);
	profile->start_up_ns = elapsed(max_u64(layer->init_began, header->started), began);
	profile->shutdown_ns =
		elapsed(ended, layer->finalize_ended ? layer->finalize_ended : record->now);
	profile->any_inside_ns =
		layer->inside_ns + (layer->inside_since ? elapsed(layer->inside_since, ended) : 0);
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE)
		must_put(&sites, site->id, site);
	RECORD_EACH (record_mpi_thread, block, header, BLOCK_MPI_THREAD) {
		struct reading reading = { job, record, block, .sites = &sites };

		reading.thread = PUSH(profile->threads, profile->thread_count);
		*reading.thread = (struct thread){ .process = index_of(job, process),
						   .start = profile->from,
						   .end = profile->to };
		read_thread(&reading, most);
	}
	map_free(&sites);
}

/*
 * Doubles the slots' length by keeping the samples of the even slots. If the first slot is odd, its
 * sample stands in for the slot before it.
 */
static void halve(struct thread *thread)
{
	size_t count = 1;

	for (size_t i = 2 - thread->first_slot % 2; i < thread->sample_count; i += 2, count++) {
		bool follows_a_call = thread->samples[i - 1].follows_a_call;

		thread->samples[count] = thread->samples[i];
		thread->samples[count].follows_a_call |= follows_a_call;
	}

	thread->sample_count = count;
	thread->first_slot /= 2;
	thread->level++;
}

/*
 * Returns whether this is a listener or a progress thread, which is always in MPI or only polls in
 * vain.
 */
static bool only_waits(const struct thread *thread)
{
	uint64_t calls = 0, empty = 0;

	PATH_EACH (path, thread) {
		calls += path->calls.count;
		empty += path->calls.empty;
	}
	return (double)empty > ALWAYS_INSIDE * (double)calls ||
	       (double)series_total(&thread->inside) >
		       ALWAYS_INSIDE * (double)elapsed(thread->first_call,
						       thread_clamp(thread, thread->latest_time));
}

/* A thread that only waits, beside a busy main thread, takes nothing from the rank's computing. */
static void choose_threads(struct process_profile *profile)
{
	bool main_works = cpu_is_mostly_used(profile->main_cpu), has_main = false;

	THREAD_EACH (thread, profile)
		has_main |= thread->is_exact && thread->is_main;
	for (size_t i = 0; i < profile->thread_count; i++) {
		struct thread *thread = &profile->threads[i];

		if (!thread->is_exact)
			continue;
		thread->is_counted =
			thread->is_main || !has_main || !main_works || !only_waits(thread);
		if (thread->is_counted &&
		    (!profile->counted ||
		     series_total(&thread->inside) > series_total(&profile->counted->inside)))
			profile->counted = thread;
	}
}

void mpi_profile_finish(struct job *job)
{

	uint32_t level = 0;

	for (size_t i = 0; i < job->process_count; i++)
		THREAD_EACH (thread, &job->processes[i].profile)
			if (thread->is_exact && thread->level > level)
				level = thread->level;
	for (size_t i = 0; i < job->process_count; i++) {
		for (size_t j = 0; j < job->processes[i].profile.thread_count; j++)
			while (job->processes[i].profile.threads[j].is_exact &&
			       job->processes[i].profile.threads[j].level < level)
				halve(&job->processes[i].profile.threads[j]);
		choose_threads(&job->processes[i].profile);
	}
}
