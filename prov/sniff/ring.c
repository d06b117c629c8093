/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/ring.h"

#include <sys/mman.h>

#include <fiscope/hook.h>

/* Room goes back in large steps, so that the two threads seldom meet on the tail's cache line. */
#define RELEASES_PER_LAP 16

static struct ring *rings;
static uint64_t ring_size, mapped_size, homeless;

void rings_configure(uint64_t size, size_t snap_len)
{
	for (ring_size = CACHE_LINE; ring_size < max_u64(size, 2 * frame_size(snap_len));)
		ring_size *= 2;
	mapped_size = sizeof(struct ring) + ring_size + frame_size(snap_len);
}

struct ring *ring_create(void)
{
	struct ring *ring = MAP_FAILED;

	/* After one failure, trying again would cost a system call for each frame. */
	if (!LOAD(homeless))
		ring = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	if (ring == MAP_FAILED) {
		fiscope_warn("sniff-no-memory",
			     "sniff has no memory for a thread's frames, and drops them; "
			     "lower FI_SNIFF_BUFFER");
		return NULL;
	}
	ring->size = ring_size;
	ring->next = LOAD(rings);
	while (!__atomic_compare_exchange_n(&rings, &ring->next, ring, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
	return ring;
}

void rings_drop(void)
{
	ATOMIC_ADD(homeless, 1);
}

struct ring_totals rings_totals(void)
{
	struct ring_totals totals = { .dropped = LOAD(homeless) };

	for (const struct ring *ring = LOAD_ACQUIRE(rings); ring; ring = ring->next) {
		totals.queued += LOAD(ring->queued);
		totals.dropped += LOAD(ring->dropped);
	}
	return totals;
}

/* The ring with the oldest frame, and the time up to which no other has one. */
static struct ring *oldest_ring(struct ring *first, uint64_t *until)
{
	uint64_t earliest = UINT64_MAX;
	struct ring *oldest = NULL;

	*until = UINT64_MAX;
	for (struct ring *ring = first; ring; ring = ring->next) {
		uint64_t time;

		if (ring->cursor == ring->cursor_end)
			continue;
		time = ring_frame_at(ring, ring->cursor)->time;
		*until = min_u64(*until, max_u64(time, earliest));
		if (time < earliest) {
			earliest = time;
			oldest = ring;
		}
	}
	return oldest;
}

static void drain_until(struct ring *ring, uint64_t until, void (*take)(const struct frame *frame))
{
	uint64_t cursor = ring->cursor, end = ring->cursor_end, released = LOAD(ring->tail);

	while (cursor != end && ring_frame_at(ring, cursor)->time <= until) {
		const struct frame *frame = ring_frame_at(ring, cursor);

		take(frame);
		cursor += frame_size(frame->captured);
		if (cursor == end || cursor - released >= ring_size / RELEASES_PER_LAP)
			STORE_RELEASE(ring->tail, released = cursor);
	}
	ring->cursor = cursor;
}

double rings_drain(void (*take)(const struct frame *frame))
{
	struct ring *first = LOAD_ACQUIRE(rings), *ring;
	uint64_t fullest = 0, until;

	for (ring = first; ring; ring = ring->next) {
		ring->cursor_end = LOAD_ACQUIRE(ring->head);
		fullest = max_u64(fullest, ring->cursor_end - ring->cursor);
	}
	while ((ring = oldest_ring(first, &until)))
		drain_until(ring, until, take);
	return (double)fullest / (double)ring_size;
}

void rings_forked(void)
{
	while (rings) {
		struct ring *ring = rings;

		rings = ring->next;
		munmap(ring, mapped_size);
	}
	homeless = 0;
}
