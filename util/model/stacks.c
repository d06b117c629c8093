/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct stack *stacks_add(struct stacks *stacks, enum fiscope_op_code code,
			       struct code_address *const *addresses, size_t depth)
{
	size_t size = depth * sizeof(struct code_address *);
	struct stack *stack =
		map_intern(&stacks->by_frames, hash_bytes(addresses, size) + code, sizeof(*stack));

	if (!stack->addresses) {
		stack->code = code;
		stack->addresses = memcpy(must_calloc(1, size + 1), addresses, size);
		stack->depth = depth;
	}
	return stack;
}

static uint64_t id_key(size_t process, uint32_t id)
{
	return (uint64_t)process << 32 | id;
}

const struct stack *stacks_get(const struct job *job, size_t process, uint32_t id)
{
	return id ? map_get(&job->stacks->by_id, id_key(process, id)) : NULL;
}

static void must_put(struct map *map, uint64_t key, const void *value)
{
	if (map_put(map, key, (void *)value))
		must_exist(NULL);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct code_address *addresses[STACK_DEPTH_MAX];
	struct stacks *stacks = job->stacks;
	struct map modules = { 0 };

	RECORD_EACH (record_module, block, record->header, BLOCK_MODULE)
		must_put(&modules, block->id, symbols_module(&stacks->symbols, block->path, block));
	RECORD_EACH (record_stack, block, record->header, BLOCK_STACK) {
		for (size_t i = 0; i < block->depth; i++) {
			struct module *module = map_get(&modules, frame_module(block->frames[i]));

			addresses[i] =
				module ? symbols_address(module, frame_offset(block->frames[i])) :
					 NULL;
		}
		must_put(&stacks->by_id, id_key(process, block->id),
			 stacks_add(stacks, block->code, addresses, block->depth));
	}
	map_free(&modules);
}

/* A frame of a stack, or a function that was inlined into one. */
struct step {
	struct frame frame;
	const char *callee;
	const struct library *library;
};

static const char *module_name(const struct frame *frame)
{
	return frame->module ? frame->module->name : NULL;
}

static size_t expand(const struct stack *stack, struct step **steps)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct code_address *address = stack->addresses[i];

		if (!address)
			continue;
		for (size_t j = address->first_line; !j || j < address->line_count; j++) {
			struct step *step = array_push(steps, &count, sizeof(*step));
			struct frame *frame = &step->frame;

			*frame = (struct frame){ .module = address->module,
						 .offset = address->offset };
			if (j < address->line_count) {
				frame->function = address->lines[j].function;
				frame->path = address->lines[j].file;
				frame->file = frame->path ? basename(frame->path) : NULL;
				frame->line = address->lines[j].line;
				step->callee = address->lines[j].callee;
			}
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
 * How many steps are below the user's code. A library may call the user back, so this goes
 * outwards from its innermost entry; where none has a name, from its outermost frame.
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

/* libfabric's calls are inline functions of its headers. */
static bool is_users(const struct frame *frame)
{
	return !is_system_code(module_name(frame), frame->function) &&
	       !(frame->function && !strncmp(frame->function, "fi_", 3) &&
		 (!frame->path || strstr(frame->path, "rdma/")));
}

char *frame_name(const struct frame *frame)
{
	return frame->function ? must_format("%s", frame->function) :
				 must_format("%s+0x%" PRIx64, frame->module->name, frame->offset);
}

/* Takes the call's name over. */
static const struct site *site_of(struct stacks *stacks, const struct library *library, char *call,
				  const struct frame *frame)
{
	char *place = !frame			 ? NULL :
		      frame->file && frame->line ? must_format("%s:%d", frame->file, frame->line) :
						   frame_name(frame);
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

static void split(struct stacks *stacks, struct stack *stack)
{
	struct step *steps = NULL;
	size_t count = expand(stack, &steps), depth = steps ? library_depth(steps, count) : 0;
	char *call = depth ? name_call(steps, depth, count) :
			     must_format("%s", fiscope_op_name(stack->code));

	for (size_t i = depth; steps && i < count; i++)
		if (is_users(&steps[i].frame))
			*PUSH(stack->frames, stack->frame_count) = steps[i].frame;
	stack->site = site_of(stacks, depth ? steps[depth - 1].library : NULL, call, stack->frames);
	free(steps);
}

void stacks_resolve(struct stacks *stacks, const char *job_dir)
{
	struct stack *stack;

	symbols_resolve(&stacks->symbols, job_dir);
	for (size_t at = 0; (stack = map_next(&stacks->by_frames, &at));)
		if (!stack->site)
			split(stacks, stack);
}

static void finish(struct job *job)
{
	stacks_resolve(job->stacks, job->dir);
}

static void free_stacks(struct job *job)
{
	struct stacks *stacks = job->stacks;
	struct stack *stack;

	for (size_t at = 0; (stack = map_next(&stacks->by_frames, &at));) {
		free(stack->addresses);
		free(stack->frames);
	}
	for (size_t i = 0; i < stacks->site_count; i++) {
		free(stacks->sites[i]->call);
		free(stacks->sites[i]->place);
		free(stacks->sites[i]->text);
	}
	free(stacks->sites);
	map_free_values(&stacks->sites_by_place);
	map_free_values(&stacks->by_frames);
	map_free(&stacks->by_id);
	symbols_free(&stacks->symbols);
}

const struct part stacks_part = { sizeof(struct stacks), merge, finish, free_stacks };
