/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_OBJECTS_H
#define PROV_STEER_OBJECTS_H

/* Manages steer's state in libfabric's objects, and its subscriptions to their calls. */

#include <fiscope/hook.h>

#include "src/base/base.h"

#define NEVER UINT64_MAX

extern unsigned int steer_slot __attribute__((visibility("hidden")));

/* This is steer's own pointer in the slots of an object or a thread. */
#define STATE_IN(slots) ((slots).data[steer_slot])

/*
 * A subscription covers calls that steer needs only once a rule has been hit, such as the polls of
 * a CQ on which it holds a completion. A zeroed subscription is off.
 */
struct subscription {
	uint32_t wanted_in; /* Both members are generation numbers. */
	uint32_t effective_in;
};

/* On return, every call that the subscription covers comes to steer. NULL means all objects. */
void subscription_start(struct subscription *subscription, struct fiscope_obj *obj);
bool subscription_is_on(const struct subscription *subscription);
/* Call this when nothing is held, and no rule could hold anything. */
void subscriptions_end(void);

/* Returns the domain that the object is or belongs to, or NULL. */
struct fiscope_obj *domain_above(struct fiscope_obj *obj);

#endif
