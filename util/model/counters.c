/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/counters.h"

#include "src/record/symptoms.h"

/* Most reads of a counter are not recorded, so a value older than this may be far behind. */
#define FRESH_NS (500 * NS_PER_MS)
#define LOCAL_EVENTS (FI_SEND | FI_RECV | FI_READ | FI_WRITE)

static bool is_watched(const struct record *record, const struct record_cntr *counter)
{
	return counter->threshold || (counter->seen && record->state != PROCESS_EXITED &&
				      elapsed(counter->seen, record->header->heartbeat) < FRESH_NS);
}

bool counters_are_watched(const struct record *record)
{
	RECORD_EACH (record_cntr, counter, record->header, BLOCK_CNTR)
		if (is_watched(record, counter))
			return true;
	return false;
}

/*
 * Returns how many transfers the counters bound for these events have yet to count. Posts are not
 * recorded by endpoint, so this is 0 unless those counters cover every endpoint.
 */
static uint64_t owed_for(const struct record *record, uint64_t events)
{
	const struct record_header *header = record->header;
	uint64_t posted = 0, counted = 0, bindings = 0, awaited = 0;

	RECORD_EACH (record_cntr, counter, header, BLOCK_CNTR) {
		if ((counter->flags & LOCAL_EVENTS) != events)
			continue;
		if (counter->was_reset || counter->flags & COUNTER_REMOTE_EVENTS ||
		    !is_watched(record, counter))
			return 0;
		counted += counter->value + counter->errors;
		bindings += counter->bindings;
		awaited += elapsed(counter->value, counter->threshold);
	}
	if (!bindings || bindings < header->layers[false].opened[FISCOPE_CLASS_EP])
		return 0;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category) &&
		    counter_event_of(counts->category.code) & events)
			posted += counts->totals.count;
	return min_u64(elapsed(counted, posted), awaited ? awaited : UINT64_MAX);
}

/*
 * Marks finished entries that report to no CQ as pending, newest first, until owed are pending, and
 * returns how many are. An injected send is skipped, since it is counted at once.
 */
static uint64_t mark(struct table_entry *entries, size_t count, uint64_t events, uint64_t owed)
{
	uint64_t pending = 0;

	for (size_t i = 0; i < count && pending < owed; i++)
		pending += entries[i].state == TRANSFER_PENDING &&
			   counter_event_of(entries[i].code) & events;
	for (size_t i = count; i-- && pending < owed;) {
		struct table_entry *entry = &entries[i];
		unsigned int traits = fiscope_op_traits(entry->code);

		if (entry->silent && entry->state == TRANSFER_DONE &&
		    counter_event_of(entry->code) & events &&
		    !(traits & FISCOPE_INJECT && traits & FISCOPE_SEND)) {
			entry->state = TRANSFER_PENDING;
			pending++;
		}
	}
	return pending;
}

uint64_t counters_mark_owed(const struct record *record, struct table_entry *entries, size_t count)
{
	uint64_t total = 0;

	if (!counters_are_watched(record))
		return 0;
	/* Visits each set of events that a counter can be bound for. */
	for (uint64_t events = LOCAL_EVENTS; events; events = (events - 1) & LOCAL_EVENTS)
		total += mark(entries, count, events, owed_for(record, events));
	return total;
}
