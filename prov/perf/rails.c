/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records each domain's endpoints and incoming writes, and the registrations by kind of memory. A
 * rail is a domain in which the application has opened an endpoint.
 */

#include "prov/perf/parts.h"
#include "src/system/hmem.h"
#include "src/text/text.h"

static struct record_rail *rail_of(const struct fiscope_obj *obj)
{
	uint64_t key = block_key(BLOCK_RAIL, hash_bytes(obj->provider, strlen(obj->provider)),
				 hash_bytes(obj->domain, strlen(obj->domain)));
	struct record_rail *rail = writer_find(key);

	if (unlikely(!rail)) {
		struct record_rail block = { 0 };

		TEXT_COPY(block.provider, obj->provider);
		TEXT_COPY(block.domain, obj->domain);
		rail = writer_intern(key, NEW_BLOCK(BLOCK_RAIL, block));
	}
	return rail;
}

/* A rail's lifetime is measured in bytes sent, so that a wait for a late peer does not count. */
static uint64_t bytes_sent(void)
{
	uint64_t bytes = 0;

	WRITER_EACH (record_counts, counts, BLOCK_COUNTS)
		if (is_own_transmit(counts->category))
			bytes += LOAD(counts->totals.bytes);
	return bytes;
}

static bool is_endpoint(const struct fiscope_obj *obj)
{
	return obj->fclass == FISCOPE_CLASS_EP || obj->fclass == FISCOPE_CLASS_SEP;
}

/* Every interface stores its device number in an int, so device.cuda reads them all. */
static void count_registration(const struct fiscope_obj *mr, const struct fiscope_op *op)
{
	struct record_memory block = { .iface = registration_iface(op) }, *memory;
	uint64_t key;

	if (block.iface != FI_HMEM_SYSTEM)
		block.device = op->mr_attr->device.cuda;
	key = block_key(BLOCK_MEMORY, block.iface, hash_u64((uint32_t)block.device));
	memory = writer_find(key);
	if (!memory && !(memory = writer_intern(key, NEW_BLOCK(BLOCK_MEMORY, block))))
		return;
	ATOMIC_ADD(memory->registrations, 1);
	ATOMIC_ADD(memory->bytes, mr->len);
}

void rails_opened(const struct fiscope_obj *obj, const struct fiscope_op *op)
{
	struct record_rail *rail;

	if (obj->inner)
		return;
	if (obj->fclass == FISCOPE_CLASS_MR)
		count_registration(obj, op);
	else if (is_endpoint(obj) && (rail = rail_of(obj)) && ATOMIC_ADD(rail->endpoints, 1) == 1)
		ATOMIC_ADD(rail->sent_at_opening, bytes_sent());
}

void rails_closed(const struct fiscope_obj *obj)
{
	struct record_rail *rail = !obj->inner && is_endpoint(obj) ? rail_of(obj) : NULL;

	if (rail && !ATOMIC_ADD(rail->endpoints, -1ULL))
		ATOMIC_ADD(rail->sent_at_closing, bytes_sent());
}

/* account is the CQ's per-hook data, which caches its rail. */
void rails_count_remote(struct fiscope_slots *account, const struct fiscope_obj *cq, bool writes)
{
	struct record_rail *rail = account ? account->data[perf_slot] : NULL;

	ATOMIC_ADD(layer_of(cq)->remote, 1);
	if (cq->inner || !writes || (!rail && !(rail = rail_of(cq))))
		return;
	ATOMIC_ADD(rail->remote_writes, 1);
	if (account)
		account->data[perf_slot] = rail;
}
