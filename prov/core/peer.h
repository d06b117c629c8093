/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PEER_H
#define PROV_CORE_PEER_H

/* The process's peers, one for each distinct address. */

#include <fiscope/hook.h>

#include "src/map.h"

#define LONGEST_ADDRESS 256

/* A peer without an address is known by its fi_addr. NULL if there is no memory. */
const struct fiscope_peer *peer_intern(uint32_t addr_format, fi_addr_t fi_addr, const void *address,
				       size_t len);
/* Writes to a map that transfers read without a lock. */
void peer_remember(struct map *map, fi_addr_t fi_addr, const struct fiscope_peer *peer);

void peers_before_fork(void);
void peers_after_fork(void);

#endif
