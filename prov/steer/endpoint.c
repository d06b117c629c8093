/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What rules need to know of endpoints and address vectors beyond what the core tells. */

#include <stdlib.h>

#include "prov/steer/held.h"

struct addresses {
	pthread_mutex_t lock; /* for writers */
	struct map inserted;
	fi_addr_t next_index;
	bool known; /* an asynchronous vector reports its addresses later, by events */
};

static const uint64_t counted_flags[COUNTED_KINDS] = { FI_SEND, FI_RECV, FI_READ, FI_WRITE };

struct endpoint *endpoint_of(const struct fiscope_obj *obj)
{
	return STATE_IN(obj->slots);
}

/* An alias shares its endpoint's state, and a context starts with a copy of it. */
int endpoint_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	static uint32_t opened;
	struct endpoint *endpoint;

	if (obj->fclass == FISCOPE_CLASS_ALIAS) {
		STATE_IN(obj->slots) = endpoint_of(obj->parent);
		return 0;
	}
	endpoint = STATE_IN(obj->slots) = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return -FI_ENOMEM;
	if (obj->fclass == FISCOPE_CLASS_EP || obj->fclass == FISCOPE_CLASS_SEP) {
		endpoint->number = ATOMIC_ADD(opened, 1) - 1;
		endpoint->carries_data =
			op->info && op->info->domain_attr && op->info->domain_attr->cq_data_size;
	} else if (obj->fclass == FISCOPE_CLASS_SRX_CTX) {
		endpoint->number = UINT32_MAX;
	} else {
		*endpoint = *endpoint_of(obj->parent);
	}
	return 0;
}

void endpoint_closed(struct fiscope_obj *obj)
{
	if (obj->fclass == FISCOPE_CLASS_ALIAS)
		return;
	held_release(endpoint_of(obj));
	free(endpoint_of(obj));
}

void endpoint_bound(const struct fiscope_op *bind)
{
	const struct fiscope_obj *target = fiscope_obj_of(bind->target);

	if (!target || target->fclass != FISCOPE_CLASS_CNTR)
		return;
	for (size_t kind = 0; kind < COUNTED_KINDS; kind++)
		if (bind->flags & counted_flags[kind])
			endpoint_of(bind->obj)->counters[kind] =
				CONTAINER_OF(backlog_of(target), struct counter, backlog);
}

struct counter *endpoint_counter(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	enum counted kind = traits & FISCOPE_SEND		    ? COUNTS_SENDS :
			    traits & FISCOPE_RECV		    ? COUNTS_RECEIVES :
			    traits & (FISCOPE_READ | FISCOPE_FETCH) ? COUNTS_READS :
								      COUNTS_WRITES;

	return endpoint_of(op->obj)->counters[kind];
}

int av_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	struct addresses *addresses = STATE_IN(obj->slots) = calloc(1, sizeof(*addresses));

	if (!addresses)
		return -FI_ENOMEM;
	pthread_mutex_init(&addresses->lock, NULL);
	addresses->known = !op->av_attr || !(op->av_attr->flags & FI_EVENT);
	return 0;
}

void av_closed(struct fiscope_obj *obj)
{
	struct addresses *addresses = STATE_IN(obj->slots);

	pthread_mutex_destroy(&addresses->lock);
	map_free(&addresses->inserted);
	free(addresses);
}

static size_t addresses_named(const struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_AV_INSERTSVC)
		return 1;
	return op->code == FISCOPE_OP_AV_INSERTSYM ? op->count * op->service_count : op->count;
}

/* A table that is not asked for its indexes gives them out in order. */
void av_changed(const struct fiscope_op *op)
{
	struct addresses *addresses = STATE_IN(op->obj->slots);
	bool removes = op->code == FISCOPE_OP_AV_REMOVE;
	size_t count = op->addrs ? addresses_named(op) : (size_t)op->ret;

	if (!addresses->known || op->ret < !removes)
		return;
	pthread_mutex_lock(&addresses->lock);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t addr = op->addrs ? op->addrs[i] : addresses->next_index;

		if (addr == FI_ADDR_NOTAVAIL)
			continue;
		map_put(&addresses->inserted, addr, removes ? NULL : addresses);
		addresses->next_index += !removes && addr == addresses->next_index;
	}
	pthread_mutex_unlock(&addresses->lock);
}

bool endpoint_reaches(const struct fiscope_obj *ep, fi_addr_t addr)
{
	return ep->av && ep->ep_type != FI_EP_MSG &&
	       map_get(&((struct addresses *)STATE_IN(ep->av->slots))->inserted, addr);
}
