/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_PACKETS_H
#define PROV_STEER_PACKETS_H

/*
 * Manages the rules that act on network packets, and emits their events. Only one thread at a time
 * may call these functions.
 */

#include "src/packet/packet.h"

/*
 * Replaces the rules atomically: if it returns false, the old ones stay. The set, which may be
 * NULL, must last until another has replaced it. If the set has no rule on packets, no back
 * end's library is loaded and no device is opened.
 */
bool packets_replace(const struct rule_set *set, struct rule_errors *errors);
void packets_tick(uint64_t now);
void packets_stop(void);
void packets_forked(void);

/*
 * Registers one of the application's verbs objects as a destination for packets, which a rule
 * writes as "@" and its name. A NULL object removes the name. Returns 0 or -errno.
 */
int packets_name_object(const char *name, enum packet_object_kind kind, void *object,
			void *ibv_context);

#endif
