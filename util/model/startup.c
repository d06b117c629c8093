/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/startup.h"

#include <stdlib.h>

#include "src/record/mpi.h"
#include "util/model/job.h"

/* A step that has not ended lasts until the limit, and one that has not begun takes no time. */
static uint64_t step_ns(uint64_t from, uint64_t to, uint64_t limit)
{
	return from ? elapsed(from, to ? min_u64(to, limit) : limit) : 0;
}

static void find_phases(struct startup *startup, const struct record_startup *steps,
			const struct record *record)
{
	const struct record_mpi_layer *mpi = record_next(record->header, NULL, BLOCK_MPI_LAYER);
	uint64_t offset = record->header->wall_offset, *phases = startup->phases;
	uint64_t called = steps->libfabric_began, ready = steps->endpoint_opened, from;

	startup->has_mpi = mpi && mpi->init_began;
	if (startup->has_mpi) {
		called = mpi->init_began + offset;
		ready = mpi->init_ended ? mpi->init_ended + offset : 0;
	}
	if (!called)
		return;
	startup->is_over = ready;
	/* A program may do without endpoints, but not without the end of MPI_Init. */
	if (!ready)
		ready = startup->has_mpi ? record->now + offset : steps->fabric_opened;
	ready = max_u64(ready, called);
	from = steps->libfabric_began ? max_u64(steps->libfabric_began, called) : 0;
	phases[PHASE_PROGRAM] = elapsed(steps->process_began, called);
	if (from && steps->fabric_opened > from) {
		phases[PHASE_PROVIDERS] = step_ns(from, steps->fabric_opened, ready);
		if (steps->endpoint_opened)
			phases[PHASE_ENDPOINT] =
				step_ns(steps->fabric_opened, steps->endpoint_opened, ready);
	}
	phases[PHASE_MPI] =
		elapsed(called + phases[PHASE_PROVIDERS] + phases[PHASE_ENDPOINT], ready);
	startup->began = steps->process_began;
	startup->ns = phases[PHASE_PROGRAM] + ready - called;
}

static void read_startup(const struct job *job UNUSED, const struct record *record,
			 struct process *process)
{
	const struct record_startup *steps = record_next(record->header, NULL, BLOCK_STARTUP);
	const struct record_unused_nic *nic = record_next(record->header, NULL, BLOCK_UNUSED_NIC);
	struct startup *startup = &process->startup;

	if (nic) {
		startup->unused_nic = must_calloc(1, sizeof(*nic));
		*startup->unused_nic = *nic;
	}
	if (steps)
		startup->first_transfer = steps->first_transfer;
	if (steps && steps->process_began)
		find_phases(startup, steps, record);
}

static void free_startup(struct process *process)
{
	free(process->startup.unused_nic);
}

const struct part startup_part = { .read = read_startup, .free_process = free_startup };
