/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_MPI_TAGS_H
#define SRC_JOB_MPI_TAGS_H

/* Decodes what Open MPI, and MPICH and its derivatives, pack into libfabric's 64-bit tags. */

#include "src/record/format.h"

#define MPI_ANY (-1)

/* A message carries its source rank either in the tag or in remote CQ data. */
enum tag_sourcing { SOURCING_UNSEEN, SOURCING_IN_TAG, SOURCING_IN_DATA };

struct mpi_envelope {
	bool known;
	bool internal; /* The message is MPI's own, such as a step of a collective. */
	bool has_communicator;
	bool has_source;
	uint32_t communicator; /* This is MPI's own id, in which 0 is MPI_COMM_WORLD. */
	int source; /* This is a rank in the communicator, or MPI_ANY. */
	bool any_tag;
	int tag;
	/* This is a name such as "MPI_Bcast", or NULL. It may be a step of another collective. */
	const char *collective;
};

struct tag_layout;

/* Returns which MPI this process has loaded. */
enum record_mpi mpi_in_process(void);

/*
 * Returns what is known of where a process puts the source rank, after one more operation. directed
 * says whether that operation names a peer.
 */
enum tag_sourcing tag_sourcing_after(enum tag_sourcing so_far, unsigned int code, bool directed);
/* Returns the layout under which a tagged receive ignores these bits, or NULL. */
const struct tag_layout *tag_layout_find(enum record_mpi mpi, enum tag_sourcing sourcing,
					 uint64_t ignore);
/* Returns the layout of a process that has posted no receive, or NULL if there is any doubt. */
const struct tag_layout *tag_layout_of_sender(enum record_mpi mpi, enum tag_sourcing sourcing);

/* If layout is NULL, the result's known is false. */
struct mpi_envelope tag_envelope(const struct tag_layout *layout, unsigned int code, uint64_t tag,
				 uint64_t ignore);

#endif
