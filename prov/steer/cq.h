/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_CQ_H
#define PROV_STEER_CQ_H

/* Completion queues: entries of ours are taken out of the provider's, and put in when due. */

#include "prov/steer/backlog.h"

#define ERROR_DETAILS_MAX 256

struct cq {
	struct backlog backlog;
	size_t entry_size; /* 0 if steer cannot come between this CQ and the application */
	uint32_t api_version;
	uint32_t reads_without_provider;
	bool yields; /* its provider's wait spins, and in libfabric 1.17 has no timeout */
	bool signalled; /* by the application */
	char details[ERROR_DETAILS_MAX]; /* of the error that was read last */
};

static inline struct cq *cq_of(const struct fiscope_obj *obj)
{
	return CONTAINER_OF(STATE_IN(obj->slots), struct cq, backlog);
}

int cq_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void cq_closed(struct fiscope_obj *obj);
/* Whether steer can add to what the application reads from it. It may be NULL. */
bool cq_is_reachable(const struct fiscope_obj *obj);
bool cq_awaits_provider(const struct cq *cq);

/* These do the application's call without blocking, and return what it should. */
ssize_t cq_read(struct cq *cq, const struct fiscope_op *op);
ssize_t cq_read_error(struct cq *cq, const struct fiscope_op *op);
/* Turns the provider's answer to a read into the application's. */
ssize_t cq_filter(struct cq *cq, const struct fiscope_op *read, ssize_t ret);
enum fiscope_verdict cq_cancel(struct fiscope_op *op);

/*
 * Reads the provider's queue, which may be NULL, and keeps the application's entries for it.
 * Returns whether no entry of ours can be left there.
 */
bool cq_collect(struct fiscope_obj *obj);
/* Completes, with an error, a transfer that steer accepted and the provider then refused. */
void cq_fail(const struct fiscope_op *op, int error, bool is_copy);

#endif
