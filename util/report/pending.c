/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/pending.h"

#include <stdlib.h>

#define LATEST_KEPT 8
/* A run of refusals has ended if there was none for this long. */
#define REFUSAL_PAUSE_NS (500 * NS_PER_MS)

struct reading {
	const struct job *job;
	const struct record *record;
	const struct tag_layout *layout;
	struct backlog *backlog;
};

struct bundle {
	const struct fiscope_flight *oldest;
	uint64_t count;
};

static int by_kind(const void *left, const void *right)
{
	const struct fiscope_flight *a = ((const struct bundle *)left)->oldest;
	const struct fiscope_flight *b = ((const struct bundle *)right)->oldest;
	const uint64_t keys[][2] = {
		{ a->code, b->code },	  { a->peer_id, b->peer_id },
		{ a->len, b->len },	  { a->tag, b->tag },
		{ a->ignore, b->ignore }, { flight_state(a), flight_state(b) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return compare_u64(keys[i][0], keys[i][1]);
	return 0;
}

/* Times may be a tick coarse, and stamps settle the ties within one queue. */
static int oldest_first(const void *left, const void *right)
{
	const struct fiscope_flight *a = ((const struct bundle *)left)->oldest;
	const struct fiscope_flight *b = ((const struct bundle *)right)->oldest;

	return a->posted != b->posted ? compare_u64(a->posted, b->posted) :
					compare_u64(a->stamp, b->stamp);
}

static void fold(void *into, const void *from)
{
	struct bundle *sum = into;
	const struct bundle *bundle = from;

	sum->count += bundle->count;
	if (oldest_first(bundle, sum) < 0)
		sum->oldest = bundle->oldest;
}

static struct transfer transfer_of(const struct reading *reading, const struct bundle *bundle)
{
	const struct fiscope_flight *flight = bundle->oldest;
	struct transfer transfer = {
		.code = flight->code,
		.state = flight_state(flight),
		.multi_receive = flight->flags & FISCOPE_FLIGHT_MULTI_RECV,
		.probe = flight->flags & FISCOPE_FLIGHT_PROBE,
		.count = bundle->count,
		.len = flight->len,
		.tag = flight->tag,
		.ignore = flight->ignore,
		.age = elapsed(flight->posted, reading->record->now),
		.peer = *job_peer(reading->job, flight->peer_id),
		.mpi = tag_decode(reading->layout, flight),
	};
	const struct mpi_envelope *mpi = &transfer.mpi;

	if (!flight->peer_id && mpi->has_source && mpi->source != MPI_ANY && !mpi->communicator)
		transfer.peer.rank = mpi->source;
	return transfer;
}

static void keep_outstanding(const struct reading *reading, struct bundle *bundles, size_t count)
{
	struct backlog *backlog = reading->backlog;

	if (!count)
		return;
	count = coalesce(bundles, count, sizeof(*bundles), by_kind, fold);
	qsort(bundles, count, sizeof(*bundles), oldest_first);
	for (size_t i = 0; i < count; i++)
		*PUSH(backlog->outstanding, backlog->outstanding_count) =
			transfer_of(reading, &bundles[i]);
}

/* If the table still holds a failure, the history ends there. */
static void keep_latest(const struct reading *reading, struct bundle *bundles, size_t count)
{
	struct backlog *backlog = reading->backlog;
	size_t runs = 0, end = 0;

	if (count)
		qsort(bundles, count, sizeof(*bundles), oldest_first);
	for (size_t i = 0; i < count; i++) {
		const struct fiscope_flight *flight = bundles[i].oldest;

		if (runs && !by_kind(&bundles[runs - 1], &bundles[i]))
			fold(&bundles[runs - 1], &bundles[i]);
		else
			bundles[runs++] = bundles[i];
		if (!end && backlog->has_failures && !(flight->flags & FISCOPE_FLIGHT_PROBE) &&
		    flight_state(flight) == FISCOPE_FLIGHT_FAILED)
			end = runs;
	}
	end = end ? end : runs;
	for (size_t i = end - min_u64(end, LATEST_KEPT); i < end; i++)
		*PUSH(backlog->latest, backlog->latest_count) = transfer_of(reading, &bundles[i]);
}

static void read_flights(const struct reading *reading)
{
	const struct record *record = reading->record;
	struct bundle *open = NULL, *done = NULL;
	size_t open_count = 0, done_count = 0;
	uint64_t last_post = record->header->started;

	RECORD_EACH (record_flights, block, record->header, BLOCK_FLIGHTS) {
		for (size_t i = 0; i < record_flight_count(block); i++) {
			struct bundle bundle = { &block->flights[i], 1 };
			enum fiscope_flight_state state = flight_state(bundle.oldest);

			if (state == FISCOPE_FLIGHT_UNUSED ||
			    bundle.oldest->flags & FISCOPE_FLIGHT_INNER)
				continue;
			if (!(bundle.oldest->flags & FISCOPE_FLIGHT_PROBE))
				last_post = max_u64(last_post, bundle.oldest->posted);
			if (state == FISCOPE_FLIGHT_PENDING)
				*PUSH(open, open_count) = bundle;
			else
				*PUSH(done, done_count) = bundle;
		}
	}
	reading->backlog->since_post = elapsed(last_post, record->now);
	keep_outstanding(reading, open, open_count);
	keep_latest(reading, done, done_count);
	free(open);
	free(done);
}

/* A refusal that came after the latest post is one that the caller is still trying to get past. */
static void read_refusals(const struct reading *reading)
{
	const struct record *record = reading->record;
	struct backlog *backlog = reading->backlog;

	RECORD_EACH (record_stall, stall, record->header, BLOCK_STALL) {
		if (!is_own_transfer(stall->subject) || record->state == PROCESS_EXITED ||
		    elapsed(stall->last, record->header->heartbeat) > REFUSAL_PAUSE_NS ||
		    elapsed(stall->last, record->now) + FISCOPE_TICK_NS * 2ULL >
			    backlog->since_post)
			continue;
		*PUSH(backlog->outstanding, backlog->outstanding_count) = (struct transfer){
			.code = stall->subject.code,
			.refused = true,
			.count = stall->count,
			.len = size_class_limit(stall->subject.size_class),
			.age = elapsed(stall->first, record->now),
			.peer = *job_peer(reading->job, stall->subject.peer),
		};
	}
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct pending *pending = job->pending =
		job->pending ? job->pending : must_calloc(1, sizeof(*pending));
	const struct record_header *header = record->header;
	struct backlog *backlog = PUSH(pending->backlogs, pending->count);
	struct reading reading = { job, record, tag_layout_of(header), backlog };

	backlog->has_polled = header->last_poll;
	backlog->blocked = header->waiting;
	backlog->since_poll = elapsed(max_u64(header->last_poll, header->started), record->now);
	RECORD_EACH (record_error, error, header, BLOCK_ERROR)
		backlog->has_failures |=
			is_own_transfer(error->subject) && !error_is_routine(error);
	RECORD_EACH (record_cell, cell, header, BLOCK_CELL)
		backlog->untracked += is_own_transfer(cell->subject) ? cell->untracked : 0;
	read_flights(&reading);
	read_refusals(&reading);
}

bool transfer_is_shown(const struct job *job, const struct process *process,
		       const struct transfer *transfer)
{
	return filter_admits(&job->options.filter, process->rank, transfer->code,
			     transfer->peer.rank);
}

uint64_t outstanding_of(const struct job *job, size_t process, uint64_t *oldest)
{
	const struct backlog *backlog = &job->pending->backlogs[process];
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

struct phrase phrase_envelope(const struct mpi_envelope *envelope)
{
	struct phrase phrase = { "" };

	if (!envelope->known)
		return phrase;
	if (envelope->any_tag)
		phrase_append(&phrase, "any tag");
	else
		phrase_append(&phrase, "%stag %d", envelope->internal ? "collective " : "",
			      envelope->tag);
	if (envelope->has_source && envelope->source != MPI_ANY)
		phrase_append(&phrase, " from source %d", envelope->source);
	if (envelope->has_communicator && envelope->communicator)
		phrase_append(&phrase, " on communicator %u", envelope->communicator);
	else if (envelope->has_communicator)
		phrase_append(&phrase, " on MPI_COMM_WORLD");
	return phrase;
}

static void json_known(struct json *json, const char *key, bool known, int64_t value)
{
	if (known)
		json_int(json, key, value);
	else
		json_null(json, key);
}

static void json_envelope(struct json *json, const struct mpi_envelope *envelope)
{
	if (!envelope->known) {
		json_null(json, "mpi");
		return;
	}
	json_open_object(json, "mpi");
	json_known(json, "communicator", envelope->has_communicator, envelope->communicator);
	json_known(json, "source", envelope->has_source && envelope->source != MPI_ANY,
		   envelope->source);
	json_known(json, "tag", !envelope->any_tag, envelope->tag);
	json_bool(json, "collective", envelope->internal);
	json_close_object(json);
}

void json_transfer(struct json *json, int rank, const struct transfer *transfer)
{
	json_open_object(json, NULL);
	json_int(json, "rank", rank);
	json_string(json, "op", fiscope_op_name(transfer->code));
	if (has_tag(transfer)) {
		json_hex(json, "tag", transfer->tag);
		json_hex(json, "ignore", transfer->ignore);
	} else {
		json_null(json, "tag");
		json_null(json, "ignore");
	}
	json_uint(json, "len", transfer->len);
	json_peer(json, &transfer->peer);
	json_uint(json, "age_ns", transfer->age);
	json_uint(json, "count", transfer->count);
	json_envelope(json, &transfer->mpi);
	if (transfer->state > FISCOPE_FLIGHT_PENDING)
		json_bool(json, "failed", transfer->state == FISCOPE_FLIGHT_FAILED);
	else if (!transfer->refused)
		json_bool(json, "pool", is_pool(transfer));
	json_close_object(json);
}

static void print_text(const struct job *job, FILE *out)
{
	uint64_t oldest, count = outstanding_in_job(job, &oldest);

	if (oldest)
		fprintf(out,
			"\nOutstanding: %s, the oldest for %s. 'fiscope pending' lists them.\n",
			phrase_count(count, "operation").text, words_of_ns(oldest).text);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "pending");
	for (size_t place = 0; place < job->process_count; place++) {
		const struct process *process = &job->processes[job->by_rank[place]];
		const struct backlog *backlog = &job->pending->backlogs[job->by_rank[place]];

		for (size_t i = 0; i < backlog->outstanding_count; i++)
			if (!backlog->outstanding[i].refused &&
			    transfer_is_shown(job, process, &backlog->outstanding[i]))
				json_transfer(json, process->rank, &backlog->outstanding[i]);
	}
	json_close_array(json);
}

static void free_pending(struct job *job)
{
	struct pending *pending = job->pending;

	if (!pending)
		return;
	for (size_t i = 0; i < pending->count; i++) {
		free(pending->backlogs[i].outstanding);
		free(pending->backlogs[i].latest);
	}
	for (size_t i = 0; i < pending->verdict_count; i++) {
		free(pending->verdicts[i].text);
		free(pending->verdicts[i].ranks);
	}
	free(pending->backlogs);
	free(pending->verdicts);
	free(pending);
}

const struct section pending_section = { merge, waits_judge, print_text, print_json, free_pending };
