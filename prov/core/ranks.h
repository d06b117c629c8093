/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_RANKS_H
#define PROV_CORE_RANKS_H

/* What fiscope_share_rank() and fiscope_peer_rank() need of the rest of the core. */

#include <fiscope/hook.h>

/* An endpoint's own address, before the application can have passed it on. */
void ranks_share(const struct fiscope_peer *name);
/* Before the hooks stop, since one may then remove an empty job directory. */
void ranks_stop(void);
void ranks_forked(void);

#endif
