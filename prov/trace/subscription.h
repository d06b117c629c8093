/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_TRACE_SUBSCRIPTION_H
#define PROV_TRACE_SUBSCRIPTION_H

/*
 * This file chooses the calls that the hook sees. While nobody listens, transfers keep to the fast
 * path.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"

enum listener { LISTENER_LOG = 1 << 0, LISTENER_LTTNG = 1 << 1 };

struct subscription {
	unsigned int slot; /* This is the hook's slot. */
	unsigned int listeners; /* These listeners need every transfer. */
	bool polls; /* This is FI_TRACE_POLLS. */
};

extern struct subscription subscription __attribute__((visibility("hidden")));

static inline bool is_listening(unsigned int listeners)
{
	return LOAD(subscription.listeners) & listeners;
}

/* Once it returns from a change, no thread begins a call that the listener would miss. */
void subscription_set(enum listener listener, bool listens);
unsigned int subscription_wants(struct fiscope_obj *obj, enum fiscope_op_code code);

#endif
