/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_THREADS_H
#define PROV_MPI_THREADS_H

/* The threads that call MPI. */

#include "prov/mpi/series.h"
#include "prov/mpi/sites.h"

struct mpi_thread {
	struct call call;
	bool is_busy; /* It is in the layer's own code, which a signal handler must not enter again. */
	struct record_mpi_thread *record;
	struct fiscope_usage **usage; /* where the core adds what the thread asks of libfabric */
	struct fiscope_usage *usage_outside;
	uint64_t last_ended;
	struct sites sites;
	struct mpi_series series;
	struct mpi_thread *next_unused;
};

extern __thread struct mpi_thread *own_mpi_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* ending is called for a thread that ends, before its state goes to another. */
bool threads_start(void (*ending)(struct mpi_thread *thread));
/* For a thread's first call. NULL if there is no room for it. */
struct mpi_thread *threads_arrive(void);

#endif
