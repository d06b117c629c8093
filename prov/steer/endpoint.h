/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ENDPOINT_H
#define PROV_STEER_ENDPOINT_H

/* Keeps what rules need to know of an endpoint, beyond what struct fiscope_obj provides. */

#include "prov/steer/objects.h"

enum counted { COUNTS_SENDS, COUNTS_RECEIVES, COUNTS_READS, COUNTS_WRITES, COUNTED_KINDS };

struct endpoint {
	uint32_t number; /* Endpoints are numbered from 0 as they open. */
	bool carries_data;
	int mr_mode;
	size_t inject_size;
	struct fiscope_obj *counters[COUNTED_KINDS];
	/* This many sends have completed for the application, but not yet in the provider. */
	uint32_t early_sends;
	struct outbox *outbox; /* This is NULL until steer first defers a transmit; see outbox.h. */
};

static inline struct endpoint *endpoint_of(const struct fiscope_obj *obj)
{
	return STATE_IN(obj->slots);
}

int endpoint_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void endpoint_closed(struct fiscope_obj *obj);
void endpoint_bound(const struct fiscope_op *bind);

/* These return the CQ and the counter that a transfer completes on, or NULL. */
struct fiscope_obj *transfer_cq(const struct fiscope_op *op);
struct fiscope_obj *transfer_counter(const struct fiscope_op *op);
/* Returns the flags that the transfer's completion would have. */
uint64_t transfer_completion_flags(const struct fiscope_op *op);
/* Returns whether the application may reuse the buffers as soon as the call returns. */
bool transfer_injects(const struct fiscope_op *op);
/* Returns false if the buffers may be device memory, which steer must not read. */
bool transfer_is_in_host_memory(const struct fiscope_op *op);
/* Returns whether the provider would complete this send before the peer has a receive for it. */
bool transfer_is_eager(const struct fiscope_op *op);

#endif
