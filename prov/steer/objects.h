/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_OBJECTS_H
#define PROV_STEER_OBJECTS_H

/* What steer keeps in libfabric's objects, and how it comes to see an object's calls. */

#include <fiscope/hook.h>

#include "src/base/base.h"

#define NEVER UINT64_MAX

extern unsigned int steer_slot __attribute__((visibility("hidden")));

/* What steer keeps in a slot of an object or a thread. */
#define STATE_IN(slots) ((slots).data[steer_slot])

/*
 * Calls that steer needs only once a rule has been hit, such as the polls of a CQ on which it
 * holds a completion. A zeroed subscription is off.
 */
struct subscription {
	uint32_t wanted_in; /* both are generations */
	uint32_t effective_in;
};

/* On return, every call that the subscription covers comes to steer. NULL is all objects. */
void subscription_start(struct subscription *subscription, struct fiscope_obj *obj);
bool subscription_is_on(const struct subscription *subscription);
/* For when nothing is held, and no rule could start one. */
void subscriptions_end(void);

/* The domain that the object is or belongs to, or NULL. */
struct fiscope_obj *domain_above(struct fiscope_obj *obj);

#endif
