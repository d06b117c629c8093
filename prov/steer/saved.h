/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_SAVED_H
#define PROV_STEER_SAVED_H

/* Copies a transmit's arguments, so that it can be posted after its call has returned. */

#include "prov/steer/objects.h"

/* Returns the most bytes that op_save() needs. */
size_t op_saved_size(const struct fiscope_op *op, bool with_payload);
/* Copies all that op points to into the buffer, which is aligned as by malloc(), and updates op. */
void op_save(struct fiscope_op *op, void *buffer, bool with_payload);

#endif
