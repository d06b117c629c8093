/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/pending.h"

#include <stdlib.h>

#include "src/record/symptoms.h"
#include "util/model/counters.h"
#include "util/model/job.h"

#define LATEST_KEPT 8
/*
 * To save memory, a job with more processes fills backlog.history only on demand, and keeps one
 * transfer in backlog.latest.
 */
#define MAX_PROCESSES_WITH_HISTORY 16384
/* A run of -FI_EAGAIN or of probes has ended if there was no attempt for this long. */
#define RETRY_PAUSE_NS (500 * NS_PER_MS)

struct reading {
	const struct job *job;
	const struct process *process;
	const struct record *record;
	struct backlog *backlog;
	bool is_brief;
	/* This is the set of ids of the peers with which a transfer has succeeded. */
	struct map answered;
};

struct bundle {
	const struct table_entry *oldest;
	uint64_t count;
};

static int by_kind(const void *left, const void *right)
{
	const struct table_entry *a = ((const struct bundle *)left)->oldest;
	const struct table_entry *b = ((const struct bundle *)right)->oldest;
	const uint64_t keys[][2] = {
		{ a->code, b->code }, { a->peer_id, b->peer_id }, { a->len, b->len },
		{ a->tag, b->tag },   { a->ignore, b->ignore },	  { a->state, b->state },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return compare_u64(keys[i][0], keys[i][1]);
	return 0;
}

/* Times may be as coarse as FISCOPE_TICK_NS, so the order of posting to a queue breaks ties. */
static int by_posting(const void *left, const void *right)
{
	const struct table_entry *a = left, *b = right;

	return a->posted != b->posted ? compare_u64(a->posted, b->posted) :
					compare_u64(a->order, b->order);
}

/* The entries are already sorted by posting, so their addresses give the order. */
static int oldest_first(const void *left, const void *right)
{
	return compare_u64((uintptr_t)((const struct bundle *)left)->oldest,
			   (uintptr_t)((const struct bundle *)right)->oldest);
}

static void merge_bundles(void *into, const void *from)
{
	struct bundle *sum = into;
	const struct bundle *bundle = from;

	sum->count += bundle->count;
	if (oldest_first(bundle, sum) < 0)
		sum->oldest = bundle->oldest;
}

/* Without directed receives, an MPI encodes the source rank in the tag. */
static int rank_of(const struct peer *peer, const struct mpi_envelope *mpi)
{
	if (!*peer->address.text && mpi->has_source && mpi->source != MPI_ANY && !mpi->communicator)
		return mpi->source;
	return peer->rank;
}

static struct transfer transfer_of(const struct reading *reading, const struct bundle *bundle)
{
	const struct table_entry *entry = bundle->oldest;
	struct transfer transfer = {
		.code = entry->code,
		.state = entry->state,
		.multi_receive = entry->multi_receive,
		.probe = entry->probe,
		.owed = entry->silent && entry->state == TRANSFER_PENDING,
		.answered = map_get(&reading->answered, entry->peer_id),
		.count = bundle->count,
		.len = entry->len,
		.tag = entry->tag,
		.ignore = entry->ignore,
		.age = elapsed(entry->posted, reading->record->now),
		.order = entry->order,
		.peer = *peer_of(reading->process, entry->peer_id),
		.mpi = tag_decode(reading->backlog->layout, entry),
	};

	transfer.peer.rank = rank_of(&transfer.peer, &transfer.mpi);
	return transfer;
}

/* Probes are left out, since a single one means nothing; read_probes() handles runs of them. */
static struct transfer *bundle_up(const struct reading *reading, const struct table_entry *entries,
				  size_t count, enum transfer_state state, size_t *bundle_count)
{
	struct transfer *transfers = NULL;
	struct bundle *bundles = NULL;
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		if (entries[i].state == state && !entries[i].probe)
			*PUSH(bundles, found) = (struct bundle){ &entries[i], 1 };
	if (!found)
		return NULL;
	found = coalesce(bundles, found, sizeof(*bundles), by_kind, merge_bundles);
	qsort(bundles, found, sizeof(*bundles), oldest_first);
	for (size_t i = 0; i < found; i++)
		*PUSH(transfers, *bundle_count) = transfer_of(reading, &bundles[i]);
	free(bundles);
	return transfers;
}

/*
 * Fills backlog->latest with the last few finished transfers, merging equal neighbours. If the
 * process had a real error and entries has a failed transfer, the list stops at the first such
 * transfer, to show what led up to it.
 */
static void keep_latest(const struct reading *reading, const struct table_entry *entries,
			size_t count)
{
	struct backlog *backlog = reading->backlog;
	struct bundle *runs = NULL;
	size_t run_count = 0, end = 0;

	for (size_t i = 0; i < count; i++) {
		struct bundle bundle = { &entries[i], 1 };

		if (entries[i].state == TRANSFER_PENDING)
			continue;
		if (run_count && !by_kind(&runs[run_count - 1], &bundle))
			merge_bundles(&runs[run_count - 1], &bundle);
		else
			*PUSH(runs, run_count) = bundle;
		if (!end && backlog->has_failures && !entries[i].probe &&
		    entries[i].state == TRANSFER_FAILED)
			end = run_count;
	}
	end = end ? end : run_count;
	for (size_t i = end - min_u64(end, reading->is_brief ? 1 : LATEST_KEPT); i < end; i++)
		*PUSH(backlog->latest, backlog->latest_count) = transfer_of(reading, &runs[i]);
	free(runs);
}

static bool is_history(const struct table_entry *entry)
{
	return !entry->probe && fiscope_op_traits(entry->code) & (FISCOPE_SEND | FISCOPE_RECV);
}

static void keep_history(const struct reading *reading, const struct table_entry *entries,
			 size_t count)
{
	struct backlog *backlog = reading->backlog;
	size_t first = count, kept = 0;

	while (first && kept < HISTORY_KEPT)
		kept += is_history(&entries[--first]);
	backlog->history = must_calloc(kept, sizeof(*backlog->history));
	for (size_t i = first; i < count; i++) {
		const struct table_entry *entry = &entries[i];
		struct mpi_envelope mpi = tag_decode(backlog->layout, entry);

		if (is_history(entry))
			backlog->history[backlog->history_count++] = (struct history_entry){
				.tag = entry->tag,
				.len = entry->len,
				.peer = rank_of(peer_of(reading->process, entry->peer_id), &mpi),
				.code = (uint8_t)entry->code,
				.state = (uint8_t)entry->state,
			};
	}
}

/* Returns the time of the latest post. */
static uint64_t read_transfers(const struct reading *reading, struct table_entry *entries,
			       size_t count)
{
	struct backlog *backlog = reading->backlog;
	uint64_t last_post = reading->record->header->started;

	if (count)
		qsort(entries, count, sizeof(*entries), by_posting);

	for (size_t i = 0; i < count; i++) {
		entries[i].order = i;
		backlog->has_silent_receives |= entries[i].silent && is_receive(entries[i].code);
		if (!entries[i].probe)
			last_post = max_u64(last_post, entries[i].posted);
	}
	backlog->owed = counters_mark_owed(reading->record, entries, count);
	backlog->outstanding =
		bundle_up(reading, entries, count, TRANSFER_PENDING, &backlog->outstanding_count);
	backlog->failed =
		bundle_up(reading, entries, count, TRANSFER_FAILED, &backlog->failed_count);
	keep_latest(reading, entries, count);
	if (!reading->is_brief)
		keep_history(reading, entries, count);
	return last_post;
}

/* Returns whether the caller is still retrying: it tried recently, and has posted nothing since. */
static bool is_retried(const struct record *record, uint64_t last_try, uint64_t last_post)
{
	return elapsed(last_try, record->header->heartbeat) <= RETRY_PAUSE_NS &&
	       last_try >= last_post + FISCOPE_TICK_NS * 2ULL;
}

static void read_refusals(const struct reading *reading, uint64_t last_post)
{
	const struct record *record = reading->record;
	struct backlog *backlog = reading->backlog;

	RECORD_EACH (record_stall, stall, record->header, BLOCK_STALL) {
		if (!is_own_transfer(stall->category) ||
		    !is_retried(record, stall->last, last_post))
			continue;
		*PUSH(backlog->outstanding, backlog->outstanding_count) = (struct transfer){
			.code = stall->category.code,
			.refused = true,
			.answered = map_get(&reading->answered, stall->category.peer),
			.count = stall->count,
			.len = size_class_limit(stall->category.size_class),
			.age = elapsed(stall->first, record->now),
			.order = UINT64_MAX,
			.peer = *peer_of(reading->process, stall->category.peer),
		};
	}
}

static struct table_entry entry_of_probe(const struct record_probe *probe, uint64_t posted)
{
	return (struct table_entry){
		.code = FISCOPE_OP_TRECVMSG,
		.state = TRANSFER_PENDING,
		.probe = true,
		.peer_id = probe->category.peer,
		.tag = probe->tag,
		.ignore = probe->ignore,
		.posted = posted,
		.order = UINT64_MAX,
	};
}

/* A run of probes is assumed to have begun with the latest post. */
static void read_probes(const struct reading *reading, uint64_t last_post)
{
	const struct record *record = reading->record;
	struct backlog *backlog = reading->backlog;

	RECORD_EACH (record_probe, probe, record->header, BLOCK_PROBE) {
		struct table_entry entry = entry_of_probe(probe, last_post);

		if (is_own_transfer(probe->category) && record->state != PROCESS_EXITED &&
		    is_retried(record, probe->last, last_post))
			*PUSH(backlog->outstanding, backlog->outstanding_count) =
				transfer_of(reading, &(struct bundle){ &entry, 1 });
	}
}

static void read_connects(const struct reading *reading)
{
	const struct record *record = reading->record;
	struct backlog *backlog = reading->backlog;

	RECORD_EACH (record_connects, block, record->header, BLOCK_CONNECTS) {
		for (size_t i = 0; i < ARRAY_SIZE(block->connects); i++) {
			const struct record_connect *connect = &block->connects[i];

			if (!connect->since)
				continue;
			*PUSH(backlog->outstanding, backlog->outstanding_count) = (struct transfer){
				.code = FISCOPE_OP_CONNECT,
				.state = TRANSFER_PENDING,
				.count = 1,
				.age = elapsed(connect->since, record->now),
				.peer = peer_at(reading->job, reading->process, &connect->address),
			};
		}
	}
}

static void read_counts(struct reading *reading)
{
	const struct record_header *header = reading->record->header;
	struct backlog *backlog = reading->backlog;

	RECORD_EACH (record_error, error, header, BLOCK_ERROR) {
		uint64_t time = error->last + header->wall_offset;

		if (!is_own_transfer(error->category) || error->error == FI_ENOMSG)
			continue;
		backlog->has_failures |= !error_is_routine(error);
		if (error->in_completion && (!backlog->first_error || time < backlog->first_error))
			backlog->first_error = time;
	}
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS) {
		bool injected = fiscope_op_traits(counts->category.code) & FISCOPE_INJECT;

		if (!is_own_transfer(counts->category))
			continue;
		backlog->untracked += counts->untracked;
		/*
		 * An inject has no completion, so any accepted post counts as a success.
		 * totals.count includes an attempt that is still getting -FI_EAGAIN.
		 */
		if ((injected ? counts->totals.count > !!counts->eagain :
				counts->totals.completed) &&
		    map_put(&reading->answered, counts->category.peer, backlog))
			must_exist(NULL);
	}
}

