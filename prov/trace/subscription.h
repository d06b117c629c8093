/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_SUBSCRIPTION_H
#define PROV_TRACE_SUBSCRIPTION_H

/*
 * This file chooses the calls that the hook sees. A listener is libfabric's log or an LTTng
 * session. While there is none, transfers stay on the core's fast path, which runs no hook.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"

enum listener { LISTENER_LOG = 1 << 0, LISTENER_LTTNG = 1 << 1 };

struct subscription {
	unsigned int slot; /* This is the hook's index into each struct fiscope_slots. */
	unsigned int listeners; /* These listeners need every transfer. */
	bool polls; /* This is FI_TRACE_POLLS. */
};

extern struct subscription subscription __attribute__((visibility("hidden")));

static inline bool is_listening(unsigned int listeners)
{
	return LOAD(subscription.listeners) & listeners;
}

/* Once this has added a listener, no thread begins a call that the listener would miss. */
void subscription_set(enum listener listener, bool listens);
unsigned int subscription_wants(struct fiscope_obj *obj, enum fiscope_op_code code);

#endif
