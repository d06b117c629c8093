/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_ENDPOINT_H
#define PROV_STEER_ENDPOINT_H

/* What rules need to know of an endpoint beyond what the core tells. */

#include "prov/steer/objects.h"

enum counted { COUNTS_SENDS, COUNTS_RECEIVES, COUNTS_READS, COUNTS_WRITES, COUNTED_KINDS };

struct endpoint {
	uint32_t number; /* from 0, in order of opening */
	bool carries_data;
	int mr_mode;
	size_t inject_size;
	struct fiscope_obj *counters[COUNTED_KINDS];
	uint32_t early_sends; /* that the application has seen complete, and the provider has not */
	struct outbox *outbox; /* NULL until a transfer has had to wait */
};

static inline struct endpoint *endpoint_of(const struct fiscope_obj *obj)
{
	return STATE_IN(obj->slots);
}

int endpoint_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void endpoint_closed(struct fiscope_obj *obj);
void endpoint_bound(const struct fiscope_op *bind);

/* The CQ and the counter that a transfer completes on; either may be NULL. */
struct fiscope_obj *transfer_cq(const struct fiscope_op *op);
struct fiscope_obj *transfer_counter(const struct fiscope_op *op);
/* The flags of its completion. */
uint64_t transfer_completion_flags(const struct fiscope_op *op);
/* Whether the buffers are the application's again as soon as the call returns. */
bool transfer_injects(const struct fiscope_op *op);
/* False if the buffers may be a device's, which steer must not read. */
bool transfer_is_in_host_memory(const struct fiscope_op *op);
/* Whether the provider would complete this send before the peer has a receive for it. */
bool transfer_is_eager(const struct fiscope_op *op);

#endif
