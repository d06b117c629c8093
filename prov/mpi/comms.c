/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/comms.h"

#include <stdlib.h>

#include "prov/mpi/channels.h"
#include "prov/mpi/signatures.h"
#include "src/base/map.h"

/* This many freed communicators stay in the record, for comparison with ranks that lag behind. */
#define FREED_COMMS_KEPT 128
/* In some MPIs, translating all members of a group takes time quadratic in its size. */
#define SAMPLED_MEMBERS 16

struct table comms;

static uint32_t last_id;
static struct {
	struct comm *oldest, **end;
	size_t count;
} freed = { .end = &freed.oldest };

/* This counts the communicators that were created with the same members and no common parent. */
struct creations {
	struct node node;
	uint64_t count;
};

static struct table creations_by_members;

static void queue_freed(struct comm *comm)
{
	comm->next_freed = NULL;
	*freed.end = comm;
	freed.end = &comm->next_freed;
	freed.count++;
}

void comms_free(struct comm *comm)
{
	/* Another thread may have been given the handle before the call that freed it returned. */
	if (comm->is_freed)
		return;
	table_remove(&comms, &comm->node);
	comm->is_freed = true;
	comm_set_flag(comm, COMM_FREED, true);
	queue_freed(comm);
}

/*
 * Returns a freed communicator to reuse, or NULL. One with open requests is passed over, since they
 * still update its traffic counts.
 */
static struct comm *take_oldest_freed(void)
{
	struct comm *comm = freed.oldest;

	if (freed.count <= FREED_COMMS_KEPT)
		return NULL;
	freed.oldest = comm->next_freed;
	freed.count--;
	if (comm->open_requests) {
		queue_freed(comm);
		return NULL;
	}
	channels_retire(comm);
	signatures_retire(comm);
	return comm;
}

/* Fills in the remaining members of model and fresh. */
static struct comm *add(uintptr_t handle, struct comm model, struct record_mpi_comm *fresh)
{
	struct comm *comm = comms_find(handle);

	/* A callback inside another MPI call may have freed the handle without our seeing it. */
	if (comm)
		comms_free(comm);
	fresh->id = model.id = ++last_id;
	fresh->kind = model.shape.kind;
	fresh->rank = model.shape.rank;
	fresh->size = model.shape.size;
	fresh->remote_size = model.shape.remote_size;
	model.peer_count = model.shape.remote_size ? model.shape.remote_size : model.shape.size;
	if ((comm = take_oldest_freed())) {
		model.record = comm->record;
		layer_rewrite(&model.record->block, fresh, sizeof(*fresh));
	} else if ((comm = layer_allocate(sizeof(*comm)))) {
		model.record = layer_append(BLOCK_MPI_COMM, fresh, sizeof(*fresh));
	}
	if (model.record) {
		*comm = model;
		if (table_add(&comms, &comm->node, handle))
			return comm;
	}
	free(comm);
	return NULL;
}

static uint64_t digest_group(uintptr_t handle, enum group_source source, int size, int32_t *leader)
{
	int count = size < SAMPLED_MEMBERS ? size : SAMPLED_MEMBERS;
	int ranks[SAMPLED_MEMBERS] = { 0 }, world_ranks[SAMPLED_MEMBERS];

	*leader = RANK_UNKNOWN;
	if (!size || !layer.has_world)
		return 0;
	for (int i = 1; i < count; i++)
		ranks[i] = (int)((int64_t)i * (size - 1) / (count - 1));
	query_world_ranks(handle, source, count, ranks, world_ranks);
	*leader = world_ranks[0];
	return hash_bytes(world_ranks, (size_t)count * sizeof(*world_ranks)) + (uint64_t)size;
}

/* members is a sum over both groups, so it is the same on both sides of an intercommunicator. */
static struct comm examine(uintptr_t handle, struct record_mpi_comm *fresh)
{
	struct comm model = { .shape = query_shape(handle) };
	int32_t remote_leader;

	model.members = digest_group(handle, GROUP_LOCAL, model.shape.size, &fresh->leader) +
			digest_group(handle, GROUP_REMOTE, model.shape.remote_size, &remote_leader);
	return model;
}

void comms_add_predefined(void)
{
	struct record_mpi_comm world = { .key = WORLD_COMM_KEY, .name = "MPI_COMM_WORLD" };
	struct record_mpi_comm self = { .name = "MPI_COMM_SELF" };
	struct comm model = { .shape = query_shape(abi.comm_world), .has_world_ranks = true };

	add(abi.comm_world, model, &world);
	model = examine(abi.comm_self, &self);
	self.key = model.members;
	add(abi.comm_self, model, &self);
	if (query_parent() != abi.comm_null)
		comms_adopt(query_parent());
}

void comms_adopt(uintptr_t handle)
{
	struct record_mpi_comm fresh = { .flags = COMM_UNBALANCED };

	add(handle, examine(handle, &fresh), &fresh);
}

static uint64_t key_without_parent(uint64_t members)
{
	struct creations *creations = table_find(&creations_by_members, members);

	if (!members)
		return 0;
	if (!creations) {
		creations = layer_allocate(sizeof(*creations));
		if (!creations || !table_add(&creations_by_members, &creations->node, members)) {
			free(creations);
			return 0;
		}
	}
	return hash_u64(members) + ++creations->count;
}

void comms_add(uintptr_t handle, enum mpi_comm_kind kind, const struct comm *parent,
	       const struct record_mpi_op *op)
{
	struct record_mpi_comm fresh = { .site = op->site };
	struct comm model;

	/* A window or file cannot be examined, nor can a duplicate that is not yet complete. */
	if (kind != COMM_INTRA || op->call == CALL_Comm_dup ||
	    mpi_calls[op->call].traits & CALL_NONBLOCKING) {
		if (!parent)
			return;
		model = (struct comm){ .shape = parent->shape,
				       .has_world_ranks = parent->has_world_ranks,
				       .members = parent->members };
		model.shape.kind = kind == COMM_INTRA ? parent->shape.kind : kind;
		fresh.leader = parent->record->leader;
	} else {
		model = examine(handle, &fresh);
	}
	/* The two sides of a new intercommunicator have different parents. */
	if (!parent || (model.shape.kind == COMM_INTER && parent->shape.kind != COMM_INTER))
		fresh.key = key_without_parent(model.members);
	else if (parent->record->key)
		fresh.key = hash_u64(hash_u64(parent->record->key) + op->number) ^ model.members;
	add(handle, model, &fresh);
}
