/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PEER_H
#define PROV_CORE_PEER_H

/*
 * The process has one peer for each distinct address. A peer that nothing holds any more is kept
 * until new peers need the space, so a job that closes its address vector at the end loses no name.
 */

#include <fiscope/hook.h>

#include "src/base/map.h"

#define LONGEST_ADDRESS 1024

/*
 * Returns the peer with one more hold (a counted reference) on it, or NULL if there is no memory. A
 * peer without an address is known by its fi_addr, and lasts as long as the process.
 */
const struct fiscope_peer *peer_hold(uint32_t addr_format, fi_addr_t fi_addr, const void *address,
				     size_t len);
/* The peer may be NULL. */
void peer_release(const struct fiscope_peer *peer);
/*
 * Stores peer in a map that transfers read without a lock. The map takes over the caller's hold,
 * and the peer that it replaces is released.
 */
void peer_put(struct map *map, fi_addr_t fi_addr, const struct fiscope_peer *peer);

void peers_lock(void);
void peers_unlock(void);
void peers_forked(void);

#endif
