/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_MPI_TAGS_H
#define SRC_JOB_MPI_TAGS_H

/* What Open MPI, and MPICH and its derivatives, pack into libfabric's 64-bit tags. */

#include "src/record/format.h"

#define MPI_ANY (-1)

/* How a process's messages name their source. */
enum tag_sourcing { SOURCING_UNSEEN, SOURCING_IN_TAG, SOURCING_IN_DATA };

struct mpi_envelope {
	bool known;
	bool internal; /* MPI's own traffic, such as that of a collective */
	bool has_communicator;
	bool has_source;
	uint32_t communicator; /* MPI's own number for it; 0 is MPI_COMM_WORLD */
	int source; /* within the communicator, or MPI_ANY */
	bool any_tag;
	int tag;
	/* "MPI_Bcast", or NULL. It may be a step of another collective that the program called. */
	const char *collective;
};

struct tag_layout;

/* Which MPI this process has loaded. */
enum record_mpi mpi_in_process(void);

/* What a process has shown so far, after one more operation; directed if it names a peer. */
enum tag_sourcing tag_sourcing_after(enum tag_sourcing so_far, unsigned int code, bool directed);
/* The layout under which a tagged receive ignores these bits, or NULL. */
const struct tag_layout *tag_layout_find(enum record_mpi mpi, enum tag_sourcing sourcing,
					 uint64_t ignore);
/* For a process that has posted no receive. NULL unless there can be no doubt. */
const struct tag_layout *tag_layout_of_sender(enum record_mpi mpi, enum tag_sourcing sourcing);

/* layout may be NULL, and the envelope is then not known. */
struct mpi_envelope tag_envelope(const struct tag_layout *layout, unsigned int code, uint64_t tag,
				 uint64_t ignore);

#endif
