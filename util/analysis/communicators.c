/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/communicators.h"

#include <stdlib.h>

/* Sizes that differ on every rank must not make the comparison quadratic. */
#define MOST_VARIANTS 16

struct tally {
	struct collective collective;
	struct record_mpi_tally block;
};

/* What a member remembers of its collectives. Members that remember the same share one. */
struct collective_log {
	uint64_t first; /* the numbers of the ends of latest */
	uint64_t last;
	struct collective latest[MPI_LATEST_COLLECTIVES + 1];
	uint64_t digests[MPI_LATEST_COLLECTIVES + 1]; /* 0 where they cannot be compared */
	struct tally *tallies;
	size_t tally_count;
};

struct communicator *communicator_of(const struct job *job, uint32_t id)
{
	return map_get(&job->communicators->by_id, id);
}

static struct collective_log *read_log(struct job *job, const struct record_header *header,
				       size_t process, const struct record_mpi_comm *comm)
{
	struct collective_log fresh = {
		.first = 1 + elapsed(MPI_LATEST_COLLECTIVES, comm->collectives),
		.last = comm->collectives,
	}, *log;
	size_t count = min_u64(comm->collectives, MPI_LATEST_COLLECTIVES);

	for (size_t i = 0; i < count; i++) {
		const struct record_mpi_collective *call =
			&comm->latest[(fresh.first + i) % MPI_LATEST_COLLECTIVES];

		fresh.latest[i] =
			(struct collective){ call->signature,
					     site_stack_of(&job->processes[process], call->site) };
		if (!(comm->flags & COMM_UNSIZED) && comm->kind != COMM_FILE)
			fresh.digests[i] = call->digest;
	}
	if (job->processes[process].liveness.finalize_began) {
		fresh.latest[count].signature.call = CALL_Finalize;
		RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE)
			if (site->call == CALL_Finalize)
				fresh.latest[count].stack =
					site_stack_of(&job->processes[process], site->id);
		fresh.last++;
	}
	log = map_intern(&job->communicators->logs, hash_bytes(&fresh, sizeof(fresh)),
			 sizeof(*log));
	if (log->first)
		return log;
	*log = fresh;
	RECORD_EACH (record_mpi_tally, tally, header, BLOCK_MPI_TALLY)
		if (tally->comm == comm->id)
			*PUSH(log->tallies, log->tally_count) = (struct tally){
				{ tally->signature,
				  site_stack_of(&job->processes[process], tally->last_site) },
				*tally
			};
	return log;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_mpi_layer *layer = record_next(record->header, NULL, BLOCK_MPI_LAYER);
	struct communicators *all = job->communicators;

	map_free(&all->by_id);
	RECORD_EACH (record_mpi_comm, block, record->header, BLOCK_MPI_COMM) {
		struct communicator *comm;

		if (!block->key || !job->processes[process].liveness.has_mpi_calls)
			continue;
		comm = map_intern(&all->by_key, block->key ^ hash_text(record->header->job),
				  sizeof(*comm));
		if (!comm->key) {
			*comm = (struct communicator){
				.key = block->key,
				.kind = block->kind,
				.stack = site_stack_of(&job->processes[process], block->site),
				.size = (size_t)block->size + (size_t)block->remote_size,
			};
			*PUSH(all->list, all->count) = comm;
		}
		if (!comm->name && *block->name)
			comm->name = must_format("%s", block->name);
		comm->is_unbalanced |= block->flags & COMM_UNBALANCED ||
				       layer->flags & (LAYER_INCOMPLETE | LAYER_LOADED_LATE) ||
				       record->header->flags & RECORD_FULL;
		*PUSH(comm->members, comm->member_count) = (struct comm_member){
			.process = process,
			.rank_in_comm = block->rank,
			.entered = block->collectives,
			.is_inside =
				block->collectives &&
				!block->latest[block->collectives % MPI_LATEST_COLLECTIVES].ended,
			.log = layer->flags & LAYER_LOADED_LATE ?
				       NULL :
				       read_log(job, record->header, process, block),
		};
		must_put(&all->by_id, block->id, comm);
	}
}

/* Programs that work mix the collective forms of reading a file, and those of writing one. */
static bool agree(const struct mpi_signature *a, const struct mpi_signature *b)
{
	if (mpi_calls[a->call].traits & mpi_calls[b->call].traits & (CALL_SENDS | CALL_RECEIVES))
		return true;
	return a->call == b->call && a->root == b->root && a->reduction == b->reduction &&
	       (a->bytes == b->bytes || a->bytes == SIZE_UNKNOWN || b->bytes == SIZE_UNKNOWN);
}

