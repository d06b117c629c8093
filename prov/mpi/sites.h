/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_SITES_H
#define PROV_MPI_SITES_H

/*
 * Finds the site of a call without unwinding. Once a path has been unwound, it is known where the
 * stack holds each of its return addresses, and a later call with the same stack pointer only has to
 * compare those words.
 */

#include "prov/mpi/layer.h"
#include "prov/mpi/table.h"

/* The callers that follow a point of the stack, as far as they are not shared with another path. */
struct path {
	struct node node;
	struct record_mpi_site *site; /* NULL if MPI or fiscope made the call */
	size_t depth;
	struct caller {
		const uintptr_t *slot;
		uintptr_t address;
	} callers[];
};

/* One thread's. */
struct sites {
	struct table paths;
	uint32_t thread;
	struct record_mpi_site *unrecorded; /* stands in when the record is full */
};

/* Where a call comes from. */
struct origin {
	enum mpi_call call;
	const void *stack; /* the wrapper's frame */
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

/* For a call from a site that lacks its callers: a site with them, if the call was long enough. */
struct record_mpi_site *sites_for_long_call(struct sites *sites, struct origin origin,
					    struct record_mpi_site *site, uint64_t ns);
/* The stack that the paths describe is gone. */
void sites_forget_paths(struct sites *sites);

#endif
