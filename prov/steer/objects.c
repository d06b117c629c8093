/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/objects.h"

unsigned int steer_slot;

static uint32_t generation = 1;
static bool any_started;

void subscription_start(struct subscription *subscription, struct fiscope_obj *obj)
{
	uint32_t now = LOAD(generation);

	if (likely(LOAD_ACQUIRE(subscription->effective_in) == now))
		return;
	STORE(any_started, true);
	STORE(subscription->wanted_in, now);
	fiscope_resubscribe(obj);
	STORE_RELEASE(subscription->effective_in, now);
}

bool subscription_is_on(const struct subscription *subscription)
{
	return LOAD(subscription->wanted_in) == LOAD(generation);
}

void subscriptions_end(void)
{
	if (!LOAD(any_started))
		return;
	STORE(any_started, false);
	ATOMIC_ADD(generation, 1);
	fiscope_resubscribe(NULL);
}

struct fiscope_obj *domain_above(struct fiscope_obj *obj)
{
	while (obj && obj->fclass != FISCOPE_CLASS_DOMAIN)
		obj = obj->parent;
	return obj;
}
