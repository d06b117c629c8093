/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PENDING_TABLE_H
#define UTIL_MODEL_PENDING_TABLE_H

/* A record's table of transfers, in the model's own terms. Nothing else knows its layout. */

#include "util/model/part.h"

struct table_entry {
	unsigned int code;
	enum transfer_state state;
	bool multi_receive;
	bool probe;
	bool silent; /* no completion is expected on a queue */
	bool more; /* posted with FI_MORE */
	uint16_t queue; /* which completion queue's table it is in */
	uint32_t peer_id;
	uint64_t len;
	uint64_t tag;
	uint64_t ignore;
	uint64_t posted; /* on the record's clock, which may be a tick coarse */
	uint64_t order; /* rises with each post to one queue */
};

/* The application's pending transfers and its latest finished ones. The caller frees them. */
struct table_entry *read_pending_table(const struct record_header *header, size_t *count);

#endif