void mismatch_add(struct mismatch *mismatch, const struct collective *collective, int rank)
{
	size_t i = 0;

	while (i < mismatch->count &&
	       !agree(&mismatch->variants[i].collective.signature, &collective->signature))
		i++;
	if (i == MOST_VARIANTS)
		return;
	if (i == mismatch->count)
		PUSH(mismatch->variants, mismatch->count)->collective = *collective;
	*PUSH(mismatch->variants[i].ranks, mismatch->variants[i].count) = rank;
}

static int rarest_first(const void *left, const void *right)
{
	const struct collective_variant *a = left, *b = right;

	return a->count != b->count ? compare_u64(a->count, b->count) : a->ranks[0] - b->ranks[0];
}

void mismatch_finish(struct mismatch *mismatch)
{
	if (mismatch->count > 1)
		qsort(mismatch->variants, mismatch->count, sizeof(*mismatch->variants),
		      rarest_first);
	else
		mismatch_free(mismatch);
}

void mismatch_free(struct mismatch *mismatch)
{
	for (size_t i = 0; i < mismatch->count; i++)
		free(mismatch->variants[i].ranks);
	free(mismatch->variants);
	*mismatch = (struct mismatch){ 0 };
}

static const struct collective *collective_at(const struct collective_log *log, uint64_t number)
{
	return log && number >= log->first && number <= log->last ?
		       &log->latest[number - log->first] :
		       NULL;
}

/* The lowest number, of those that two members still hold, on which they disagree; else 0. */
static uint64_t first_disagreement(const struct communicator *comm)
{
	struct map by_number = { 0 };
	uint64_t first = 0;

	for (size_t i = 0; i < comm->member_count; i++) {
		const struct collective_log *log = comm->members[i].log;
		const struct collective *own, *other;

		if (!log || (i && log == comm->members[i - 1].log))
			continue;
		for (uint64_t number = log->first; (own = collective_at(log, number)); number++) {
			other = map_get(&by_number, number);
			if (!other)
				must_put(&by_number, number, own);
			else if (!agree(&own->signature, &other->signature) &&
				 (!first || number < first))
				first = number;
		}
	}
	map_free(&by_number);
	return first;
}

static uint64_t digest_at(const struct collective_log *log, uint64_t number)
{
	return collective_at(log, number) ? log->digests[number - log->first] : 0;
}

/* The log's tally of one signature, as it stood after a collective that the log still holds. */
static struct record_mpi_tally tally_at(const struct collective_log *log,
					const struct mpi_signature *signature, uint64_t number)
{
	struct record_mpi_tally tally = { .first_number = UINT64_MAX };
	const struct collective *later;

	for (size_t i = 0; i < log->tally_count; i++)
		if (agree(&log->tallies[i].block.signature, signature) &&
		    log->tallies[i].block.first_number <= number)
			tally = log->tallies[i].block;
	while (tally.count && (later = collective_at(log, ++number))) {
		tally.count -= agree(&later->signature, signature);
		tally.number_sum -= agree(&later->signature, signature) ? number : 0;
	}
	return tally;
}

/*
 * The earliest collective, up to the last, of a kind that one log has more of than the other, or
 * has sooner. Its number stays 0 unless the tallies fix it.
 */
static const struct collective *find_excess(const struct collective_log *log,
					    const struct collective_log *other, uint64_t last,
					    uint64_t *number)
{
	const struct collective *found = NULL;
	uint64_t earliest = UINT64_MAX;

	for (size_t i = 0; i < log->tally_count; i++) {
		const struct collective *kind = &log->tallies[i].collective;
		struct record_mpi_tally own = tally_at(log, &kind->signature, last);
		struct record_mpi_tally same = tally_at(other, &kind->signature, last);
		uint64_t at = UINT64_MAX - 1;

		if (own.first_number < same.first_number)
			at = own.first_number;
		else if (own.count == same.count + 1 && own.number_sum > same.number_sum)
			at = own.number_sum - same.number_sum;
		else if (own.count < same.count ||
			 (own.count == same.count && own.number_sum >= same.number_sum))
			continue;
		found = at < earliest ? kind : found;
		earliest = min_u64(earliest, at);
	}
	*number = earliest <= last ? earliest : 0;
	return found;
}

