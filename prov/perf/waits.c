/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the waits that leave no transfer pending: probes, counters and fi_connect(). */

#include <netinet/in.h>

#include "prov/perf/symptom_parts.h"

/* These limits keep a program with ever more peers or counters from filling its record. */
#define MAX_PROBED_PEERS 16384
#define MAX_COUNTERS 1024
#define SOCKADDR_IB_LEN 48

static struct record_probe *probes_like(void *totals)
{
	static uint64_t count;
	struct record_probe fresh = { .category = counts_of(totals)->category }, *probe;
	uint64_t key = block_key(BLOCK_PROBE, 0, category_bits(fresh.category));

	probe = writer_find(key);
	if (probe || ATOMIC_ADD(count, 1) > MAX_PROBED_PEERS)
		return probe;
	return writer_intern(key, NEW_BLOCK(BLOCK_PROBE, fresh));
}

void waits_probed(struct fiscope_op *op)
{
	struct record_probe *probe = probes_like(op->totals);

	if (!probe)
		return;
	STORE(probe->tag, op->tag);
	STORE(probe->ignore, op->ignore);
	STORE(probe->last, fiscope_op_end(op));
	/* This probe's completion discards the message, so it must not count as found. */
	if (op->flags & FI_DISCARD && op->flags & FI_CLAIM && !op->failed)
		ATOMIC_ADD(probe->found, -1ULL);
}

void waits_probe_found(void *totals)
{
	struct record_probe *probe = probes_like(totals);

	if (probe)
		ATOMIC_ADD(probe->found, 1);
}

static struct record_cntr *block_of(const struct fiscope_obj *counter)
{
	return writer_find(block_key(BLOCK_CNTR, 0, counter->id));
}

static void bind_counter(const struct fiscope_op *op)
{
	static const struct record_cntr empty;
	static uint64_t count;
	const struct fiscope_obj *counter = fiscope_obj_of(op->target);
	struct record_cntr *block;

	if (!counter || counter->fclass != FISCOPE_CLASS_CNTR)
		return;
	block = block_of(counter);
	if (!block && ATOMIC_ADD(count, 1) <= MAX_COUNTERS)
		block = writer_intern(block_key(BLOCK_CNTR, 0, counter->id),
				      NEW_BLOCK(BLOCK_CNTR, empty));
	if (!block)
		return;
	__atomic_fetch_or(&block->flags, op->flags, __ATOMIC_RELAXED);
	ATOMIC_ADD(block->bindings, 1);
	counter_times_enable();
}

static void saw_counter(struct record_cntr *block, struct fiscope_op *op)
{
	uint64_t value = LOAD(block->value);

	if (op->code == FISCOPE_OP_CNTR_READERR) {
		STORE(block->errors, (uint64_t)op->ret);
		return;
	}
	if (op->code == FISCOPE_OP_CNTR_READ) {
		if ((uint64_t)op->ret < value)
			STORE(block->was_reset, 1);
		if (!op->empty && (uint64_t)op->ret != value)
			counter_times_moved(block, op, max_u64(value, op->data), (uint64_t)op->ret);
		value = (uint64_t)op->ret;
	} else {
		if (!op->ret)
			counter_times_moved(block, op, value, op->data);
		value = op->ret ? value : max_u64(value, op->data);
		STORE(block->threshold, 0);
	}
	STORE(block->value, value);
	STORE(block->seen, fiscope_op_end(op));
}

/* fi_connect() takes no length, so an address is kept only if its format implies one. */
void waits_copy_address(struct record_address *to, const struct fiscope_op *connect)
{
	const struct sockaddr *socket = connect->address;

	*to = (struct record_address){ .format = connect->obj->addr_format };
	if (!socket)
		return;
	if (to->format == FI_ADDR_STR)
		to->len = (uint32_t)strnlen(connect->address, sizeof(to->bytes) - 1) + 1;
	else if (to->format == FI_SOCKADDR_IB)
		to->len = SOCKADDR_IB_LEN;
	else if (to->format >= FI_SOCKADDR && to->format <= FI_SOCKADDR_IN6)
		to->len = socket->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
							  sizeof(struct sockaddr_in);
	memcpy(to->bytes, connect->address, to->len);
}

static void begin_connecting(const struct fiscope_op *op)
{
	static const struct record_connects empty;
	struct record_connects *block =
		writer_intern(block_key(BLOCK_CONNECTS, 0, 0), NEW_BLOCK(BLOCK_CONNECTS, empty));

	for (size_t i = 0; block && i < ARRAY_SIZE(block->connects); i++) {
		struct record_connect *connect = &block->connects[i];
		uint64_t vacant = 0;

		if (!__atomic_compare_exchange_n(&connect->endpoint, &vacant,
						 (uintptr_t)op->obj->fid, false, __ATOMIC_ACQUIRE,
						 __ATOMIC_RELAXED))
			continue;
		waits_copy_address(&connect->address, op);
		STORE_RELEASE(connect->since, fiscope_now());
		return;
	}
}

bool waits_end_connecting(const struct fid *endpoint, struct record_address *address)
{
	struct record_connects *block = writer_find(block_key(BLOCK_CONNECTS, 0, 0));

	for (size_t i = 0; block && endpoint && i < ARRAY_SIZE(block->connects); i++) {
		struct record_connect *connect = &block->connects[i];

		if (LOAD(connect->endpoint) != (uintptr_t)endpoint ||
		    !__atomic_exchange_n(&connect->since, 0, __ATOMIC_ACQUIRE))
			continue;
		if (address)
			*address = connect->address;
		STORE_RELEASE(connect->endpoint, 0);
		return true;
	}
	return false;
}

void waits_call_begins(const struct fiscope_op *op)
{
	struct record_cntr *block;

	if (op->code == FISCOPE_OP_CONNECT && !op->obj->inner) {
		begin_connecting(op);
	} else if (op->code == FISCOPE_OP_CNTR_WAIT && (block = block_of(op->obj))) {
		STORE(block->threshold, op->data);
		STORE(block->seen, op->start);
	}
}

void waits_call_left(enum fiscope_op_code blocking, uint64_t obj_id)
{
	struct record_cntr *block = writer_find(block_key(BLOCK_CNTR, 0, obj_id));

	if (blocking == FISCOPE_OP_CNTR_WAIT && block)
		STORE(block->threshold, 0);
}

void waits_call_ends(struct fiscope_op *op)
{
	struct record_cntr *block;

	if (op->obj->inner)
		return;
	if (op->code == FISCOPE_OP_BIND && !op->ret)
		bind_counter(op);
	else if (op->code == FISCOPE_OP_CONNECT && op->ret)
		waits_end_connecting(op->obj->fid, NULL);
	else if (op->obj->fclass == FISCOPE_CLASS_CNTR &&
		 fiscope_op_traits(op->code) & FISCOPE_POLL && (block = block_of(op->obj)))
		saw_counter(block, op);
}
