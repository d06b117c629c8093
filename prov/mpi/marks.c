/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * src/record/progress.h defines a mark and its levels. A site is an MPI function with one call
 * path, and src/record/computing.h defines an interval.
 */
#include "prov/mpi/marks.h"

#include <stdlib.h>
#include <string.h>

#include "prov/perf/writer.h"
#include "src/record/samples.h"

#define PERIOD_NS (100 * NS_PER_MS)
/* A mark reads every site, so marks are PERIOD_NS further apart for each this many sites. */
#define SITES_PER_PERIOD 512

/*
 * A site's id is bounded, since it is read from the record, which any writer of the file can
 * change.
 */
#define MAX_SITE_ID (1 << 16)

struct site_cost {
	/* calls and ns are the site's totals at the latest mark at which it had new calls. */
	uint64_t calls;
	uint64_t ns;
	uint64_t least_ns;
};

static struct site_cost *cost_of(struct marks *marks, size_t id)
{
	struct site_cost *costs;

	if (id < marks->cost_count)
		return &marks->costs[id];
	if (id >= MAX_SITE_ID || !(costs = layer_allocate(2 * (id + 1) * sizeof(*costs))))
		return NULL;
	if (marks->costs)
		memcpy(costs, marks->costs, marks->cost_count * sizeof(*costs));
	free(marks->costs);
	marks->costs = costs;
	marks->cost_count = 2 * (id + 1);
	return &costs[id];
}

static void add_nominal_time(struct marks *marks, const struct record_mpi_site *site,
			     uint64_t calls)
{
	struct site_cost *cost = cost_of(marks, site->id);
	uint64_t ns = site->interval_outside_ns + site->interval_inside_ns, mean;

	if (!cost || calls <= cost->calls)
		return;
	mean = elapsed(cost->ns, ns) / (calls - cost->calls);
	cost->least_ns = cost->calls ? min_u64(cost->least_ns, mean) : mean;
	marks->nominal_ns += (calls - cost->calls) * cost->least_ns;
	cost->calls = calls;
	cost->ns = ns;
}

/* Returns how many sites the process has. */
static size_t add_sites(struct marks *marks, struct record_mark *mark, uint32_t thread,
			uint32_t present_site)
{
	size_t count = 0;

	WRITER_EACH (record_mpi_site, site, BLOCK_MPI_SITE) {
		uint64_t calls, hash;

		count++;
		if (site->thread != thread)
			continue;
		calls = site->count - site->empty;
		hash = hash_u64(hash_u64(site->id));
		/* The intervals' totals do not yet include the present call. */
		add_nominal_time(marks, site, elapsed(site->id == present_site, calls));
		mark->calls += calls;
		mark->bytes += site->sent_bytes + site->received_bytes;
		for (unsigned int term = 0; term < SITE_MIX_TERMS; term++)
			mark->site_mix[term] += (int64_t)calls * site_mix_weight(hash, term);
	}
	mark->nominal_ns = marks->nominal_ns;
	return count;
}

static void add_cpu_use(struct record_mark *mark, int32_t tid)
{
	WRITER_EACH (record_thread, ticked, BLOCK_THREAD) {
		if (LOAD(ticked->tid) != tid)
			continue;
		mark->cpu_span_ns = LOAD(ticked->cpu_span_ns);
		mark->cpu_ns = LOAD(ticked->cpu_ns);
		mark->cpu_wait_ns = LOAD(ticked->cpu_wait_ns);
	}
}

static void store(struct mark_level *level, struct record_mark mark, uint64_t time)
{
	struct record_mark *oldest = &level->block->marks[level->next];

	level->next = level->next + 1 < MARKS_PER_LEVEL ? level->next + 1 : FIRST_MARKS_KEPT;
	STORE(oldest->time, 0);
	RELEASE_FENCE();
	*oldest = mark;
	STORE_RELEASE(oldest->time, time);
}

void marks_add(struct marks *marks, const struct record_mpi_thread *thread,
	       const struct record_mpi_op *op)
{
	uint64_t period = elapsed(layer.record->init_ended, op->ended) / PERIOD_NS;
	/* The level is the highest bit of the period's number that has changed since the last mark. */
	uint32_t index = (uint32_t)min_u64(
		(uint64_t)(63 - __builtin_clzll((period ^ marks->period) | 1)), MARK_LEVELS - 1);
	struct record_mark mark = { .inside_ns = thread->ns + elapsed(op->began, op->ended) };
	size_t skipped = add_sites(marks, &mark, thread->id, op->site) / SITES_PER_PERIOD;
	struct mark_level *level = &marks->levels[index];

	add_cpu_use(&mark, thread->tid);
	marks->period = period;
	marks->due = layer.record->init_ended + (period + 1 + skipped) * PERIOD_NS;
	if (!level->block)
		level->block = writer_append(
			NEW_BLOCK(BLOCK_MARKS,
				  ((struct record_marks){ .thread = thread->id, .level = index })));
	if (level->block)
		store(level, mark, op->ended);
}
