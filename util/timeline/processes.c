/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds the processes of a trace, and the owner of each address. It needs a pass of its own,
 * since a state dump (the trace hook's list of the objects and addresses that exist) can come after
 * the transfers that it explains.
 */

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/timeline/timeline.h"

#define MAX_ADDRESS_SIZE 1024

/* Ranks in containers can share a host name and a pid. */
static uint64_t key_of(const struct event *event)
{
	return hash_u64((uintptr_t)event->host) ^
	       (FIELD(event, rank) << 32 | (uint32_t)FIELD(event, pid));
}

struct process *process_of(const struct timeline *timeline, const struct event *event)
{
	return map_get(&timeline->process_index, key_of(event));
}

static uint64_t pid_key(const char *host, int pid)
{
	return hash_u64(hash_bytes(host, strlen(host))) ^ (uint32_t)pid;
}

struct process *process_with_pid(const struct timeline *timeline, const char *host, int pid)
{
	struct process **found = map_get(&timeline->by_pid, pid_key(host, pid));

	return found ? *found : NULL;
}

static void index_by_pid(struct timeline *timeline, struct process *process)
{
	uint64_t key = pid_key(process->host, process->pid);
	bool is_shared = map_get(&timeline->by_pid, key);
	struct process **entry = map_intern(&timeline->by_pid, key, sizeof(struct process *));

	*entry = is_shared ? NULL : process;
}

void process_add_untraced(struct timeline *timeline, const struct sampled_process *sampled)
{
	struct process *process = must_calloc(1, sizeof(*process));

	*PUSH(timeline->processes, timeline->process_count) = process;
	process->number = timeline->process_count;
	process->host = sampled->host;
	process->pid = sampled->pid;
	process->rank = sampled->rank;
	index_by_pid(timeline, process);
}

static struct process *add_process(struct timeline *timeline, const struct event *event)
{
	struct process *process =
		map_intern(&timeline->process_index, key_of(event), sizeof(*process));

	*PUSH(timeline->processes, timeline->process_count) = process;
	process->number = timeline->process_count;
	process->host = event->host;
	process->pid = (int)FIELD(event, pid);
	process->rank = (int)FIELD(event, rank);
	process->started = event_call_start(event);
	process->coverage = event->coverage;
	index_by_pid(timeline, process);
	return process;
}

static struct address address_in(const struct event *event)
{
	uint8_t bytes[MAX_ADDRESS_SIZE];
	size_t len = event_address(event, bytes, sizeof(bytes));

	return address_parse((uint32_t)FIELD(event, addr_format), bytes, len);
}

/*
 * A job can register memory without end, so only endpoints and CQs are kept. Matching sends to
 * receives needs no others.
 */
static void learn_object(struct process *process, const struct event *event)
{
	struct object *object;

	if (!FIELD(event, cq_format) && !FIELD(event, ep_type))
		return;
	object = map_intern(&process->objects, FIELD(event, obj), sizeof(*object));
	object->parent = FIELD(event, parent);
	object->cq_format = (unsigned int)FIELD(event, cq_format);
}

static void learn_name(struct process *process, const struct event *event)
{
	struct object *object = map_intern(&process->objects, FIELD(event, ep), sizeof(*object));

	object->name = address_in(event);
	object->name_was_dumped = FIELD(event, dumped);
}

static void learn_peer(struct process *process, const struct event *event)
{
	struct peer *peer = map_intern(&process->peers, FIELD(event, peer), sizeof(*peer));

	peer->address = address_in(event);
}

static void learn_tags(struct tag_evidence *evidence, const struct event *event)
{
	unsigned int code = (unsigned int)FIELD(event, op), traits = fiscope_op_traits(code);
	uint64_t ignore = FIELD(event, ignore);

	evidence->sourcing = tag_sourcing_after(evidence->sourcing, code, FIELD(event, peer));
	if (!(traits & FISCOPE_TAGGED && traits & FISCOPE_RECV))
		return;
	for (size_t i = 0; i < evidence->ignored_count; i++)
		if (evidence->ignored[i] == ignore)
			return;
	if (evidence->ignored_count < ARRAY_SIZE(evidence->ignored))
		evidence->ignored[evidence->ignored_count++] = ignore;
}

static const struct tag_layout *layout_from(const struct tag_evidence *evidence)
{
	const struct tag_layout *layout = NULL;

	for (size_t i = 0; !layout && i < evidence->ignored_count; i++)
		layout = tag_layout_find(evidence->mpi, evidence->sourcing, evidence->ignored[i]);
	return layout ? layout : tag_layout_of_sender(evidence->mpi, evidence->sourcing);
}

static bool learn(const struct event *event, void *arg)
{
	struct timeline *timeline = arg;
	struct process *process = process_of(timeline, event);

	if (!process)
		process = add_process(timeline, event);
	if (!timeline->totals.events++ || event_call_start(event) < timeline->origin)
		timeline->origin = event_call_start(event);
	if (event->kind == EVENT_post) {
		learn_tags(&process->evidence, event);
	} else if (event->kind == EVENT_process) {
		process->evidence.mpi = (enum record_mpi)FIELD(event, mpi);
		process->seen_from_start |= !FIELD(event, late);
		if ((int)FIELD(event, size) > timeline->book.size)
			timeline->book.size = (int)FIELD(event, size);
	} else if (event->kind == EVENT_open || event->kind == EVENT_object) {
		learn_object(process, event);
	} else if (event->kind == EVENT_name) {
		learn_name(process, event);
	} else if (event->kind == EVENT_peer) {
		learn_peer(process, event);
	}
	return true;
}

static void must_succeed(int error)
{
	if (error)
		must_exist(NULL);
}

/* A forked child dumps the addresses that it inherited, which still belong to its parent. */
static void add_to_book(struct address_book *book, const struct process *process)
{
	struct member member = { .rank = process->rank < 0 ? NO_RANK : process->rank,
				 .pid = process->pid,
				 .started = process->started };
	const struct object *object;
	size_t cursor = 0;

	TEXT_COPY(member.host, process->host);
	must_succeed(address_book_add_member(book, &member));
	while ((object = map_next(&process->objects, &cursor))) {
		const struct member *owner = address_book_find(book, member.host, &object->name);

		if (!object->name_was_dumped || !owner || strcmp(owner->host, member.host) != 0)
			must_succeed(address_book_add_address(book, &object->name));
	}
}

/* Each address is a sender that a receiver may have to distinguish from the others. */
static size_t count_names(const struct process *process)
{
	const struct object *object;
	size_t cursor = 0, count = 0;

	while (count < 2 && (object = map_next(&process->objects, &cursor)))
		count += object->name.reach != ADDRESS_UNKNOWN;
	return count ? count : 1;
}

static void resolve_peers(struct timeline *timeline, struct process *process)
{
	const struct address_book *book = &timeline->book;
	const struct member *self = &book->members[process->number - 1];
	struct peer *peer;
	size_t cursor = 0;

	process->rank = self->rank;
	process->layout = layout_from(&process->evidence);
	if (!process->seen_from_start || process->coverage->began > process->started) {
		process->complete_since = max_u64(process->started, process->coverage->began);
		timeline->has_gaps = true;
	}
	while ((peer = map_next(&process->peers, &cursor))) {
		const struct member *owner = address_book_find(book, self->host, &peer->address);

		if (!owner)
			continue;
		peer->owner = timeline->processes[owner - book->members];
		peer->owner->possible_senders += count_names(process);
	}
}

int learn_processes(struct timeline *timeline)
{
	if (reader_each(&timeline->reader, learn, timeline))
		return -1;
	for (size_t i = 0; i < timeline->process_count; i++)
		add_to_book(&timeline->book, timeline->processes[i]);
	must_succeed(address_book_assign_ranks(&timeline->book));
	for (size_t i = 0; i < timeline->process_count; i++)
		resolve_peers(timeline, timeline->processes[i]);
	return 0;
}

const struct address *process_endpoint_name(const struct process *process, uint64_t ep)
{
	const struct object *object = map_get(&process->objects, ep);

	if (object && object->name.reach == ADDRESS_UNKNOWN)
		object = map_get(&process->objects, object->parent);
	return object && object->name.reach != ADDRESS_UNKNOWN ? &object->name : NULL;
}

/*
 * A process event with "late" set begins a state dump, so a recording has just started, or started
 * again.
 */
void process_watch_for_gaps(struct timeline *timeline, struct process *process,
			    const struct event *event)
{
	bool resumed = event->kind == EVENT_process && FIELD(event, late);
	uint64_t since = max_u64(event->coverage->last_loss, resumed ? event->time : 0);

	if (since <= process->complete_since)
		return;
	process->complete_since = since;
	timeline->has_gaps = true;
}

void free_processes(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->process_count; i++) {
		map_free_values(&timeline->processes[i]->peers);
		map_free_values(&timeline->processes[i]->objects);
		free(timeline->processes[i]);
	}
	free(timeline->processes);
	map_free(&timeline->process_index);
	map_free_values(&timeline->by_pid);
	address_book_free(&timeline->book);
}
