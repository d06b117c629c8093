/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/model/job.h"

#define LONGEST_TEMPLATE_ARGUMENTS 12

static const char python_function[] = "Python";

/* A stack's key is a hash of its call and of the module and offset of each frame. */
static uint64_t key_with_frame(uint64_t key, const struct module *module, uint64_t offset)
{
	return hash_u64(hash_u64(key + (uintptr_t)module) + (module ? offset : 0));
}

/* If the stack is new, the caller must fill in its addresses. */
static struct stack *intern(struct stacks *stacks, uint64_t frames_key, struct stack wanted,
			    bool *is_new)
{
	uint64_t call = wanted.is_sample ? MPI_CALL_COUNT : wanted.mpi_call;
	uint64_t key = frames_key + wanted.code + call * FISCOPE_OP_LIMIT;
	struct stack *stack = map_intern(&stacks->by_frames, key, sizeof(*stack));

	*is_new = !stack->addresses;
	if (*is_new) {
		*stack = wanted;
		stack->addresses = must_calloc(wanted.depth, sizeof(struct code_address *));
		*PUSH(stacks->list, stacks->count) = stack;
	}
	return stack;
}

const struct stack *stacks_add(struct stacks *stacks, enum fiscope_op_code code,
			       struct code_address *const *addresses, size_t depth)
{
	uint64_t key = depth;
	struct stack *stack;
	bool is_new;

	for (size_t i = 0; i < depth; i++)
		key = addresses[i] ?
			      key_with_frame(key, addresses[i]->module, addresses[i]->offset) :
			      key_with_frame(key, NULL, 0);
	stack = intern(stacks, key, (struct stack){ .code = code, .depth = depth }, &is_new);
	for (size_t i = 0; is_new && i < depth; i++)
		stack->addresses[i] = addresses[i];
	return stack;
}

static const struct stack *table_get(const struct stack_table *table, uint32_t id)
{
	return id && id < table->count ? table->by_id[id] : NULL;
}

/*
 * Ids count from 1 and each has a block in the record, so an id above the number of blocks that
 * could fit is damaged.
 */
static void table_put(struct stack_table *table, const struct record *record, uint32_t id,
		      const struct stack *stack)
{
	if (id > record->header->used / RECORD_ALIGNMENT)
		return;
	while (table->count <= id)
		PUSH(table->by_id, table->count);
	table->by_id[id] = stack;
}

/* Ranks that run the same code have equal tables, and share one. */
static void table_share(struct stacks *stacks, struct stack_table *table)
{
	const struct stack **shared;
	uint64_t key = 0;

	if (!table->count)
		return;
	for (size_t i = 0; i < table->count; i++)
		key = hash_u64(key + (uintptr_t)table->by_id[i] + 1);
	shared = map_get(&stacks->tables, key);
	if (shared) {
		free(table->by_id);
		table->by_id = shared;
	} else {
		must_put(&stacks->tables, key, table->by_id);
	}
}

const struct stack *stack_of(const struct process *process, uint32_t id)
{
	return table_get(&process->stacks, id);
}

const struct stack *site_stack_of(const struct process *process, uint32_t site_id)
{
	return table_get(&process->site_stacks, site_id);
}

static const struct stack *read_stack(struct stacks *stacks, const struct map *modules,
				      struct stack wanted, const uint64_t *frames)
{
	uint64_t key = wanted.depth;
	struct stack *stack;
	bool is_new;

	for (size_t i = 0; i < wanted.depth; i++)
		key = key_with_frame(key, map_get(modules, frame_module(frames[i])),
				     frame_offset(frames[i]));
	stack = intern(stacks, key, wanted, &is_new);
	for (size_t i = 0; is_new && i < wanted.depth; i++) {
		struct module *module = map_get(modules, frame_module(frames[i]));

		stack->addresses[i] =
			module ? symbols_address(module, frame_offset(frames[i])) : NULL;
	}
	return stack;
}

struct map stacks_modules(struct stacks *stacks, const struct record *record)
{
	struct map modules = { 0 };

