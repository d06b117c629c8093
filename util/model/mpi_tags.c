/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/mpi_tags.h"

static enum tag_sourcing sourcing_of(const struct record_header *header)
{
	enum tag_sourcing sourcing = SOURCING_UNSEEN;

	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category))
			sourcing = tag_sourcing_after(sourcing, counts->category.code,
						      counts->category.peer);
	return sourcing;
}

const struct tag_layout *tag_layout_of(const struct record_header *header,
				       const struct table_entry *entries, size_t count)
{
	enum tag_sourcing sourcing = header->mpi ? sourcing_of(header) : SOURCING_UNSEEN;
	enum record_mpi mpi = (enum record_mpi)header->mpi;
	const struct tag_layout *layout = NULL;

	for (size_t i = 0; i < count && !layout; i++)
		if (is_receive(entries[i].code))
			layout = tag_layout_find(mpi, sourcing, entries[i].ignore);
	return layout ? layout : tag_layout_of_sender(mpi, sourcing);
}

struct mpi_envelope tag_decode(const struct tag_layout *layout, const struct table_entry *entry)
{
	return tag_envelope(layout, entry->code, entry->tag, entry->ignore);
}
