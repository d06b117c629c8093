/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PEERS_H
#define PROV_PERF_PEERS_H

/*
 * Manages the blocks that belong to one peer. When a peer is removed, its blocks are merged into
 * those of PEER_REMOVED and reused, unless it was among the busiest. So the record's size follows
 * the live peers, and its totals stay exact.
 */

#include "prov/perf/writer.h"

/* Adds a block for the peer's address. Call this before adding any other block for the peer. */
void peers_add(const struct fiscope_peer *peer);
/* These work like writer_find() and writer_intern(). A peer_id of 0 means no peer. */
void *peers_find(uint32_t peer_id, uint64_t key);
void *peers_intern(uint32_t peer_id, uint64_t key, const struct new_block *contents);

void peers_removed(const struct fiscope_peer *peer);
void peers_call_left(void);
void peers_forked(void);

#endif