	RECORD_EACH (record_module, block, record->header, BLOCK_MODULE)
		must_put(&modules, block->id, symbols_module(&stacks->symbols, block->path, block));
	return modules;
}

const struct stack *stacks_add_sample(struct stacks *stacks, const struct map *modules,
				      const uint64_t *frames, size_t depth)
{
	struct stack wanted = { .is_sample = true, .depth = depth };

	return depth ? read_stack(stacks, modules, wanted, frames) : NULL;
}

void stacks_read(struct stacks *stacks, const struct record *record, struct process *process)
{
	struct map modules = stacks_modules(stacks, record);

	RECORD_EACH (record_stack, block, record->header, BLOCK_STACK)
		table_put(&process->stacks, record, block->id,
			  read_stack(stacks, &modules,
				     (struct stack){ .code = block->code, .depth = block->depth },
				     block->frames));
	RECORD_EACH (record_mpi_site, block, record->header, BLOCK_MPI_SITE)
		table_put(
			&process->site_stacks, record, block->id,
			read_stack(stacks, &modules,
				   (struct stack){ .mpi_call = block->call, .depth = block->depth },
				   block->frames));
	table_share(stacks, &process->stacks);
	table_share(stacks, &process->site_stacks);
	map_free(&modules);
}

/* A step is a frame of a stack, or a function that was inlined into one. */
struct step {
	struct frame frame;
	const char *callee;
	const struct library *library;
};

static const char *module_name(const struct frame *frame)
{
	return frame->module ? frame->module->name : NULL;
}

static struct frame frame_of(const struct code_address *address, const struct source_line *line)
{
	return (struct frame){ .function = line->function,
			       .file = line->file ? basename(line->file) : NULL,
			       .path = line->file,
			       .line = line->line,
			       .module = address->module,
			       .offset = address->offset };
}

static size_t expand(const struct stack *stack, struct step **steps)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct code_address *address = stack->addresses[i];

		if (!address || is_fiscope_code(address->module->name))
			continue;
		for (size_t j = address->first_line; !j || j < address->line_count; j++) {
			struct step *step = array_push(steps, &count, sizeof(*step));
			static const struct source_line unknown;
			const struct source_line *line =
				j < address->line_count ? &address->lines[j] : &unknown;
			const struct frame *frame = &step->frame;

			step->frame = frame_of(address, line);
			step->callee = j == address->first_line ? line->callee : NULL;
			step->library = library_of(module_name(frame), frame->function);
		}
	}
	return count;
}

static bool is_entry(const struct step *step)
{
	char *call = step->library ? library_call(step->library, step->frame.function) : NULL;
	bool found = call;

	free(call);
	return found;
}

/*
 * Returns how many steps are below the user's code. A library may call the user back, so the search
 * goes outwards from the library's innermost entry point, or if none has a name, from its outermost
 * frame.
 */
static size_t library_depth(const struct step *steps, size_t count)
{
	size_t depth = 0;

	for (size_t i = 0; i < count && !(depth && is_entry(&steps[depth - 1])); i++)
		if (steps[i].library)
			depth = i + 1;
	while (depth && depth < count && steps[depth].library)
		depth++;
	return depth;
}

static char *name_call(const struct step *steps, size_t depth, size_t count)
{
	const struct library *library = steps[depth - 1].library;
	char *call = depth < count ? library_call(library, steps[depth].callee) : NULL;

	for (size_t i = depth; !call && i && steps[i - 1].library == library; i--)
		call = library_call(library, steps[i - 1].frame.function);
	return call ? call : must_format("%s", library->name);
}

/*
 * Returns how many of the innermost steps are in a language binding or a PMPI tool. Sets *call to
 * the MPI function that the user called, which after a tail call shows only as a step's callee.
 */
