/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_CQ_H
#define PROV_STEER_CQ_H

/*
 * Applies rules to completion queues. It takes the entries that rules delay or merge out of the
 * provider's results, and gives them to the application when they are due.
 */

#include "prov/steer/backlog.h"

#define ERROR_DETAILS_MAX 256

struct cq {
	struct backlog backlog;
	size_t entry_size; /* This is 0 if steer cannot intercept this CQ's entries. */
	uint32_t api_version;
	uint32_t reads_without_provider;
	bool yields; /* The CQ has FI_WAIT_YIELD, which has no timeout in libfabric 1.17. */
	bool signalled; /* The application has called fi_cq_signal(). */
	char details[ERROR_DETAILS_MAX]; /* This is the latest error's err_data. */
};

static inline struct cq *cq_of(const struct fiscope_obj *obj)
{
	return CONTAINER_OF(STATE_IN(obj->slots), struct cq, backlog);
}

int cq_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void cq_closed(struct fiscope_obj *obj);
/* Returns whether steer can add entries to this CQ, which may be NULL. */
bool cq_is_reachable(const struct fiscope_obj *obj);
bool cq_awaits_provider(const struct cq *cq);

/* These make the application's call without blocking, and return its result. */
ssize_t cq_read(struct cq *cq, const struct fiscope_op *op);
ssize_t cq_read_error(struct cq *cq, const struct fiscope_op *op);
/* Converts the provider's result of a read into the application's. */
ssize_t cq_filter(struct cq *cq, const struct fiscope_op *read, ssize_t ret);
enum fiscope_verdict cq_cancel(struct fiscope_op *op);

/*
 * Drains the provider's CQ, which may be NULL, and saves the application's entries for its later
 * reads. Returns true if no completion that steer awaits can be left in the provider's CQ.
 */
bool cq_collect(struct fiscope_obj *obj);
/* Completes, with an error, a transfer that steer accepted and the provider then rejected. */
void cq_fail(const struct fiscope_op *op, int error, bool is_copy);

#endif