static void read_backlog(const struct job *job, const struct record *record,
			 struct process *process, bool is_brief)
{

	const struct record_header *header = record->header;
	struct backlog *backlog = &process->backlog;
	struct reading reading = { .job = job,
				   .process = process,
				   .record = record,
				   .backlog = backlog,
				   .is_brief = is_brief };
	size_t count;
	struct table_entry *entries = read_pending_table(header, &count);
	uint64_t last_post;

	backlog->layout = tag_layout_of(header, entries, count);
	backlog->has_polled = header->last_poll;
	backlog->blocked = header->waiting;
	backlog->watches_counter = counters_are_watched(record);
	backlog->since_poll = elapsed(max_u64(header->last_poll, header->started), record->now);
	read_counts(&reading);
	last_post = read_transfers(&reading, entries, count);
	backlog->last_post = last_post + header->wall_offset;
	read_refusals(&reading, last_post);
	read_probes(&reading, last_post);
	read_connects(&reading);
	map_free(&reading.answered);
	free(entries);
}

static void read_pending(const struct job *job, const struct record *record,
			 struct process *process)
{
	bool is_chosen = job->options.filter.ranks.count && job_shows(job, process);

	read_backlog(job, record, process,
		     job->book.count > MAX_PROCESSES_WITH_HISTORY && !job->options.keep_transfers &&
			     !is_chosen);
}

