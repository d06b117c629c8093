/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/lifetime.h"

#include <errno.h>

#include "prov/core/clock.h"
#include "prov/mpi/comms.h"
#include "prov/perf/parts.h"

void lifetime_start(void (*ending)(struct mpi_thread *thread))
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int error = errno;

	pthread_mutex_lock(&lock);
	if (layer.phase == PHASE_WAITING) {
		bool holds = fiscope_hold();

		layer.clock_scale = fiscope_clock_scale();
		if (holds)
			layer_open_record();
		STORE_RELEASE(layer.phase,
			      layer.record && threads_start(ending) ? PHASE_STARTING : PHASE_OVER);
		if (holds && layer.phase == PHASE_OVER)
			fiscope_release();
	}
	pthread_mutex_unlock(&lock);
	errno = error;
}

static void find_world(void)
{
	struct record_header *header = writer_header();

	if (layer.has_world || !query_is_initialized())
		return;
	layer.has_world = true;
	query_process(layer.record);
	mpi_describe();
	abi_finish(layer.record->library);
	comms_add_predefined();
	/* Under an unknown launcher the environment gave no rank, but MPI knows it. */
	if (header->rank < 0 && layer.record->size > 1) {
		STORE(header->rank, layer.record->rank);
		STORE(header->size, layer.record->size);
	}
}

void lifetime_run_from(uint64_t now)
{
	find_world();
	if (!layer.record->init_ended)
		layer.record->init_ended = now;
	if (!layer.has_world || layer.record->flags & LAYER_THREAD_MULTIPLE)
		STORE(layer.is_shared, true);
	STORE_RELEASE(layer.phase, PHASE_RUNNING);
}

void lifetime_catch_up(uint64_t now)
{
	pthread_mutex_lock(&layer.lock);
	if (layer.phase == PHASE_STARTING) {
		if (!layer.record->init_began)
			layer_set_flag(LAYER_LOADED_LATE);
		lifetime_run_from(now);
	}
	pthread_mutex_unlock(&layer.lock);
}
