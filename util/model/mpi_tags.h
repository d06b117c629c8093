/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_MPI_TAGS_H
#define UTIL_MODEL_MPI_TAGS_H

/* This decodes MPI's envelopes from the tags in a record's table of transfers. */

#include "src/job/mpi_tags.h"
#include "util/model/pending_table.h"

/* Returns NULL unless the record shows beyond doubt how its MPI lays out libfabric's tags. */
const struct tag_layout *tag_layout_of(const struct record_header *header,
				       const struct table_entry *entries, size_t count);
struct mpi_envelope tag_decode(const struct tag_layout *layout, const struct table_entry *entry);

#endif
