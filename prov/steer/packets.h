/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_PACKETS_H
#define PROV_STEER_PACKETS_H

/* The hook's rules on packets, with all their events but refusals. For one thread at a time. */

#include "src/packet/packet.h"

/*
 * Whole or not at all: after false, the old rules stay. The set, which may be NULL, must last until
 * another has taken its place. With no rule on packets this loads and opens nothing.
 */
bool packets_replace(const struct rule_set *set, struct rule_errors *errors);
void packets_tick(uint64_t now);
void packets_stop(void);
void packets_forked(void);

/* Makes an object the destination @name, or forgets the name if it is NULL. Returns 0 or -errno. */
int packets_name_object(const char *name, enum packet_object_kind kind, void *object,
			void *ibv_context);

#endif
