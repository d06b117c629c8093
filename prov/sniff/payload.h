/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_PAYLOAD_H
#define PROV_SNIFF_PAYLOAD_H

/* This file decides which bytes of a transfer may be read. When in doubt, it reads none. */

#include <fiscope/hook.h>

/* This must see every registration, to learn of device memory. */
void payload_note_registration(const struct fiscope_op *op);

/* Returns whether the transmit carries bytes out of this process. */
bool payload_is_sent(const struct fiscope_op *op);
/*
 * Copies the first len bytes of a transmit for which payload_is_sent(), before it is posted.
 * Returns false if it may not.
 */
bool payload_gather(void *to, size_t len, const struct fiscope_op *op);
/* Returns where the first len bytes of a received message lie, or NULL. */
const void *payload_received(const struct fiscope_completion *completion, size_t len);

#endif
