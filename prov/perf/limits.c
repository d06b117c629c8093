/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the sizes that fi_info gave for each domain's endpoints, and the number of queues. */

#include "prov/perf/setup_parts.h"
#include "src/text/text.h"

static uint64_t key_of(const struct fiscope_obj *obj)
{
	return block_key(BLOCK_LIMITS, hash_bytes(obj->provider, strlen(obj->provider)),
			 hash_bytes(obj->domain, strlen(obj->domain)));
}

static void describe(const struct fiscope_obj *endpoint, const struct fi_info *info)
{
	struct record_limits limits = { 0 };

	TEXT_COPY(limits.provider, endpoint->provider);
	TEXT_COPY(limits.domain, endpoint->domain);
	if (info->tx_attr) {
		limits.queue_size[QUEUE_TRANSMIT] = info->tx_attr->size;
		limits.inject_size = info->tx_attr->inject_size;
	}
	if (info->rx_attr)
		limits.queue_size[QUEUE_RECEIVE] = info->rx_attr->size;
	if (info->ep_attr)
		limits.max_message_size = info->ep_attr->max_msg_size;
	writer_intern(key_of(endpoint), NEW_BLOCK(BLOCK_LIMITS, limits));
}

static void count_queues(const struct fiscope_obj *obj, int change)
{
	static const enum fiscope_class contexts[QUEUE_COUNT] = { FISCOPE_CLASS_TX_CTX,
								  FISCOPE_CLASS_RX_CTX };

	for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
		struct record_limits *limits;

		if ((obj->fclass == FISCOPE_CLASS_EP || obj->fclass == contexts[queue]) &&
		    (limits = writer_find(key_of(obj))))
			atomic_raise(&limits->most_queues[queue],
				     ATOMIC_ADD(limits->queues[queue], (uint64_t)change));
	}
}

void limits_opened(const struct fiscope_obj *obj, const struct fiscope_op *op)
{
	if ((obj->fclass == FISCOPE_CLASS_EP || obj->fclass == FISCOPE_CLASS_SEP) && op &&
	    op->info && !writer_find(key_of(obj)))
		describe(obj, op->info);
	count_queues(obj, 1);
}

void limits_closed(const struct fiscope_obj *obj)
{
	count_queues(obj, -1);
}
