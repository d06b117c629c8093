/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_COMPUTING_H
#define PROV_MPI_COMPUTING_H

/*
 * Samples what a thread does outside MPI. A stretch is the time between two MPI calls, and an
 * interval runs to the next call that can wait for another rank; see src/record/computing.h. The
 * thread stores its own samples as it enters a call, so each belongs to the stretch that just
 * ended. About once a millisecond it also takes a reading of its CPU time, and charges the time
 * outside MPI since the previous reading to the latest stretch.
 */

#include "prov/mpi/cpu_states.h"
#include "prov/mpi/layer.h"
#include "prov/mpi/task_clock.h"

struct computing {
	uint64_t next_reading;
	uint64_t started; /* The thread's first stretch began then. */
	/* This many of the latest samples await the end of their interval. */
	uint32_t open_samples;
	struct task_clock clock;
	struct cpu_totals totals;
	uint64_t inside_ns; /* This was the thread's time in MPI at the latest reading. */
	int64_t unsampled_ns[CPU_STATE_COUNT];
	uint64_t offered; /* This many samples were taken, of which the record keeps a part. */
	/*
	 * The record holds count samples, one for every 2^level that were taken. Both are copied to
	 * *thread but never read back, since any writer of the file can change them there.
	 */
	uint32_t count;
	uint32_t level;
	struct record_mpi_thread *thread;
	struct record_mpi_computing *blocks[COMPUTING_BLOCKS];
	struct unwinder unwinder;
};

/* The caller holds layer.lock. */
void computing_init(struct computing *computing, struct record_mpi_thread *thread);
/* These functions start and stop the sampling of the calling thread. */
void computing_start(struct computing *computing);
void computing_stop(struct computing *computing);

static inline bool computing_is_due(const struct computing *computing, uint64_t now)
{
	return now >= computing->next_reading || task_clock_has_samples(&computing->clock);
}

/*
 * If computing_is_due(), the thread calls these as it enters and leaves an MPI call. site is the id
 * of the call's record_mpi_site.
 */
void computing_enter_mpi(struct computing *computing, uint32_t site, uint64_t now);
void computing_leave_mpi(struct computing *computing, const struct record_mpi_op *op, uint64_t now);
void computing_end_interval(struct computing *computing, uint32_t site, uint64_t outside_ns);

#endif
