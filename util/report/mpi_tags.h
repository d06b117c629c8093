/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_MPI_TAGS_H
#define UTIL_REPORT_MPI_TAGS_H

/* What Open MPI and MPICH pack into libfabric's 64-bit tags. */

#include "util/report/job.h"

#define MPI_ANY (-1)

struct mpi_envelope {
	bool known;
	bool internal; /* MPI's own traffic, such as that of a collective */
	bool has_communicator;
	bool has_source;
	uint32_t communicator; /* MPI's own number for it; 0 is MPI_COMM_WORLD */
	int source; /* within the communicator, or MPI_ANY */
	bool any_tag;
	int tag;
};

/* NULL unless the record shows beyond doubt which layout its process used. */
const struct tag_layout *tag_layout_of(const struct record_header *header);
struct mpi_envelope tag_decode(const struct tag_layout *layout,
			       const struct fiscope_flight *flight);

#endif
