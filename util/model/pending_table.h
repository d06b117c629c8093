/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PENDING_TABLE_H
#define UTIL_MODEL_PENDING_TABLE_H

/* This decodes a record's table of transfers, so that no other reader depends on its layout. */

#include "util/model/part.h"

struct table_entry {
	unsigned int code;
	enum transfer_state state;
	bool multi_receive;
	bool probe;
	bool silent; /* No completion is expected on a queue. */
	bool more; /* The transfer was posted with FI_MORE. */
	uint16_t queue; /* This numbers the completion queue whose table holds the entry. */
	uint32_t peer_id;
	uint64_t len;
	uint64_t tag;
	uint64_t ignore;
	/* This is on the record's clock, and may be as coarse as FISCOPE_TICK_NS. */
	uint64_t posted;
	uint64_t order; /* The order rises with each post to one queue. */
};

/* Returns the application's pending and latest finished transfers. The caller frees them. */
struct table_entry *read_pending_table(const struct record_header *header, size_t *count);

#endif
