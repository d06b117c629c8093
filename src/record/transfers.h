/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_TRANSFERS_H
#define SRC_RECORD_TRANSFERS_H

/* The two parts of a record that the core writes as transfers are posted and complete. */

#include <stdint.h>

#define RECORD_VERSION 3

struct record_totals {
	uint64_t count; /* calls that succeeded */
	uint64_t bytes;
	uint64_t completed; /* success entries: of these transfers, or returned by these CQ reads */
	uint64_t received; /* bytes that those entries report, for receives */
	/* Modulo 2^64: of the tags sent, or of those that a CQ of the tagged format reported. */
	uint64_t tag_sum;
};

enum transfer_state { TRANSFER_UNUSED, TRANSFER_PENDING, TRANSFER_DONE, TRANSFER_FAILED };

#define TRANSFER_STATE_BITS 2

enum transfer_flag {
	TRANSFER_INNER = 1 << 0,
	TRANSFER_SILENT = 1 << 1, /* no completion is expected */
	TRANSFER_MULTI_RECV = 1 << 2,
	TRANSFER_PROBE = 1 << 3, /* FI_PEEK or FI_DISCARD */
	TRANSFER_TELLS_TAG = 1 << 4, /* a receive whose CQ reports the tag that arrived */
	TRANSFER_MORE = 1 << 5, /* posted with FI_MORE */
};

/* The same as in a record_transfer, to copy at once. */
struct transfer_description {
	uint32_t peer_id;
	uint16_t code;
	uint16_t flags;
} __attribute__((aligned(8)));

/*
 * A transfer that the provider has accepted and that is pending, or one of the latest that ended.
 * In format 2 the newest could also be a post that was still being tried.
 * Once a receive is done, len and tag are
 * those that arrived, where its CQ reports them. A copy is whole if stamp is the same before and
 * after. The ids of one pending table rise in the order of posting.
 */
struct record_transfer {
	uint64_t stamp; /* id << TRANSFER_STATE_BITS | enum transfer_state */
	uint64_t posted; /* exact if it was timed, else up to a tick early */
	uint64_t len;
	uint64_t tag;
	uint64_t ignore; /* of a receive */
	uint64_t reserved;
	union {
		struct {
			uint32_t peer_id;
			uint16_t code;
			uint16_t flags; /* enum transfer_flag */
		};
		struct transfer_description is;
		uint64_t description; /* the three, for an atomic load */
	};
	uint64_t addr; /* the fi_addr_t that it was posted with */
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