static size_t binding_depth(const struct step *steps, size_t count, enum mpi_call *call)
{
	size_t depth = 0;

	for (size_t i = 0; i < count; i++) {
		enum mpi_call callee = mpi_call_named(steps[i].callee);
		enum mpi_call own = mpi_call_named(steps[i].frame.function);

		if (callee || own)
			*call = own ? own : callee;
		if (own || steps[i].library == mpi_library)
			depth = i + 1;
		else if (callee)
			depth = i;
	}
	return depth;
}

/* libfabric's calls are inline functions of its headers. */
static bool is_users(const struct frame *frame)
{
	return !is_system_code(module_name(frame), frame->function) &&
	       !(frame->function && !strncmp(frame->function, "fi_", 3) &&
		 (!frame->path || strstr(frame->path, "rdma/")));
}

bool frame_is_python(const struct frame *frame)
{
	return frame->function == python_function;
}

char *frame_name(const struct frame *frame)
{
	return frame->function ? must_format("%s", frame->function) :
				 must_format("%s+0x%" PRIx64, frame->module->name, frame->offset);
}

/*
 * Returns the length of the template arguments that the text begins with, brackets included, or 0.
 */
static size_t arguments_len(const char *text)
{
	size_t len = 0, open = 0;

	while (*text == '<' && text[len] && (!len || open)) {
		open += (size_t)(text[len] == '<') - (text[len] == '>');
		len++;
	}
	return open ? 0 : len;
}

char *frame_short_name(const struct frame *frame)
{
	char *name = frame_name(frame), *to = name;
	bool has_result = *name && name[strlen(name) - 1] == '>' && !strstr(name, "operator");

	for (const char *from = name; *from;) {
		size_t len = arguments_len(from), kept = len ? len : 1;

		if (len > LONGEST_TEMPLATE_ARGUMENTS)
			to = mempcpy(to, "<...>", strlen("<...>"));
		else if (*from == ' ' && has_result && !strchr(from, ')'))
			to = name;
		else
			to = (char *)memmove(to, from, kept) + kept;
		from += kept;
	}
	*to = '\0';
	return name;
}

/* Takes ownership of the call's name. */
static const struct site *site_of(struct stacks *stacks, const struct library *library, char *call,
				  const struct frame *frame)
{
	char *place = !frame			 ? NULL :
		      frame->file && frame->line ? must_format("%s:%d", frame->file, frame->line) :
						   frame_short_name(frame);
	uint64_t key = hash_u64(hash_text(call)) ^ hash_text(place);
	struct site *site;

	if (frame)
		key = hash_u64(hash_u64(key) ^ hash_text(frame->path)) ^ hash_text(frame->function);
	site = map_intern(&stacks->sites_by_place, key, sizeof(*site));
	if (site->call) {
		free(call);
		free(place);
		return site;
	}
	*site = (struct site){
		.index = stacks->site_count,
		.call = call,
		.library = library,
		.role = call_role(call),
		.frame = frame ? *frame : (struct frame){ 0 },
		.place = place,
		.text = place ? must_format("%s at %s", call, place) : must_format("%s", call),
	};
	*PUSH(stacks->sites, stacks->site_count) = site;
	return site;
}

/* The interpreter's own functions say nothing about a script, so each run of them is one frame. */
static void add_frame(struct stack *stack, struct frame frame)
{
	if (is_python(frame.module->path, frame.function)) {
		if (stack->frame_count && frame_is_python(&stack->frames[stack->frame_count - 1]))
			return;
		frame = (struct frame){ .function = python_function, .module = frame.module };
	}
	*PUSH(stack->frames, stack->frame_count) = frame;
}

/*
 * A function that ends by jumping to MPI leaves no frame. The debug information lists such jumps, so
 * the frame is restored, and with its line if the function has only one to that call.
 */
static void add_tail_caller(struct stack *stack)
{
	const struct code_address *address = stack->depth ? stack->addresses[0] : NULL;
	struct frame frame = { 0 };

	for (size_t i = 0; address && i < address->tail_call_count; i++) {
		const struct source_line *jump = &address->tail_calls[i];
		bool is_another = frame.module && (frame.line != jump->line || !frame.line);

		if (mpi_call_named(jump->callee) != stack->mpi_call)
			continue;
		frame = frame_of(address, jump);
		if (is_another)
			frame.line = 0;
	}
	if (frame.function)
		add_frame(stack, frame);
}

