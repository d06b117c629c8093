/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file replaces events.c where lttng-ust is absent, which leaves only the log. */

#include "prov/trace/parts.h"

/* clang-format off */
void events_start(void) {}
void events_tick(uint64_t now UNUSED) {}
void events_forked(void) {}
void events_peer_removed(const struct fiscope_peer *peer UNUSED) {}
void events_call_begins(struct fiscope_op *op UNUSED, bool is_traced UNUSED) {}
void events_call(const struct fiscope_op *op UNUSED) {}
void events_completion(const struct fiscope_completion *completion UNUSED) {}
void events_refusals(const struct fiscope_obj *ep UNUSED, unsigned int code UNUSED,
		     uint64_t count UNUSED) {}
void events_event(const struct fiscope_event *event UNUSED) {}
void events_opened(const struct fiscope_obj *obj UNUSED) {}
void events_closed(const struct fiscope_obj *obj UNUSED) {}
/* clang-format on */
