/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_COMPUTING_H
#define PROV_MPI_COMPUTING_H

/*
 * Samples what a thread does outside MPI. The thread files its own samples as it enters a call, so
 * each gets the right stretch. About once a millisecond it also reads its CPU time, and charges the
 * time outside MPI since the previous reading to the latest stretch.
 */

#include "prov/mpi/cpu_states.h"
#include "prov/mpi/layer.h"
#include "prov/mpi/task_clock.h"

struct computing {
	uint64_t next_reading;
	/* This many of the latest samples await the end of their interval. */
	uint32_t open_samples;
	struct task_clock clock;
	struct cpu_totals totals;
	uint64_t inside_ns; /* This was the thread's time in MPI at the latest reading. */
	int64_t unsampled_ns[CPU_STATE_COUNT];
	uint64_t offered; /* This many samples were taken, of which the record keeps a part. */
	uint32_t count; /* The copy of these two in the record is not trusted. */
	uint32_t level;
	struct record_mpi_thread *thread;
	struct record_mpi_computing *blocks[COMPUTING_BLOCKS];
};

/* The caller holds the layer's lock. */
void computing_init(struct computing *computing, struct record_mpi_thread *thread);
/* These two start and stop the sampling of the calling thread. */
void computing_start(struct computing *computing);
void computing_stop(struct computing *computing);

static inline bool computing_is_due(const struct computing *computing, uint64_t now)
{
	return now >= computing->next_reading || task_clock_has_samples(&computing->clock);
}

/* The thread calls these, if they are due, as it enters a call from a site and as it leaves one. */
void computing_enter_mpi(struct computing *computing, uint32_t site, uint64_t now);
void computing_leave_mpi(struct computing *computing, const struct record_mpi_op *op, uint64_t now);
void computing_end_interval(struct computing *computing, uint32_t site, uint64_t outside_ns);

#endif
