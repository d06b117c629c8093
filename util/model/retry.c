/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/retry.h"

#include <string.h>

#include "src/record/samples.h"

static bool is_unfinished_try(const struct table_entry *entry, struct category category)
{
	return entry->code == category.code && entry->peer_id == category.peer &&
	       size_class_of(entry->len) == category.size_class &&
	       entry->state == (entry->silent ? TRANSFER_DONE : TRANSFER_PENDING);
}

/* The latest run of refusals, of all or of those that the entry could continue. */
static const struct record_stall *latest_stall(const struct record_header *header,
					       const struct table_entry *entry)
{
	const struct record_stall *latest = NULL;

	RECORD_EACH (record_stall, stall, header, BLOCK_STALL)
		if (is_own_transfer(stall->category) && (!latest || stall->last > latest->last) &&
		    (!entry || is_unfinished_try(entry, stall->category)))
			latest = stall;
	return latest;
}

static bool is_recent(const struct record_header *header, const struct record_stall *stall)
{
	return elapsed(stall->last, header->heartbeat) <= FISCOPE_TICK_NS * 2ULL;
}

/* A thread can lose its CPU in a call for many ticks. */
static bool is_in_call(const struct record_header *header, unsigned int code)
{
	RECORD_EACH (record_thread, thread, header, BLOCK_THREAD)
		if (thread->in_call_since && thread->in_call_code == code)
			return true;
	return false;
}

static bool counts_since(const struct record_header *header, const struct record_stall *stall,
			 uint64_t tries)
{
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (!memcmp(&counts->category, &stall->category, sizeof(stall->category)) &&
		    counts->tally.count == stall->accepted + tries)
			return true;
	return false;
}

static struct retry tracked_retry(const struct record_header *header,
				  const struct table_entry *newest)
{
	const struct record_stall *stall = newest ? latest_stall(header, newest) : NULL;
	bool is_counted;

	if (!stall || !(is_recent(header, stall) || is_in_call(header, newest->code)))
		return (struct retry){ 0 };
	is_counted = counts_since(header, stall, 1);
	if (!is_counted && !(newest->posted > stall->first && counts_since(header, stall, 0)))
		return (struct retry){ 0 };
	return (struct retry){ is_counted, true, stall->category, newest->len, newest->tag };
}

struct retry retry_under_way(const struct record *record, const struct table_entry *newest)
{
	const struct record_header *header = record->header;
	const struct record_stall *stall;
	struct retry retry;

	if (record->state == PROCESS_EXITED || header->version != 2 ||
	    header->flags & RECORD_FROM_FORMAT1)
		return (struct retry){ 0 };
	retry = tracked_retry(header, newest);
	if (retry.is_tracked || record->state == PROCESS_KILLED)
		return retry;
	stall = latest_stall(header, NULL);
	if (stall && is_recent(header, stall) && counts_since(header, stall, 1))
		retry = (struct retry){ .is_counted = true, .category = stall->category };
	return retry;
}
