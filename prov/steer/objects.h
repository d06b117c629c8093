/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_OBJECTS_H
#define PROV_STEER_OBJECTS_H

/* Manages steer's state in libfabric's objects, and its subscriptions to their calls. */

#include <fiscope/hook.h>

#include "src/base/base.h"

#define NEVER UINT64_MAX

extern unsigned int steer_slot __attribute__((visibility("hidden")));

/* Each object and thread has a pointer for each hook in its slots member. This is steer's. */
#define STATE_IN(slots) ((slots).data[steer_slot])

/*
 * A subscription covers calls that steer needs only once a rule has been hit, such as the polls of
 * a CQ on which it holds a completion. A zeroed subscription is off.
 */
struct subscription {
	/*
	 * Both members hold a generation number, which subscriptions_end() advances to turn every
	 * subscription off.
	 */
	uint32_t wanted_in;
	uint32_t effective_in;
};

/* On return, every call that the subscription covers comes to steer. NULL means all objects. */
void subscription_start(struct subscription *subscription, struct fiscope_obj *obj);
bool subscription_is_on(const struct subscription *subscription);
/*
 * Ends every subscription. Call it when steer is delaying no completion or transmit, and no rule
 * could make it do so.
 */
void subscriptions_end(void);

/* Returns the domain that the object is or belongs to, or NULL. */
struct fiscope_obj *domain_above(struct fiscope_obj *obj);

#endif
