/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_AV_H
#define PROV_CORE_AV_H

/* Address vectors. A peer is looked up on first use, so memory follows the peers really used. */

#include "prov/core/kinds.h"
#include "prov/core/obj.h"

extern const struct obj_class av_class;

/* Never fails but for want of memory: an address that cannot be looked up gets a nameless peer. */
const struct fiscope_peer *av_peer(struct fiscope_obj *av, fi_addr_t addr);
/* Has the kinds follow the vector's changes. Undone by LIST_REMOVE(); both need objs_lock(). */
void av_add_user(struct fiscope_obj *av, struct kinds *kinds);
/* The length of a bound endpoint's own address, which is taken to be that of all. */
void av_set_address_len(struct fiscope_obj *av, size_t len);

#endif
