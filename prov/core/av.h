/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_AV_H
#define PROV_CORE_AV_H

/*
 * This file tracks address vectors. A peer is looked up on first use, so memory follows the peers
 * used.
 */

#include "prov/core/kinds.h"
#include "prov/core/obj.h"

extern const struct obj_class av_class;

/*
 * Returns NULL only without memory. An address that cannot be looked up gets a peer whose len is 0.
 */
const struct fiscope_peer *av_peer(struct fiscope_obj *av, fi_addr_t addr);
/*
 * Registers an endpoint's cache (kinds.h) to be told of insertions and removals, until
 * LIST_REMOVE(kinds, in_av). Both this call and that removal need objs_lock().
 */
void av_add_user(struct fiscope_obj *av, struct kinds *kinds);
/* Takes the length of a bound endpoint's own address as that of every address in the vector. */
void av_set_address_len(struct fiscope_obj *av, size_t len);

#endif
