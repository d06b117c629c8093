/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_TRANSFERS_H
#define SRC_RECORD_TRANSFERS_H

/*
 * fiscope's core (prov/core) writes record_totals and record_transfer straight into the record, as
 * transfers are posted and complete. A pending table is an array of record_transfer.
 */

#include <stdint.h>

#define RECORD_VERSION 3

struct record_totals {
	uint64_t count; /* This many calls succeeded. */
	uint64_t bytes;
	/* This many transfers succeeded, or the CQ reads returned this many entries. */
	uint64_t completed;
	uint64_t received; /* The completions of receives reported this many bytes. */
	/* This sums, modulo 2^64, the tags that were sent or that a tagged CQ reported. */
	uint64_t tag_sum;
};

enum transfer_state { TRANSFER_UNUSED, TRANSFER_PENDING, TRANSFER_DONE, TRANSFER_FAILED };

#define TRANSFER_STATE_BITS 2

enum transfer_flag {
	TRANSFER_INNER = 1 << 0,
	TRANSFER_SILENT = 1 << 1, /* No completion is expected. */
	TRANSFER_MULTI_RECV = 1 << 2,
	TRANSFER_PROBE = 1 << 3, /* The transfer has FI_PEEK or FI_DISCARD. */
	TRANSFER_TELLS_TAG = 1 << 4, /* The receive's CQ reports the tag that arrived. */
	TRANSFER_MORE = 1 << 5, /* The transfer was posted with FI_MORE. */
};

/* These members repeat those of a record_transfer, so that one store copies all three. */
struct transfer_description {
	uint32_t peer_id;
	uint16_t code;
	uint16_t flags;
} __attribute__((aligned(8)));

/*
 * An entry is an accepted transfer that is pending or has recently ended. In format 2 the newest
 * entry could also be a post that was still being retried. Once a receive is done, len and tag are
 * those that arrived, if its CQ reports them. A copy is consistent if stamp is the same before and
 * after it. Within one pending table, ids rise in the order of posting.
 */
struct record_transfer {
	uint64_t stamp; /* The stamp is id << TRANSFER_STATE_BITS | enum transfer_state. */
	/* The time is exact if the call was timed, else about FISCOPE_TICK_NS early at most. */
	uint64_t posted;
	uint64_t len;
	uint64_t tag;
	uint64_t ignore; /* Only a receive has ignore bits. */
	uint64_t reserved;
	union {
		struct {
			uint32_t peer_id;
			uint16_t code;
			uint16_t flags; /* This is a mask of enum transfer_flag. */
		};
		struct transfer_description is;
		uint64_t description; /* This lets one atomic load read peer_id, code and flags. */
	};
	uint64_t addr; /* The transfer was posted with this fi_addr_t. */
};

static inline enum transfer_state transfer_state(const struct record_transfer *transfer)
{
	return transfer->stamp % (1U << TRANSFER_STATE_BITS);
}

static inline uint64_t transfer_id(const struct record_transfer *transfer)
{
	return transfer->stamp >> TRANSFER_STATE_BITS;
}

#endif
