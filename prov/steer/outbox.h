/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_OUTBOX_H
#define PROV_STEER_OUTBOX_H

/*
 * An outbox holds the transmits that steer has accepted and posts later: those on a modelled link,
 * mirror copies that got -FI_EAGAIN, and whatever follows either to the same peer, so that order is
 * kept.
 *
 * The application's own calls post what is due. When it makes none, steer's thread does, which the
 * domain's threading level may not allow beside another call. So from the first such transmit,
 * every call on the domain is bracketed by outbox_enter() and outbox_leave(), and the thread posts
 * only while no call is inside. It holds the domain's lock meanwhile, which keeps new calls out.
 */

#include "prov/steer/endpoint.h"

struct domain;

int domain_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void domain_closed(struct fiscope_obj *obj);

/* Call this before the domain first defers a transmit, and not between enter and leave. */
void outbox_subscribe(struct fiscope_obj *obj);
bool outbox_is_subscribed(struct fiscope_obj *obj);
/* Posts what is due. The result, which may be NULL, is for outbox_leave(). */
struct domain *outbox_enter(struct fiscope_obj *obj);
void outbox_leave(struct domain *domain);

/* The next six functions may be called only between outbox_enter() and outbox_leave(). */

struct post_options {
	/* The transmit should reach its peer at this time. 0 means as soon as ordering allows. */
	uint64_t due;
	bool completes_early; /* The application will believe it sent, as with an inject. */
	bool is_mirror_copy; /* A mirror copy waits in the outbox if it gets -FI_EAGAIN. */
};

/* Posts a transmit now or later, and returns the result of the application's call. */
ssize_t outbox_post(const struct fiscope_op *op, struct post_options options);
bool outbox_is_empty(const struct endpoint *endpoint);
/* Returns whether a transmit is due and the provider has answered -FI_EAGAIN. */
bool outbox_is_blocked(const struct endpoint *endpoint);
/* A blocking call uses this to post what is due. Returns the domain's next due time, or NEVER. */
uint64_t outbox_post_due(struct fiscope_obj *obj);
/* Waits for the transmits that the application believes sent, before a shutdown or AV removal. */
void outbox_drain(const struct fiscope_op *call);
/* Drains the transmits that the application believes sent, and cancels the rest. */
void outbox_close(struct fiscope_obj *ep);

/* Call this after a read of a CQ, which may show how long a transmit takes. */
void outbox_polled(const struct fiscope_op *read);
/* Returns whether a transmit can be deferred at all. */
bool outbox_can_take(const struct fiscope_op *op);
bool outboxes_are_empty(void);
void outboxes_stop(void);
void outboxes_forked(void);

#endif