bool transfer_is_shown(const struct job *job, const struct process *process,
		       const struct transfer *transfer)
{
	return filter_admits(&job->options.filter, process->rank, transfer->code,
			     transfer->peer.rank);
}

uint64_t outstanding_of(const struct job *job, size_t process, uint64_t *oldest)
{
	const struct backlog *backlog = &job->processes[process].backlog;
	uint64_t count = 0;

	*oldest = 0;
	for (size_t i = 0; i < backlog->outstanding_count; i++) {
		const struct transfer *transfer = &backlog->outstanding[i];

		if (transfer->refused ||
		    !transfer_is_shown(job, &job->processes[process], transfer))
			continue;
		count += transfer->count;
		*oldest = max_u64(*oldest, is_pool(transfer) ? 0 : transfer->age);
	}
	return count;
}

uint64_t outstanding_in_job(const struct job *job, uint64_t *oldest)
{
	uint64_t count = 0, age;

	*oldest = 0;
	for (size_t i = 0; i < job->process_count; i++) {
		count += outstanding_of(job, i, &age);
		*oldest = max_u64(*oldest, age);
	}
	return count;
}

static void free_pending(struct process *process)
{
	free(process->backlog.outstanding);
	free(process->backlog.failed);
	free(process->backlog.latest);
	free(process->backlog.history);
}

const struct backlog *backlog_with_history(const struct job *job, const struct process *process)
{
	struct backlog *backlog = (struct backlog *)&process->backlog;
	struct process copy = { .rank = process->rank,
				.path = process->path,
				.host = process->host };
	struct record record;

	if (backlog->history)
		return backlog;
	process_reopen(job, &copy, &record);
	read_backlog(job, &record, &copy, false);
	process_close(&copy, &record);
	backlog->history = copy.backlog.history;
	backlog->history_count = copy.backlog.history_count;
	copy.backlog.history = NULL;
	free_pending(&copy);
	return backlog;
}

const struct part pending_part = { .read = read_pending, .free_process = free_pending };
