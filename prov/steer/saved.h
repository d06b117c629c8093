/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_SAVED_H
#define PROV_STEER_SAVED_H

/* A copy of a transmit's arguments, with which it can be posted after its call has returned. */

#include "prov/steer/objects.h"

/* The most bytes that op_save() needs. */
size_t op_saved_size(const struct fiscope_op *op, bool with_payload);
/* Moves all that op points to into the room, which is aligned as by malloc(). */
void op_save(struct fiscope_op *op, void *room, bool with_payload);

#endif
