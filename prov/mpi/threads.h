/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_THREADS_H
#define PROV_MPI_THREADS_H

/*
 * This keeps the state of each thread that calls MPI. src/record/mpi.h defines a site and a
 * channel.
 */

#include "prov/mpi/computing.h"
#include "prov/mpi/series.h"
#include "prov/mpi/sites.h"

/* Tests that follow each other this closely are a loop that only waits. */
#define MAX_POLLING_GAP_NS (2 * NS_PER_US)

/* This is memory for one call. It is never freed, since MPI may still be writing to it. */
struct scratch {
	void *bytes;
	size_t size;
};

struct mpi_thread {
	/* These describe the call in progress, or else the latest call. */
	const void *frame; /* This is the wrapper's frame, or NULL once the call is over. */
	struct record_mpi_op *op;
	struct record_mpi_site *site;
	struct record_mpi_channel *to; /* This channel has counted a send that may yet fail. */

	int raised; /* This is the error that MPI passed to the job's error handler, or 0. */

	/* The thread is in the layer's code, which a signal handler must not re-enter. */
	bool is_busy;
	bool holds_lock;
	struct record_mpi_thread *record;
	struct fiscope_usage **usage; /* The core adds the thread's libfabric calls to *usage. */
	struct fiscope_usage *usage_outside;
	uint64_t interval_began;
	uint64_t interval_inside_ns;
	struct scratch statuses, requests;
	size_t request_count; /* A wait or test has this many entries in requests. */
	struct sites sites;
	struct mpi_series series;
	struct computing computing;
	struct mpi_thread *next_unused;
};

extern __thread struct mpi_thread *own_mpi_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* ending is called for a thread that exits, before its state is reused. */
bool threads_start(void (*ending)(struct mpi_thread *thread));
/* Sets up the calling thread at its first call. Returns NULL if there is no space. */
struct mpi_thread *threads_add_current(void);

/* Returns NULL if there is no memory. */
static inline void *scratch_reserve(struct scratch *scratch, size_t size)
{
	if (unlikely(size > scratch->size)) {
		void *larger = layer_allocate(2 * size);

		if (!larger)
			return NULL;
		*scratch = (struct scratch){ larger, 2 * size };
	}
	return scratch->bytes;
}

#endif
