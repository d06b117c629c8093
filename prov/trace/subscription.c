/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/trace/subscription.h"

struct subscription subscription;

void subscription_set(enum listener listener, bool listens)
{
	if (listens == is_listening(listener))
		return;
	if (listens)
		__atomic_fetch_or(&subscription.listeners, listener, __ATOMIC_RELAXED);
	else
		__atomic_fetch_and(&subscription.listeners, ~(unsigned int)listener,
				   __ATOMIC_RELAXED);
	fiscope_resubscribe(NULL);
}

/*
 * Even with no listener the hook takes FISCOPE_WANT_SOME_CALLS, which costs little. Those calls
 * show it the objects and peers that a recording which starts later must be told of.
 */
unsigned int subscription_wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code)
{
	bool is_poll = !fiscope_op_is_transfer(code) && fiscope_op_traits(code) & FISCOPE_POLL;

	if (!is_listening(LISTENER_LOG | LISTENER_LTTNG))
		return FISCOPE_WANT_SOME_CALLS;
	return (is_poll && !subscription.polls ? FISCOPE_WANT_SOME_CALLS : FISCOPE_WANT_CALLS) |
	       FISCOPE_WANT_COMPLETIONS;
}
