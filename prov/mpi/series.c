/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/series.h"

#include "prov/perf/series.h"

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

static bool has_room(struct mpi_series *series, const struct record_mpi_thread *thread)
{
	uint32_t index = (uint32_t)(thread->points / MPI_POINTS_PER_BLOCK);

	if (index < MPI_SERIES_BLOCKS && !series->blocks[index])
		series->blocks[index] = layer_append(
			BLOCK_MPI_SERIES,
			&(struct record_mpi_series){ .thread = thread->id, .index = index },
			sizeof(struct record_mpi_series));
	return index < MPI_SERIES_BLOCKS && series->blocks[index];
}

void mpi_series_extend(struct mpi_series *series, struct record_mpi_thread *thread,
		       const struct record_mpi_op *op, struct mpi_awaited awaited)
{
	uint64_t instant;

	STORE(thread->wall_offset, series_wall_offset());
	if (!series->next_instant)
		STORE(thread->first_slot, (op->began + thread->wall_offset) / FISCOPE_TICK_NS);
	while ((instant = instant_of(thread, thread->points)) <= op->ended) {
		bool is_inside = instant > op->began;

		if (has_room(series, thread)) {
			*point_at(series, thread->points) = (struct record_mpi_point){
				.ns = thread->ns + elapsed(op->began, instant),
				.calls = series->calls,
				.site = op->site | (is_inside ? POINT_IS_INSIDE : 0),
				.peer = is_inside ? awaited.peer : RANK_NONE,
				.peer_is_source = awaited.is_source,
			};
			STORE_RELEASE(thread->points, thread->points + 1);
		} else if (thread->points && thread->level < MPI_LEVEL_MAX) {
			halve(series, thread);
		} else {
			instant = UINT64_MAX;
			break;
		}
	}
	series->next_instant = instant;
}
