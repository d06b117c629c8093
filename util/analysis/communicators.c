/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/communicators.h"

#include <stdlib.h>

/* Sizes that differ on every rank must not make the comparison quadratic. */
#define MAX_VARIANTS 16

/* This adds up a member's collectives of one signature; see struct record_mpi_signature_count. */
struct signature_count {
	struct collective collective;
	uint64_t count, first_number, number_sum;
};

/* A log is what a member's record keeps of its collectives. Members with equal logs share one. */
struct collective_log {
	uint64_t first, last; /* latest[] holds the collectives numbered first to last. */
	struct collective latest[MPI_LATEST_COLLECTIVES + 1];
	struct signature_count *signatures;
	size_t signature_count;
};

struct communicator *communicator_of(const struct process *process, uint32_t id)
{
	return map_get(&process->communicators, id);
}

int compare_communicators(const struct communicator *a, const struct communicator *b)
{
	return compare_u64(a ? a->key : 0, b ? b->key : 0);
}

static struct collective_log *read_log(struct map *logs, const struct record_header *header,
				       const struct process *process,
				       const struct record_mpi_comm *comm)
{
	size_t count = min_u64(comm->collectives, MPI_LATEST_COLLECTIVES);
	struct collective_log own = { comm->collectives - count + 1, .last = comm->collectives };
	struct collective_log *log;

	for (size_t i = 0; i < count; i++) {
		const struct record_mpi_collective *call =
			&comm->latest[(own.first + i) % MPI_LATEST_COLLECTIVES];

		own.latest[i].signature = call->signature;
		own.latest[i].stack = site_stack_of(process, call->site);
		if (!(comm->flags & COMM_UNSIZED) && comm->kind != COMM_FILE)
			own.latest[i].digest = call->digest;
	}
	if (process->liveness.finalize_began) {
		own.latest[count].signature.call = CALL_Finalize;
		RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE)
			if (site->call == CALL_Finalize)
				own.latest[count].stack = site_stack_of(process, site->id);
		own.last++;
	}
	log = map_intern(logs, hash_bytes(&own, sizeof(own)), sizeof(*log));
	if (log->first)
		return log;
	*log = own;
	RECORD_EACH (record_mpi_signature_count, counted, header, BLOCK_MPI_SIGNATURE_COUNT)
		if (counted->comm == comm->id)
			*PUSH(log->signatures, log->signature_count) = (struct signature_count){
				{ counted->signature,
				  .stack = site_stack_of(process, counted->last_site) },
				counted->count,
				counted->first_number,
				counted->number_sum,
			};
	return log;
}

static void add_counts(struct communicator *comm, const struct record_mpi_comm *block)
{
	for (uint64_t age = 0; age < min_u64(block->collectives, MPI_LATEST_COLLECTIVES); age++) {
		uint64_t number = block->collectives - age;
		struct counts_total *total = &comm->counts[number % MPI_LATEST_COLLECTIVES];
		uint32_t sum = block->latest[number % MPI_LATEST_COLLECTIVES].counts_sum;

		if (sum & COUNTS_ARE_KNOWN && (!total->members || total->number == number))
			*total = (struct counts_total){ number, total->sum + sum - COUNTS_ARE_KNOWN,
							total->members + 1 };
	}
}

bool counts_differ(const struct communicator *comm, uint64_t number)
{
	const struct counts_total *total = &comm->counts[number % MPI_LATEST_COLLECTIVES];

	return total->number == number && total->members == comm->size && total->sum;
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	struct process *process = &job->processes[index];
	bool is_late = process->mpi_layer_flags & LAYER_LOADED_LATE;
	struct communicators *all = job->communicators;

	RECORD_EACH (record_mpi_comm, block, record->header, BLOCK_MPI_COMM) {
		uint64_t key = block->key ^ hash_text(process->job), number = block->collectives;
		struct communicator *comm;

		if (!block->key || !process->liveness.has_mpi_calls)
			continue;
		comm = map_intern(&all->by_key, key, sizeof(*comm));
		must_put(&process->communicators, block->id, comm);
		if (!comm->member_count) {
			comm->key = key;
			comm->kind = block->kind;
			comm->stack = site_stack_of(process, block->site);
			comm->size = (size_t)block->size + (size_t)block->remote_size;
			*PUSH(all->list, all->count) = comm;
		}
		if (!comm->name && *block->name)
			comm->name = must_format("%s", block->name);
		comm->is_unbalanced |= block->flags & COMM_UNBALANCED || is_late ||
				       process->mpi_layer_flags & LAYER_INCOMPLETE ||
				       process->flags & RECORD_FULL;
		add_counts(comm, block);
		*PUSH(comm->members, comm->member_count) = (struct comm_member){
			.process = process,
			.rank_in_comm = block->rank,
			.entered = number,
			.is_inside =
				number && !block->latest[number % MPI_LATEST_COLLECTIVES].ended,
			.log = is_late ? NULL :
					 read_log(&all->logs, record->header, process, block),
		};
	}
}

