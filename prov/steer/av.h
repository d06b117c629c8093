/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_AV_H
#define PROV_STEER_AV_H

/*
 * Tracks the addresses in each address vector. A rule can redirect a transfer to any fi_addr_t, and
 * providers do not check that it was inserted.
 */

#include "prov/steer/objects.h"

int av_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void av_closed(struct fiscope_obj *obj);
/* Call this after an insertion or a removal. */
void av_changed(const struct fiscope_op *op);
/* Returns whether the application has inserted the address for this endpoint. */
bool av_reaches(const struct fiscope_obj *ep, fi_addr_t addr);
/* Finds the ranks of newly inserted peers, so that no transfer waits for that. */
void av_find_ranks(const struct fiscope_op *insertion);

#endif