/*
 * Returns the innermost frame with a name, or 0. A stripped library names only what it exports, and
 * one of those functions is on every path into it.
 */
static size_t nearest_named(const struct stack *stack)
{
	for (size_t i = 0; i < stack->frame_count; i++)
		if (stack->frames[i].function)
			return i;
	return 0;
}

static void split(struct stacks *stacks, struct stack *stack)
{
	const struct library *library = NULL;
	struct step *steps = NULL;
	size_t count = expand(stack, &steps), depth;
	char *call;

	if (stack->mpi_call) {
		enum mpi_call outer = stack->mpi_call;

		depth = steps ? binding_depth(steps, count, &outer) : 0;
		library = mpi_library;
		call = must_format("%s", mpi_calls[outer].name);
		stack->is_tools_own = outer != stack->mpi_call;
		if (!depth && steps && !mpi_call_named(steps[0].callee))
			add_tail_caller(stack);
	} else if ((depth = steps ? library_depth(steps, count) : 0)) {
		library = steps[depth - 1].library;
		call = name_call(steps, depth, count);
	} else {
		call = must_format("%s", fiscope_op_name(stack->code));
	}
	for (size_t i = depth; steps && i < count; i++)
		if (is_users(&steps[i].frame))
			add_frame(stack, steps[i].frame);
	stack->site_frame = nearest_named(stack);
	stack->site = site_of(stacks, library, call,
			      stack->frames ? &stack->frames[stack->site_frame] : NULL);
	free(steps);
}

/*
 * Finds the frames of a sample of computing. Time in MPI, in a system library or in an inline
 * function of a system header is charged to the caller.
 */
static void split_sample(struct stack *stack)
{
	struct step *steps = NULL;
	size_t count = expand(stack, &steps);

	for (size_t i = 0; steps && i < count; i++)
		if (is_users(&steps[i].frame) && steps[i].library != mpi_library &&
		    !is_system_header(steps[i].frame.path))
			add_frame(stack, steps[i].frame);
	/* Deep in a template such as std::sort, the outermost function is the one that all share. */
	for (size_t i = count; steps && i-- && !stack->frame_count;)
		if (is_system_header(steps[i].frame.path))
			add_frame(stack, steps[i].frame);
	for (size_t i = 0; steps && i < count && !stack->frame_count; i++)
		if (steps[i].frame.function || i + 1 == count)
			add_frame(stack, steps[i].frame);
	stack->site_frame = nearest_named(stack);
	free(steps);
}

void stacks_resolve(struct stacks *stacks, const char *job_dir)
{
	symbols_resolve(&stacks->symbols, job_dir);
	while (stacks->resolved_count < stacks->count) {
		struct stack *stack = stacks->list[stacks->resolved_count++];

		if (stack->is_sample)
			split_sample(stack);
		else
			split(stacks, stack);
	}
}

static void finish(struct job *job)
{
	stacks_resolve(job->stacks, job->dir);
}

static void free_stacks(struct job *job)
{
	struct stacks *stacks = job->stacks;

	for (size_t i = 0; i < stacks->count; i++) {
		free(stacks->list[i]->addresses);
		free(stacks->list[i]->frames);
	}
	free(stacks->list);
	map_free_values(&stacks->tables);
	for (size_t i = 0; i < stacks->site_count; i++) {
		free(stacks->sites[i]->call);
		free(stacks->sites[i]->place);
		free(stacks->sites[i]->text);
	}
	free(stacks->sites);
	map_free_values(&stacks->sites_by_place);
	map_free_values(&stacks->by_frames);

	symbols_free(&stacks->symbols);
}

const struct part stacks_part = {
	.size = sizeof(struct stacks),
	.finish = finish,

	.free = free_stacks,
};
