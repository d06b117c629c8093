/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_THREADS_H
#define PROV_MPI_THREADS_H

/* The threads that call MPI. */

#include "prov/mpi/computing.h"
#include "prov/mpi/series.h"
#include "prov/mpi/sites.h"

/* Tests that follow each other this closely are a loop that only waits. */
#define MAX_POLLING_GAP_NS (2 * NS_PER_US)

/* Memory for the length of a call. It is never freed, since MPI may still be writing to it. */
struct scratch {
	void *bytes;
	size_t size;
};

struct mpi_thread {
	/* Its call in progress, or else its latest: */
	const void *frame; /* the wrapper's; NULL once the call is over */
	struct record_mpi_op *op;
	struct record_mpi_site *site;
	struct record_mpi_channel *to; /* that has counted a send which may yet fail */

	int raised; /* the error that it gave to a handler of the job's, or 0 */

	bool is_busy; /* It is in the layer's own code, which a signal handler must not enter again. */
	bool holds_lock;
	struct record_mpi_thread *record;
	struct fiscope_usage **usage; /* where the core adds what the thread asks of libfabric */
	struct fiscope_usage *usage_outside;
	uint64_t interval_began;
	uint64_t interval_inside_ns;
	struct scratch statuses, requests;
	size_t request_count; /* in requests, for a wait or test */
	struct sites sites;
	struct mpi_series series;
	struct computing computing;
	struct mpi_thread *next_unused;
};

extern __thread struct mpi_thread *own_mpi_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* ending is called for a thread that ends, before its state goes to another. */
bool threads_start(void (*ending)(struct mpi_thread *thread));
/* For a thread's first call. NULL if there is no room for it. */
struct mpi_thread *threads_arrive(void);

/* NULL if there is no memory. */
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