/*
 * Working programs mix MPI's different collective file reads, or writes, so those count as equal.
 */
static bool agree(const struct collective *first, const struct collective *second)
{
	const struct mpi_signature *a = &first->signature, *b = &second->signature;

	if (mpi_calls[a->call].traits & mpi_calls[b->call].traits & (CALL_SENDS | CALL_RECEIVES))
		return true;
	return a->call == b->call && a->root == b->root && a->reduction == b->reduction &&
	       (a->bytes == b->bytes || a->bytes == SIZE_UNKNOWN || b->bytes == SIZE_UNKNOWN);
}

void mismatch_add(struct mismatch *mismatch, const struct collective *collective, int rank)
{
	size_t i = 0;

	while (i < mismatch->count && !agree(&mismatch->variants[i].collective, collective))
		i++;
	if (i == MAX_VARIANTS)
		return;
	if (i == mismatch->count)
		PUSH(mismatch->variants, mismatch->count)->collective = *collective;
	*PUSH(mismatch->variants[i].ranks, mismatch->variants[i].count) = rank;
}

static int rarest_first(const void *left, const void *right)
{
	const struct variant *a = left, *b = right;

	return a->count != b->count ? compare_u64(a->count, b->count) : a->ranks[0] - b->ranks[0];
}

void mismatch_finish(struct mismatch *mismatch)
{
	if (mismatch->count > 1)
		qsort(mismatch->variants, mismatch->count, sizeof(struct variant), rarest_first);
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
	bool is_held = log && number >= log->first && number <= log->last;

	return is_held ? &log->latest[number - log->first] : NULL;
}

static uint64_t digest_at(const struct collective_log *log, uint64_t number)
{
	return collective_at(log, number) ? collective_at(log, number)->digest : 0;
}

/* Returns the lowest number on which two members' latest collectives disagree, or UINT64_MAX. */
static uint64_t first_recent_mismatch(const struct communicator *comm)
{
	struct map by_number = { 0 };
	uint64_t first = UINT64_MAX;

	for (size_t i = 0; i < comm->member_count; i++) {
		const struct collective_log *log = comm->members[i].log;
		const struct collective *own, *other;

		for (uint64_t n = log ? log->first : 0; (own = collective_at(log, n)); n++) {
			other = map_get(&by_number, n);
			if (!other)
				must_put(&by_number, n, own);
			else if (!agree(own, other))
				first = min_u64(first, n);
		}
	}
	map_free(&by_number);
	return first;
}

/*
 * Returns the count of the collectives that agree with kind, as it stood after the collective with
 * this number. log->latest must still hold all later ones.
 */
static struct signature_count count_at(const struct collective_log *log,
				       const struct collective *kind, uint64_t number)
{
	struct signature_count counted = { .first_number = UINT64_MAX };
	const struct collective *later;

	for (size_t i = 0; i < log->signature_count; i++)
		if (agree(&log->signatures[i].collective, kind) &&
		    log->signatures[i].first_number <= number)
			counted = log->signatures[i];
	while (counted.count && (later = collective_at(log, ++number))) {
		counted.count -= agree(later, kind);
		counted.number_sum -= agree(later, kind) ? number : 0;
	}
	return counted;
}

/*
 * Among the collectives numbered up to last, returns the earliest whose signature log has more
 * often or sooner than other. Sets *number to its number, or to 0 if the counts do not determine
 * that.
 */
