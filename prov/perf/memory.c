/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records how much memory is registered, and which buffers are registered repeatedly. */

#include "prov/perf/parts.h"

void memory_opened(const struct fiscope_obj *mr)
{
	struct record_layer *layer = layer_of(mr);

	atomic_raise(&layer->registered_peak, ATOMIC_ADD(layer->registered_bytes, mr->len));
}

void memory_closed(const struct fiscope_obj *mr)
{
	ATOMIC_ADD(layer_of(mr)->registered_bytes, -mr->len);
}

static struct record_buffers *buffers_of(const struct fiscope_op *op)
{
	uint64_t key = block_key(BLOCK_BUFFERS, (uintptr_t)op->thread, op->obj->inner);
	struct record_buffers *block = writer_find(key);

	if (!block) {
		struct record_buffers empty = { .inner = op->obj->inner };

		block = writer_intern(key, NEW_BLOCK(BLOCK_BUFFERS, empty));
	}
	return block;
}

/* Each hash bucket runs a Boyer-Moore majority vote, to keep its most often registered buffer. */
void memory_registered(const struct fiscope_op *op)
{
	struct record_buffers *block;
	struct record_buffer *buffer;

	if (!(fiscope_op_traits(op->code) & FISCOPE_REGISTERS) || op->failed ||
	    !(block = buffers_of(op)))
		return;
	buffer = &block->buffers[hash_u64((uintptr_t)op->buf + op->len) %
				 ARRAY_SIZE(block->buffers)];
	if (buffer->address != (uintptr_t)op->buf || buffer->len != op->len) {
		if (buffer->score && --buffer->score)
			return;
		STORE(buffer->count, 0);
		STORE(buffer->weighted_ns, 0);
		STORE(buffer->address, (uintptr_t)op->buf);
		STORE(buffer->len, op->len);
	}
	buffer->score++;
	OWNER_ADD(buffer->count, 1);
	OWNER_ADD(buffer->weighted_ns, op->weight * elapsed(op->start, op->end));
}
