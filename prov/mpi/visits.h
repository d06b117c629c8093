/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_VISITS_H
#define PROV_MPI_VISITS_H

/*
 * This samples the visits to a site, which is an MPI function with one call path. A visit is an
 * interval (see src/record/computing.h) that ends there. All ranks choose the same visits.
 */

#include "prov/mpi/layer.h"
#include "src/record/computing.h"

static inline bool visit_is_due(const struct record_mpi_site *site)
{
	return site->count - site->empty > site->next_sampled_visit;
}

/* Samples the site's latest visit, which its totals include. */
void visits_add(struct record_mpi_site *site, uint64_t outside_ns, uint64_t inside_ns,
		uint64_t now);

#endif
