/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_STACKS_H
#define UTIL_MODEL_STACKS_H

/*
 * This part has the job's stacks, each split into the library call that the user made and the
 * user's frames.
 */

#include "src/record/mpi.h"
#include "util/model/libraries.h"
#include "util/model/part.h"
#include "util/model/symbols.h"

/* A member that is unknown is NULL or 0. */
struct frame {
	const char *function;
	const char *file; /* The file is the path without its directory. */
	const char *path;
	int line;
	const struct module *module;
	uint64_t offset;
};

/* A site is a call and the line that made it, or the function where lines are unknown. */
struct site {
	size_t index; /* This is the site's index in the job's list. */
	/* This is "MPI_Allreduce" or "fi_tsend", or just "MPI" in that library's own thread. */
	char *call;
	const struct library *library; /* This is NULL for a call to libfabric itself. */
	enum call_role role;
	struct frame frame; /* The frame is zeroed if no frame is the user's. */
	/* This is "solve.c:41", else "solve", else "app+0x11f0", or NULL with no frame. */
	char *place;
	char *text; /* An example is "MPI_Allreduce at solve.c:41". */
};

/* Equal stacks of one build share this struct, whichever ranks they come from. */
struct stack {
	enum fiscope_op_code code;
	enum mpi_call mpi_call; /* A stack from the MPI layer has this in place of code. */
	bool is_sample; /* The stack is a sample of computing, and has no call and no site. */
	/* The innermost address is first. One in no known module is NULL. */
	struct code_address **addresses;
	size_t depth;
	/* stacks_resolve() sets the remaining members. */
	const struct site *site;
	struct frame *frames; /* These are the user's frames, innermost first. */
	size_t frame_count;
	size_t site_frame; /* The site is at this frame, the innermost that has a name. */
	bool is_tools_own; /* A PMPI tool made the call for itself, within the site's call. */
};

struct stacks {
	struct symbols symbols;
	struct stack **list; /* The stacks are in the order in which they were first seen. */
	size_t count;
	size_t resolved_count;
	struct map by_frames;
	struct map tables; /* This map owns the arrays of the processes' stack_tables. */

	struct map sites_by_place;
	struct site **sites;
	size_t site_count;
};

/* This gives one record's stacks by their ids. */
struct stack_table {
	const struct stack **by_id;
	size_t count;
};

/* Fills process->stacks and process->site_stacks, and adds the stacks that are new to the job. */
void stacks_read(struct stacks *stacks, const struct record *record, struct process *process);
/* Returns NULL for id 0, and for one that the record lacks. */
const struct stack *stack_of(const struct process *process, uint32_t id);
/* Returns the call path of a record_mpi_site, or NULL. */
const struct stack *site_stack_of(const struct process *process, uint32_t site_id);

/* Returns a record's modules by their ids, for the caller to map_free(). */
struct map stacks_modules(struct stacks *stacks, const struct record *record);
/* Returns the stack of a record_computing_sample, or NULL if it has no frames. */
const struct stack *stacks_add_sample(struct stacks *stacks, const struct map *modules,
				      const uint64_t *frames, size_t depth);

/* Adds a stack that comes from no record. Its addresses must come from stacks->symbols. */
const struct stack *stacks_add(struct stacks *stacks, enum fiscope_op_code code,
			       struct code_address *const *addresses, size_t depth);
/* Finds the frames and the site of each stack that has been added since the last call. */
void stacks_resolve(struct stacks *stacks, const char *job_dir);

/* Returns whether the frame represents the Python interpreter, whose lines are on no C stack. */
bool frame_is_python(const struct frame *frame);
/* Returns the function, or else a text such as "app+0x11f0". The caller frees it. */
char *frame_name(const struct frame *frame);
/* Returns frame_name() without a C++ template's result type and long arguments. */
char *frame_short_name(const struct frame *frame);

#endif
