/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* src/record/mpi.h defines a point, and src/record/samples.h a slot. */
#include "prov/mpi/series.h"

#include "prov/perf/series.h"
#include "prov/perf/writer.h"

static uint64_t instant_of(const struct record_mpi_thread *thread, uint64_t point)
{
	return mpi_slot_instant(thread->first_slot + point, thread->level) - thread->wall_offset;
}

static struct record_mpi_point *point_at(const struct mpi_series *series, uint64_t point)
{
	return &series->blocks[point / MPI_POINTS_PER_BLOCK]->points[point % MPI_POINTS_PER_BLOCK];
}

/* Keeps the points of even slots, so that all ranks keep the same ones. */
static void halve(struct mpi_series *series, struct record_mpi_thread *thread)
{
	uint64_t count = thread->points, kept = 0;

	STORE(thread->points, 0);
	RELEASE_FENCE();
	for (uint64_t point = thread->first_slot % 2; point < count; point += 2)
		*point_at(series, kept++) = *point_at(series, point);
	STORE(thread->first_slot, (thread->first_slot + 1) / 2);
	STORE(thread->level, thread->level + 1);
	STORE_RELEASE(thread->points, kept);
}

static bool has_space(struct mpi_series *series, const struct record_mpi_thread *thread)
{
	uint32_t index = (uint32_t)(thread->points / MPI_POINTS_PER_BLOCK);
	/* A whole block would take too much of a coroutine's stack. */
	struct {
		struct block block;
		uint32_t thread, index;
	} head = { .thread = thread->id, .index = index };

	if (index < MPI_SERIES_BLOCKS && !series->blocks[index]) {
		series->blocks[index] = writer_append(
			NEW_BLOCK(BLOCK_MPI_SERIES, head,
				  .zeroes = sizeof(struct record_mpi_series) - sizeof(head)));
		if (!series->blocks[index])
			layer_set_flag(LAYER_INCOMPLETE);
	}
	return index < MPI_SERIES_BLOCKS && series->blocks[index];
}

/* The latest calls show whether the present one is one of many in a tight loop. */
static void describe_loop(struct record_mpi_point *point, const struct record_mpi_thread *thread)
{
	const struct record_mpi_op *op = mpi_earlier_call(thread, 0), *later = op, *call;
	uint64_t gaps = 0, gap_ns = 0;

	for (; (call = mpi_earlier_call(thread, gaps + 1)); gaps++, later = call) {
		gap_ns += elapsed(call->ended, later->began);
		point->repeats += call->site == op->site && !(call->flags & OP_EMPTY);
	}
	if (gaps)
		point->gap_us = (uint8_t)min_u64(gap_ns / gaps / NS_PER_US, UINT8_MAX);
}

static void add_point(struct mpi_series *series, struct record_mpi_thread *thread,
		      const struct record_mpi_op *op, struct mpi_awaited awaited, uint64_t instant)
{
	const struct record_mpi_op *before = mpi_earlier_call(thread, 1);
	bool is_inside = instant > op->began;
	struct record_mpi_point point = {
		.ns = thread->ns + elapsed(op->began, instant),
		.calls = series->calls,
		.site = op->site | (is_inside ? POINT_IS_INSIDE : 0),
		.peer = is_inside ? awaited.peer : RANK_NONE,
		.peer_is_source = awaited.is_source,
	};

	if (is_inside)
		describe_loop(&point, thread);
	else
		pauses_add_sample(&series->pauses, thread->tid, before && before->flags & OP_EMPTY);
	*point_at(series, thread->points) = point;
	STORE_RELEASE(thread->points, thread->points + 1);
}

void mpi_series_extend(struct mpi_series *series, struct record_mpi_thread *thread,
		       const struct record_mpi_op *op, struct mpi_awaited awaited)
{
	uint64_t instant;

	STORE(thread->wall_offset, series_wall_offset());
	if (!series->next_instant)
		STORE(thread->first_slot, (op->began + thread->wall_offset) / FISCOPE_TICK_NS);
	while ((instant = instant_of(thread, thread->points)) <= op->ended) {
		if (has_space(series, thread)) {
			add_point(series, thread, op, awaited, instant);
		} else if (thread->points && thread->level < MPI_LEVEL_MAX) {
			halve(series, thread);
		} else {
			instant = UINT64_MAX;
			break;
		}
	}
	if (op->ended >= series->marks.due) {
		marks_add(&series->marks, thread, op);
		pauses_count_sleeps(&series->pauses);
	}
	series->next_instant = min_u64(instant, series->marks.due);
}
