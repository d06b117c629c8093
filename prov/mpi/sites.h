/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_SITES_H
#define PROV_MPI_SITES_H

/*
 * This finds a call's site (its MPI function and call path) without unwinding. Once a path has been
 * unwound, the stack address of each of its return addresses is known, and a later call with the
 * same stack pointer only has to compare those words.
 */

#include "prov/mpi/layer.h"
#include "prov/mpi/table.h"

/*
 * This caches a call path. A path that branches off a cached one holds only the callers beyond the
 * first that differs.
 */
struct path {
	struct node node;
	struct record_mpi_site *site; /* The site is NULL if MPI or fiscope made the call. */
	size_t depth;
	struct caller {
		const uintptr_t *slot;
		uintptr_t address;
	} callers[];
};

/* Each thread has one of these. */
struct sites {
	struct table paths;
	uint32_t thread;
	struct record_mpi_site *unrecorded; /* This dummy site is used when the record is full. */
};

/* This says where a call comes from. */
struct origin {
	enum mpi_call call;
	const void *stack; /* This is the address of the wrapper's frame. */
	uintptr_t return_address;
};

static inline uint64_t path_key(uint64_t start, uint64_t then)
{
	return start * 0xff51afd7ed558ccdULL ^ then;
}

/* One return address may follow calls to several functions, through a pointer. */
static inline uint64_t origin_key(struct origin origin)
{
	return (uint64_t)origin.call << 48 ^ origin.return_address;
}

struct record_mpi_site *sites_learn(struct sites *sites, struct origin origin, uint64_t key,
				    size_t depth);

/* Returns NULL for a call that MPI or fiscope makes. */
__attribute__((no_sanitize("address"))) static inline struct record_mpi_site *
sites_find(struct sites *sites, struct origin origin)
{
	uint64_t key = path_key(origin_key(origin), (uintptr_t)origin.stack);
	size_t depth = 0;

	for (const struct path *path; likely(path = table_find(&sites->paths, key));) {
		const struct caller *caller = path->callers, *end = caller + path->depth;

		while (caller < end && *caller->slot == caller->address)
			caller++;
		if (caller == end)
			return path->site;
		depth += (size_t)(caller - path->callers) + 1;
		key = path_key(path_key(key, depth), *caller->slot);
	}
	return sites_learn(sites, origin, key, depth);
}

/* Replaces a site that lacks its callers by one that has them, if the call was long enough. */
struct record_mpi_site *sites_for_long_call(struct sites *sites, struct origin origin,
					    struct record_mpi_site *site, uint64_t ns);
/* Empties the cache, which is invalid once the thread's stack is gone. */
void sites_forget_paths(struct sites *sites);

#endif
