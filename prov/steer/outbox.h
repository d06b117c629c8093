/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_OUTBOX_H
#define PROV_STEER_OUTBOX_H

/*
 * Transmits that steer has accepted and posts later: those on a modelled link, a mirror's copies
 * that found no room, and whatever follows either to the same peer, so that order is kept.
 *
 * The application's own calls post what is due. When it makes none, steer's thread does, which
 * the domain's threading level may not allow beside another call. So from the first such transmit
 * every call on the domain is bracketed by outbox_enter() and outbox_leave(), and the thread posts
 * only while no call is inside. It holds the domain's lock meanwhile, which keeps new calls out.
 */

#include "prov/steer/endpoint.h"

struct domain;

int domain_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void domain_closed(struct fiscope_obj *obj);

/* Before the object's domain may have anything to post later. Not between enter and leave. */
void outbox_subscribe(struct fiscope_obj *obj);
bool outbox_is_subscribed(struct fiscope_obj *obj);
/* Posts what is due. The result, which may be NULL, is for outbox_leave(). */
struct domain *outbox_enter(struct fiscope_obj *obj);
void outbox_leave(struct domain *domain);

/* The next six are for a call that has entered. */

struct posting {
	uint64_t due; /* at its peer; 0 for as soon as order allows */
	bool completes_early; /* so the application will take it for sent, as it does an inject */
	bool is_mirror_copy; /* so it waits for room, where the application would get -FI_EAGAIN */
};

/* Posts a transmit now or later, and returns what the application's call should. */
ssize_t outbox_post(const struct fiscope_op *op, struct posting posting);
bool outbox_is_empty(const struct endpoint *endpoint);
/* Whether something is due that the provider has no room for. */
bool outbox_is_blocked(const struct endpoint *endpoint);
/* For a blocking call: posts what is due, and returns when the domain's next is, or NEVER. */
uint64_t outbox_post_due(struct fiscope_obj *obj);
/* Before fi_shutdown() or fi_av_remove(): waits for what the application thinks sent. */
void outbox_drain(const struct fiscope_op *call);
/* Drains an endpoint's, and cancels the rest. */
void outbox_close(struct fiscope_obj *ep);

/* After a read of a CQ's entries, which may show how long a transmit takes. */
void outbox_polled(const struct fiscope_op *read);
/* Whether a transmit can be posted later at all. */
bool outbox_can_take(const struct fiscope_op *op);
bool outboxes_are_empty(void);
void outboxes_stop(void);
void outboxes_forked(void);

#endif