/* A disagreement that has left the latest calls shows in the digests of one that members share. */
static void compare_tallies(const struct job *job, struct communicator *comm)
{
	const struct comm_member *middle = &comm->members[comm->member_count / 2];
	const struct collective_log *logs[2] = { middle->log };
	uint64_t last = elapsed(MPI_LATEST_COLLECTIVES / 2, middle->entered), numbers[2];
	const struct collective *excess[2];

	for (size_t i = 0; digest_at(logs[0], last) && i < comm->member_count; i++)
		if (digest_at(comm->members[i].log, last) &&
		    digest_at(comm->members[i].log, last) != digest_at(logs[0], last))
			logs[1] = comm->members[i].log;
	if (!logs[1] || !(excess[0] = find_excess(logs[0], logs[1], last, &numbers[0])) ||
	    !(excess[1] = find_excess(logs[1], logs[0], last, &numbers[1])) ||
	    numbers[0] != numbers[1])
		return;
	comm->mismatch.number = numbers[0];
	for (size_t i = 0; i < 2 * comm->member_count; i++) {
		const struct comm_member *member = &comm->members[i / 2];

		if (digest_at(member->log, last) == digest_at(logs[i % 2], last))
			mismatch_add(&comm->mismatch, excess[i % 2],
				     job->processes[member->process].rank);
	}
	mismatch_finish(&comm->mismatch);
}

static void compare_collectives(const struct job *job, struct communicator *comm)
{
	uint64_t number = first_disagreement(comm);

	compare_tallies(job, comm);
	if (!number || (comm->mismatch.number && comm->mismatch.number < number))
		return;
	mismatch_free(&comm->mismatch);
	comm->mismatch.number = number;
	for (size_t i = 0; i < comm->member_count; i++) {
		const struct collective *call = collective_at(comm->members[i].log, number);

		if (call)
			mismatch_add(&comm->mismatch, call,
				     job->processes[comm->members[i].process].rank);
	}
	mismatch_finish(&comm->mismatch);
}

/* A run's ranks are all alive when its last one starts. Runs that overlap cannot be told apart. */
static void find_latest_run(const struct job *job)
{
	struct map *by_rank = &job->communicators->by_rank;
	const struct process *processes = job->processes;
	const struct process *last = NULL;

	for (size_t i = 0; i < job->process_count; i++)
		if (processes[i].liveness.has_mpi_calls &&
		    (!last || job->processes[i].started > last->started))
			last = &job->processes[i];
	for (size_t place = job->process_count; last && place--;) {
		const struct process *process = &job->processes[place];
		size_t i = place;

		if (!processes[i].liveness.has_mpi_calls || strcmp(process->job, last->job) != 0)
			continue;
		if (!map_get(by_rank, (uint64_t)process->rank)) {
			must_put(by_rank, (uint64_t)process->rank, process);
		} else if (processes[i].liveness.seen > last->started) {
			map_free(by_rank);
			return;
		}
	}
}

const struct process *job_latest_process_of(const struct job *job, int rank)
{
	const struct process *process = map_get(&job->communicators->by_rank, (uint64_t)rank);

	return process ? process : job_process_of(job, rank);
}

bool is_in_mpi_run(const struct job *job, size_t process)
{
	return map_get(&job->communicators->by_rank, (uint64_t)job->processes[process].rank) ==
	       &job->processes[process];
}

static int by_progress(const void *left, const void *right)
{
	const struct comm_member *a = left, *b = right;

	return a->entered != b->entered ? compare_u64(a->entered, b->entered) :
					  a->rank_in_comm - b->rank_in_comm;
}

size_t members_before(const struct communicator *comm, uint64_t number)
{
	size_t low = 0, high = comm->member_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (comm->members[middle].entered < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void finish(struct job *job)
{
	find_latest_run(job);
	for (size_t i = 0; i < job->communicators->count; i++) {
		struct communicator *comm = job->communicators->list[i];
		size_t count = 0;

		for (size_t j = 0; j < comm->member_count; j++)
			if (is_in_mpi_run(job, comm->members[j].process))
				comm->members[count++] = comm->members[j];
		comm->member_count = count;
		qsort(comm->members, count, sizeof(*comm->members), by_progress);
		for (size_t j = 0; j < count && comm->kind != COMM_INTER; j++)
			must_put(&comm->by_rank_in_comm, (uint64_t)comm->members[j].rank_in_comm,
				 &comm->members[j]);
		if (count > 1)
			compare_collectives(job, comm);
	}
}

static void free_communicators(struct job *job)
{
	struct communicators *all = job->communicators;
	struct collective_log *log;

	for (size_t i = 0; i < all->count; i++) {
		mismatch_free(&all->list[i]->mismatch);
		map_free(&all->list[i]->by_rank_in_comm);
		free(all->list[i]->members);
		free(all->list[i]->name);
	}
	for (size_t at = 0; (log = map_next(&all->logs, &at));)
		free(log->tallies);
	free(all->list);
	map_free_values(&all->by_key);
	map_free_values(&all->logs);
	map_free(&all->by_id);
	map_free(&all->by_rank);
}

const struct part communicators_part = {
	.size = sizeof(struct communicators),
	.merge = merge,
	.finish = finish,
	.free = free_communicators,
};
