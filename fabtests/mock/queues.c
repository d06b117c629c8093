/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements the mock's transfers, and the entries that they write after a known delay. */

#include <stdlib.h>
#include <string.h>

#include "fabtests/mock/provider.h"
#include "src/system/system.h"

static uint64_t now(void)
{
	return script.clock ? LOAD(*script.clock) : clock_ns(CLOCK_MONOTONIC);
}

static void wait_until(uint64_t time)
{
	if (script.clock)
		STORE(*script.clock, max_u64(now(), time));
	while (now() < time)
		;
}

static void push(struct object *cq, const struct fi_cq_err_entry *entry, uint64_t due)
{
	size_t at = cq->entry_count;

	if (cq->owner) {
		cq->owner->owner_ops->write(cq->owner, entry->op_context, entry->flags, entry->len,
					    entry->buf, entry->data, entry->tag, FI_ADDR_NOTAVAIL);
		return;
	}
	cq->entries = reallocarray(cq->entries, ++cq->entry_count, sizeof(*cq->entries));
	if (!cq->entries)
		abort();
	for (; at && cq->entries[at - 1].due > due; at--)
		cq->entries[at] = cq->entries[at - 1];
	cq->entries[at] = (struct entry){ *entry, due };
}

void cq_push(struct fid_cq *cq, const struct fi_cq_err_entry *entry)
{
	push(object_of(cq), entry, now());
}

static uint64_t completion_flags(unsigned int traits)
{
	uint64_t kind = traits & FISCOPE_TAGGED ? FI_TAGGED : FI_MSG;

	if (traits & FISCOPE_COLLECTIVE)
		return FI_COLLECTIVE;
	if (traits & FISCOPE_ATOMIC)
		return FI_ATOMIC | (traits & FISCOPE_FETCH ? FI_READ : FI_WRITE);
	if (traits & (FISCOPE_READ | FISCOPE_WRITE))
		return FI_RMA | (traits & FISCOPE_READ ? FI_READ : FI_WRITE);
	return kind | (traits & FISCOPE_RECV ? FI_RECV : FI_SEND);
}

ssize_t transfer(struct object *ep, const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	const struct side *side = &ep->sides[!!(traits & FISCOPE_RECV)];
	uint64_t flags = traits & FISCOPE_FLAGS ? op->flags : side->op_flags;
	struct fi_cq_err_entry entry = { .op_context = op->context,
					 .flags = completion_flags(traits),
					 .len = traits & FISCOPE_RECV ? op->len : 0,
					 .tag = op->tag };

	wait_until(now() + script.call_ns);
	if (script.holds)
		return 0;
	if (side->counter)
		fi_cntr_add(&side->counter->cntr, 1);
	if (side->cq && !(traits & FISCOPE_INJECT) && (!side->selective || flags & FI_COMPLETION))
		push(side->cq, &entry, now() + script.completion_ns);
	return 0;
}

static void drop_first(struct object *cq)
{
	memmove(cq->entries, cq->entries + 1, --cq->entry_count * sizeof(*cq->entries));
}

/* On the script's clock, a poll that finds nothing lasts until the next entry is due. */
ssize_t cq_take(struct object *cq, void *entries, size_t count, fi_addr_t *sources)
{
	size_t taken = 0;

	while (taken < count && cq->entry_count && cq->entries->due <= now()) {
		if (cq->entries->fields.err)
			return taken ? (ssize_t)taken : -FI_EAVAIL;
		memcpy((char *)entries + taken * cq->entry_size, &cq->entries->fields,
		       cq->entry_size);
		if (sources)
			sources[taken] = FI_ADDR_NOTAVAIL;
		drop_first(cq);
		taken++;
	}
	if (taken)
		return (ssize_t)taken;
	if (script.clock && cq->entry_count)
		wait_until(cq->entries->due);
	return -FI_EAGAIN;
}

ssize_t cq_take_error(struct object *cq, struct fi_cq_err_entry *error)
{
	if (!cq->entry_count || !cq->entries->fields.err)
		return -FI_EAGAIN;
	*error = cq->entries->fields;
	drop_first(cq);
	return 1;
}
