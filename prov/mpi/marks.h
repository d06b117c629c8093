/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_MARKS_H
#define PROV_MPI_MARKS_H

/*
 * A mark is a snapshot of a thread's totals; see src/record/progress.h. Marks cover the whole run,
 * in most detail for the latest seconds.
 */

#include "prov/mpi/layer.h"
#include "src/record/progress.h"

struct marks {
	uint64_t due; /* The first call that ends after this time adds a mark. */
	uint64_t period; /* The latest mark came this many PERIOD_NS after the end of MPI_Init. */
	uint64_t nominal_ns;
	struct site_cost *costs; /* The index is a record_mpi_site's id. */
	size_t cost_count;
	struct mark_level {
		struct record_marks *block;
		uint32_t next;
	} levels[MARK_LEVELS];
};

/* Adds a mark at the end of a call, whose time the thread's totals do not yet include. */
void marks_add(struct marks *marks, const struct record_mpi_thread *thread,
	       const struct record_mpi_op *op);

#endif
