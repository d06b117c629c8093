/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_PACKETS_H
#define PROV_STEER_PACKETS_H

/* Manages the hook's rules on packets, and emits their events. One thread at a time may call it. */

#include "src/packet/packet.h"

/*
 * Replaces the rules atomically: after false, the old ones stay. The set, which may be NULL, must
 * last until another has replaced it. With no rule on packets, this loads and opens nothing.
 */
bool packets_replace(const struct rule_set *set, struct rule_errors *errors);
void packets_tick(uint64_t now);
void packets_stop(void);
void packets_forked(void);

/* Makes an object the destination @name, or forgets the name if it is NULL. Returns 0 or -errno. */
int packets_name_object(const char *name, enum packet_object_kind kind, void *object,
			void *ibv_context);

#endif
