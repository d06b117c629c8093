/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/endpoint.h"

#include <stdlib.h>

/*
 * libfabric has no attribute for a provider's eager limit. For providers that inject kilobytes it
 * equals the inject size. For the others, rxm and tcp, it is 16 KiB.
 */
#define LARGE_INJECT_SIZE 1024
#define USUAL_EAGER_SIZE 16384

static const uint64_t counted_flags[COUNTED_KINDS] = { FI_SEND, FI_RECV, FI_READ, FI_WRITE };

static void describe(struct endpoint *endpoint, const struct fi_info *info)
{
	static uint32_t opened;

	endpoint->number = ATOMIC_ADD(opened, 1) - 1;
	if (info && info->domain_attr) {
		endpoint->carries_data = info->domain_attr->cq_data_size;
		endpoint->mr_mode = info->domain_attr->mr_mode;
	}
	if (info && info->tx_attr)
		endpoint->inject_size = info->tx_attr->inject_size;
}

/*
 * An alias shares its endpoint's state, and a transmit or receive context starts with a copy of it.
 */
int endpoint_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	struct endpoint *endpoint;

	if (obj->fclass == FISCOPE_CLASS_ALIAS) {
		STATE_IN(obj->slots) = endpoint_of(obj->parent);
		return 0;
	}
	endpoint = STATE_IN(obj->slots) = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return -FI_ENOMEM;
	if (obj->fclass == FISCOPE_CLASS_EP || obj->fclass == FISCOPE_CLASS_SEP) {
		describe(endpoint, op->info);
	} else if (obj->fclass == FISCOPE_CLASS_SRX_CTX) {
		endpoint->number = UINT32_MAX;
	} else {
		*endpoint = *endpoint_of(obj->parent);
		endpoint->early_sends = 0;
		endpoint->outbox = NULL;
	}
	return 0;
}

void endpoint_closed(struct fiscope_obj *obj)
{
	free(endpoint_of(obj));
}

void endpoint_bound(const struct fiscope_op *bind)
{
	struct fiscope_obj *target = fiscope_obj_of(bind->target);

	if (!target || target->fclass != FISCOPE_CLASS_CNTR)
		return;
	for (size_t kind = 0; kind < COUNTED_KINDS; kind++)
		if (bind->flags & counted_flags[kind])
			endpoint_of(bind->obj)->counters[kind] = target;
}

struct fiscope_obj *transfer_cq(const struct fiscope_op *op)
{
	return fiscope_op_traits(op->code) & FISCOPE_RECV ? op->obj->rx.cq : op->obj->tx.cq;
}

static enum counted kind_of(unsigned int traits)
{
	if (traits & (FISCOPE_SEND | FISCOPE_RECV))
		return traits & FISCOPE_SEND ? COUNTS_SENDS : COUNTS_RECEIVES;
	return traits & (FISCOPE_READ | FISCOPE_FETCH) ? COUNTS_READS : COUNTS_WRITES;
}

struct fiscope_obj *transfer_counter(const struct fiscope_op *op)
{
	return endpoint_of(op->obj)->counters[kind_of(fiscope_op_traits(op->code))];
}

uint64_t transfer_completion_flags(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	uint64_t direction = counted_flags[kind_of(traits)];

	if (traits & (FISCOPE_SEND | FISCOPE_RECV))
		return direction | (traits & FISCOPE_TAGGED ? FI_TAGGED : FI_MSG);
	return direction | (traits & FISCOPE_ATOMIC ? FI_ATOMIC : FI_RMA);
}

bool transfer_injects(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	return traits & FISCOPE_INJECT ||
	       (fiscope_op_flags(op) & FI_INJECT && !(traits & FISCOPE_READ));
}

static bool has_descriptor(const struct fiscope_op *op)
{
	if (!op->iov && !op->ioc)
		return op->desc;
	for (size_t i = 0; op->descs && i < op->count; i++)
		if (op->descs[i])
			return true;
	return false;
}

/* Without FI_MR_HMEM, a buffer that has no descriptor may still be device memory. */
bool transfer_is_in_host_memory(const struct fiscope_op *op)
{
	if (!(op->obj->caps & FI_HMEM) || !op->len)
		return true;
	return endpoint_of(op->obj)->mr_mode & FI_MR_HMEM && !has_descriptor(op) &&
	       !op->compare_desc;
}

bool transfer_is_eager(const struct fiscope_op *op)
{
	size_t inject_size = endpoint_of(op->obj)->inject_size;

	return fiscope_op_traits(op->code) & FISCOPE_SEND &&
	       !(fiscope_op_flags(op) & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
					 FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE)) &&
	       op->len <= (inject_size >= LARGE_INJECT_SIZE ? inject_size : USUAL_EAGER_SIZE);
}
