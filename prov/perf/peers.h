/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PEERS_H
#define PROV_PERF_PEERS_H

/*
 * The blocks that are about one peer. When the peer is gone, they are added to those of
 * PEER_DEPARTED and used again, unless it was among the busiest. So the record follows the peers
 * that are alive, and its totals stay exact.
 */

#include "prov/perf/writer.h"

/* Gives the peer's address a block. This comes before any other block about it. */
void peers_add(const struct fiscope_peer *peer);
/* Like writer_find() and writer_intern(). A peer_id of 0 stands for none. */
void *peers_find(uint32_t peer_id, uint64_t key);
void *peers_intern(uint32_t peer_id, uint64_t key, const struct new_block *contents);

void peers_removed(const struct fiscope_peer *peer);
void peers_call_left(void);
void peers_forked(void);

#endif
