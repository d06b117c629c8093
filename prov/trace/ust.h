/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_UST_H
#define PROV_TRACE_UST_H

/* This header declares what the files that use lttng-ust share. */

#include "prov/trace/tracepoints.h"

#define EMIT(event, ...) lttng_ust_tracepoint(fiscope, event, __VA_ARGS__)
#define IS_ENABLED(event) lttng_ust_tracepoint_enabled(fiscope, event)

/* state.c */

void state_start(void);
void state_tick(void);
/* Asks the core for every call, or lets it skip most, as the LTTng sessions now need. */
void state_follow_sessions(void);
/* Traces a peer's address the first time that it is seen. */
void state_meet_peer(const struct fiscope_peer *peer);
void state_forget_peer(const struct fiscope_peer *peer);
void state_keep_name(const struct fiscope_obj *ep, const struct fiscope_peer *name);

/* last_thread.c */

/* Call it on a thread of the application's. */
void last_thread_watch(void);

/* fork.c */

/* Connects a forked child to the session daemons, once. Call it with no lock held. */
void fork_reconnect(void);

#endif
