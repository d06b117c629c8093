/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* sites.h defines a site, and the cache of call paths. */
#include "prov/mpi/sites.h"

#include <stdlib.h>

#include "prov/perf/modules.h"
#include "prov/perf/unwind.h"
#include "prov/perf/writer.h"

#define MAX_PATHS 16384
#define START_UP_FRAMES 2
/*
 * Beyond this many sites, only a call of LONG_CALL_NS or more gets a new one with its callers. That
 * threshold doubles with every SITES_PER_STEP further sites.
 */
#define SITES_FOR_ALL 8192
#define SITES_PER_STEP 512
#define LONG_CALL_NS NS_PER_MS
/*
 * Unwinding may take this long in a burst, and after that 1/UNWINDING_ONE_IN of the elapsed time.
 */
#define UNWINDING_BURST_NS (100 * NS_PER_MS)
#define UNWINDING_ONE_IN 200

static uint32_t site_count;
static uint64_t unwinding_charged_until;

static bool has_time_to_unwind(uint64_t now)
{
	return LOAD(unwinding_charged_until) < now + UNWINDING_BURST_NS * UNWINDING_ONE_IN;
}

static void charge_unwinding(uint64_t since)
{
	atomic_raise(&unwinding_charged_until, since);
	ATOMIC_ADD(unwinding_charged_until, elapsed(since, fiscope_now()) * UNWINDING_ONE_IN);
}

static bool is_internal(uintptr_t address)
{
	return module_holds(&layer.library, address) || modules_is_fiscope(address);
}

static bool has_internal_frame(const struct unwound_frame *frames, size_t depth)
{
	for (size_t i = 0; i < depth; i++)
		if (is_internal(frames[i].address))
			return true;
	return false;
}

/* Returns NULL if the site is new and may_add is false, or if the record is full. */
static struct record_mpi_site *site_of(const struct sites *sites, struct record_mpi_site fresh,
				       const uint64_t *frames, bool may_add)
{
	size_t size = fresh.depth * sizeof(*frames);
	uint64_t key = block_key(BLOCK_MPI_SITE, hash_bytes(frames, size),
				 (uint64_t)sites->thread << 32 | fresh.flags << 16 | fresh.call);
	struct record_mpi_site *site = writer_find(key);

	if (mpi_calls[fresh.call].kind == MPI_KIND_QUERY)
		return sites->unrecorded;
	if (site || !may_add)
		return site;
	fresh.id = ATOMIC_ADD(site_count, 1);
	fresh.thread = sites->thread;
	fresh.first_call = fiscope_now();
	return writer_intern(key,
			     NEW_BLOCK(BLOCK_MPI_SITE, fresh, .tail = frames, .tail_size = size));
}

static struct record_mpi_site *site_with_callers(const struct sites *sites, struct origin origin,
						 const struct unwound_frame *frames, size_t depth,
						 bool may_add)
{
	struct record_mpi_site fresh = { .call = origin.call, .depth = (uint32_t)depth };
	uint64_t located[MPI_SITE_DEPTH];

	for (size_t i = 0; i < depth; i++)
		located[i] = frames[i].located;
	return depth ? site_of(sites, fresh, located, may_add && writer_is_under(75)) : NULL;
}

static void remember(struct sites *sites, uint64_t key, struct record_mpi_site *site,
		     const struct unwound_frame *frames, size_t depth)
{
	struct path *path = layer_allocate(sizeof(*path) + depth * sizeof(path->callers[0]));

	if (!path)
		return;
	path->site = site;
	/* The frames above a signal handler's may be on another stack. */
	for (; path->depth < depth && frames[path->depth].slot; path->depth++)
		path->callers[path->depth] =
			(struct caller){ frames[path->depth].slot, *frames[path->depth].slot };
	if (!table_add(&sites->paths, &path->node, key))
		free(path);
}

/* Returns a site that is identified by the return address alone. */
static struct record_mpi_site *site_without_callers(struct sites *sites, struct origin origin)
{
	uint64_t key = origin_key(origin), frame;
	struct record_mpi_site *site,
		fresh = { .call = origin.call, .flags = SITE_LACKS_CALLERS, .depth = 1 };
	const struct path *path = table_find(&sites->paths, key);

	if (path)
		return path->site;
	frame = modules_locate(origin.return_address);
	site = site_of(sites, fresh, &frame, true);
	site = site ? site : sites->unrecorded;
	remember(sites, key, site, NULL, 0);
	return site;
}

/* Unwinds a path that is not cached. key covers the return address and the next depth callers. */
NOINLINE struct record_mpi_site *sites_learn(struct sites *sites, struct origin origin,
					     uint64_t key, size_t depth)
{
	struct unwound_frame frames[MPI_SITE_DEPTH];
	struct record_mpi_site *site = NULL;
	uint64_t now = fiscope_now();
	size_t count = 0;

	/* Stack pointers that keep changing, as with recursion or alloca(), would add paths for ever. */
	if (sites->paths.count >= MAX_PATHS)
		sites_forget_paths(sites);
	if (!is_internal(origin.return_address)) {
		if (!has_time_to_unwind(now))
			return site_without_callers(sites, origin);
		count = unwind_stack(frames, MPI_SITE_DEPTH);
		if (!has_internal_frame(frames, count)) {
			site = site_with_callers(sites, origin, frames, count,
						 LOAD(site_count) < SITES_FOR_ALL);
			site = site ? site : site_without_callers(sites, origin);
		}
		charge_unwinding(now);
	}
	/* A stack that was unwound to its end begins in start-up code, which never changes. */
	if (count < MPI_SITE_DEPTH && count > START_UP_FRAMES)
		count -= START_UP_FRAMES;
	depth = min_u64(depth + 1, count);
	remember(sites, key, site, frames + depth, count - depth);
	return site;
}

struct record_mpi_site *sites_for_long_call(struct sites *sites, struct origin origin,
					    struct record_mpi_site *site, uint64_t ns)
{
	uint64_t steps = elapsed(SITES_FOR_ALL, LOAD(site_count)) / SITES_PER_STEP;
	struct unwound_frame frames[MPI_SITE_DEPTH];
	struct record_mpi_site *whole;

	if (ns < LONG_CALL_NS)
		return site;
	whole = site_with_callers(sites, origin, frames, unwind_stack(frames, MPI_SITE_DEPTH),
				  ns >> min_u64(steps, 63) >= LONG_CALL_NS);
	return whole ? whole : site;
}

void sites_forget_paths(struct sites *sites)
{
	table_clear(&sites->paths, free);
}
