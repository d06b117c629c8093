/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_RANKS_H
#define PROV_CORE_RANKS_H

/* The rest of the core calls these for fiscope_share_rank() and fiscope_peer_rank(). */

#include <fiscope/hook.h>

/* Publishes an endpoint's own address, before the application can have passed it on. */
void ranks_share(const struct fiscope_peer *name);
/* Call this before the hooks stop, since one may then remove an empty job directory. */
void ranks_stop(void);
void ranks_forked(void);

#endif