static const struct collective *find_excess(const struct collective_log *log,
					    const struct collective_log *other, uint64_t last,
					    uint64_t *number)
{
	const struct collective *found = NULL;
	uint64_t earliest = UINT64_MAX;

	for (size_t i = 0; i < log->signature_count; i++) {
		const struct collective *kind = &log->signatures[i].collective;
		struct signature_count own = count_at(log, kind, last),
				       same = count_at(other, kind, last);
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

/* A mismatch too old to be in a log's latest[] still makes the members' digests differ. */
static void find_old_mismatch(struct communicator *comm)
{
	const struct comm_member *middle = &comm->members[comm->member_count / 2];
	const struct collective_log *logs[2] = { middle->log };
	uint64_t last = elapsed(MPI_LATEST_COLLECTIVES / 2, middle->entered), numbers[2];
	const struct collective *excess[2];

	for (size_t i = 0; digest_at(logs[0], last) && i < comm->member_count; i++)
		if (digest_at(comm->members[i].log, last) &&
		    digest_at(comm->members[i].log, last) != digest_at(logs[0], last))
			logs[1] = comm->members[i].log;
	for (int side = 0; side < 2; side++)
		if (!logs[1] ||
		    !(excess[side] = find_excess(logs[side], logs[!side], last, &numbers[side])))
			return;
	comm->mismatch.number = numbers[0];
	for (size_t i = 0; numbers[0] == numbers[1] && i < comm->member_count; i++)
		for (int side = 0; side < 2; side++)
			if (digest_at(comm->members[i].log, last) == digest_at(logs[side], last))
				mismatch_add(&comm->mismatch, excess[side],
					     comm->members[i].process->rank);
	mismatch_finish(&comm->mismatch);
}

static void find_mismatch(struct communicator *comm)
{
	uint64_t number = first_recent_mismatch(comm);

	find_old_mismatch(comm);
	if (number == UINT64_MAX || (comm->mismatch.number && comm->mismatch.number < number))
		return;
	mismatch_free(&comm->mismatch);
	comm->mismatch.number = number;
	for (size_t i = 0; i < comm->member_count; i++)
		if (collective_at(comm->members[i].log, number))
			mismatch_add(&comm->mismatch, collective_at(comm->members[i].log, number),
				     comm->members[i].process->rank);
	mismatch_finish(&comm->mismatch);
}

/* A run's ranks are all alive when its last one starts. Runs that overlap cannot be told apart. */
static void find_latest_run(struct job *job)
{
	const struct process *last = NULL, *later = NULL;
	bool runs_overlap = false;

	EACH_PROCESS (process, job)
		if (process->liveness.has_mpi_calls && (!last || process->started > last->started))
			last = process;
	for (size_t i = job->process_count; last && i--;) {
		struct process *process = &job->processes[i];

		if (!process->liveness.has_mpi_calls || strcmp(process->job, last->job) != 0)
			continue;
		process->is_in_mpi_run = !later || later->rank != process->rank;
		runs_overlap |= !process->is_in_mpi_run && process->liveness.seen > last->started;
		later = process;
	}
	for (size_t i = 0; runs_overlap && i < job->process_count; i++)
		job->processes[i].is_in_mpi_run = false;
}

const struct process *job_latest_process_of(const struct job *job, int rank)
{
	const struct process *first = job_process_of(job, rank);
	const struct process *end = job->processes + job->process_count;

	for (const struct process *own = first; own && own < end && own->rank == rank; own++)
		if (own->is_in_mpi_run)
			return own;
	return first;
}

static uint64_t collectives_entered(const void *member)
{
	return ((const struct comm_member *)member)->entered;
}

static int by_progress(const void *left, const void *right)
{
	const struct comm_member *a = left, *b = right;

	return a->entered != b->entered ? compare_u64(a->entered, b->entered) :
					  compare_u64((uintptr_t)a->process, (uintptr_t)b->process);
}

size_t members_before(const struct communicator *comm, uint64_t number)
{
	return LOWER_BOUND(comm->members, comm->member_count, collectives_entered, number);
}

int rank_in(const struct communicator *comm, int rank)
{
	for (size_t i = 0; i < comm->member_count; i++)
		if (comm->members[i].process->rank == rank)
			return comm->members[i].rank_in_comm;
	return NO_RANK;
}

static void finish(struct job *job)
{
	find_latest_run(job);
	for (size_t i = 0; i < job->communicators->count; i++) {
		struct communicator *comm = job->communicators->list[i];
		size_t count = 0;

		for (size_t j = 0; j < comm->member_count; j++)
			if (comm->members[j].process->is_in_mpi_run)
				comm->members[count++] = comm->members[j];
		comm->member_count = count;
		job->communicators->has_half_made |=
			comm->kind == COMM_INTER && count && count < comm->size;
		qsort(comm->members, count, sizeof(*comm->members), by_progress);
		for (size_t j = 0; j < count && comm->kind != COMM_INTER; j++)
			must_put(&comm->by_rank_in_comm, (uint64_t)comm->members[j].rank_in_comm,
				 &comm->members[j]);
		if (count > 1)
			find_mismatch(comm);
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
		free(log->signatures);
	free(all->list);
	map_free_values(&all->by_key);
	map_free_values(&all->logs);
}

const struct part communicators_part = {
	.size = sizeof(struct communicators),
	.merge = merge,
	.finish = finish,
	.free = free_communicators,
};
