/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/payload.h"

#include <string.h>

#include "src/base/base.h"
#include "src/system/hmem.h"

/* This is FI_MR_DMABUF, which headers have from libfabric 1.20. */
#define MR_DMABUF (1ULL << 40)

static bool has_device_memory;

void payload_note_registration(const struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_MR_REGATTR &&
	    (op->flags & MR_DMABUF || registration_iface(op) != FI_HMEM_SYSTEM))
		STORE(has_device_memory, true);
}

/* With FI_HMEM, providers may take device memory that was never registered. */
static bool may_read(const struct fiscope_obj *ep)
{
	bool doubtful = LOAD(has_device_memory);

	for (; ep; ep = ep->parent)
		doubtful |= !!(ep->caps & FI_HMEM);
	return !doubtful;
}

static bool withhold(void)
{
	static bool warned;

	if (!LOAD(warned)) {
		STORE(warned, true);
		fiscope_warn("sniff-device-memory",
			     "sniff leaves out payload that may lie in device memory (FI_HMEM)");
	}
	return false;
}

/* Collectives are left out, since whether their buffer is read at all depends on the root. */
bool payload_is_sent(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	if (traits & FISCOPE_ATOMIC)
		return op->reduction != FI_ATOMIC_READ;
	return traits & (FISCOPE_SEND | FISCOPE_WRITE);
}

static size_t element_size(const struct fiscope_op *op)
{
	size_t elements = 0;

	for (size_t i = 0; i < op->count; i++)
		elements += op->ioc[i].count;
	return elements ? op->len / elements : 0;
}

bool payload_gather(void *to, size_t len, const struct fiscope_op *op)
{
	size_t pieces = op->iov || op->ioc ? op->count : 1, unit = op->ioc ? element_size(op) : 0;

	if (!may_read(op->obj))
		return withhold();
	for (size_t i = 0; i < pieces && len; i++) {
		struct iovec piece = { (void *)op->buf, op->len };
		size_t taken;

		if (op->iov)
			piece = op->iov[i];
		else if (op->ioc)
			piece = (struct iovec){ op->ioc[i].addr, op->ioc[i].count * unit };
		taken = min_u64(len, piece.iov_len);
		if (!taken)
			continue;
		if (!piece.iov_base)
			return false;
		to = mempcpy(to, piece.iov_base, taken);
		len -= taken;
	}
	return !len;
}

/*
 * Only an exact match is read, since the buffer of a wrongly matched receive may have been freed.
 */
const void *payload_received(const struct fiscope_completion *completion, size_t len)
{
	bool shares_buffer = completion->flight_flags & FISCOPE_FLIGHT_MULTI_RECV;
	const void *start = shares_buffer ? completion->entry.buf : completion->buf;
	uintptr_t offset = (uintptr_t)start - (uintptr_t)completion->buf;

	if (completion->match != FISCOPE_MATCH_EXACT || completion->error || !completion->buf ||
	    offset > completion->len || len > completion->len - offset)
		return NULL;
	return may_read(completion->ep) || withhold() ? start : NULL;
}
