/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* struct record_message_sample, in src/record/progress.h, defines a message's gap. */
#include "prov/mpi/message_samples.h"

#include "prov/mpi/threads.h"
#include "prov/perf/series.h"
#include "prov/perf/writer.h"

/* A message is sampled only if this much time passes between its post and its completion. */
#define MIN_NOTABLE_NS (100 * NS_PER_US)

/* The layer's lock guards these once several threads call MPI. */
static struct record_message_samples *block;
static uint32_t level, count;
static uint64_t latest_wait_began;

static uint64_t key_of(const struct ended_message *message)
{
	uint32_t self = (uint32_t)layer.record->rank, peer = (uint32_t)message->channel->peer;
	uint64_t ranks =
		message->is_sent ? (uint64_t)self << 32 | peer : (uint64_t)peer << 32 | self;
	uint64_t tags = (uint64_t)(uint32_t)message->channel->tag << 32 | (uint32_t)message->tag;
	uint64_t number = message->is_sent ? message->post->number : message->channel->received;

	return hash_u64(hash_u64(
		hash_u64(hash_u64(hash_u64(message->comm->record->key) + ranks) + tags) + number));
}

static uint64_t wait_of(const struct record_mpi_thread *thread)
{
	const struct record_mpi_op *call = mpi_earlier_call(thread, 0);
	const struct record_mpi_op *before = mpi_earlier_call(thread, 1);
	uint64_t ns = elapsed(call->began, call->ended);

	if (before && before->flags & OP_EMPTY &&
	    elapsed(before->ended, call->began) <= MAX_POLLING_GAP_NS)
		ns += thread->polling_ns + thread->polls * elapsed(before->ended, call->began);
	return ns;
}

static bool only_posts(const struct record_mpi_op *call)
{
	return mpi_calls[call->call].traits & CALL_NONBLOCKING ||
	       mpi_calls[call->call].kind == MPI_KIND_START;
}

/* Finds the sample's gap, by walking back through the thread's latest calls as far as the post. */
static void find_gap(struct record_message_sample *sample, const struct record_mpi_thread *thread,
		     uint64_t posted)
{
	const struct record_mpi_op *call = mpi_earlier_call(thread, 0), *before;
	uint64_t gap_ended = 0, driven_ns = 0;

	for (size_t age = 1; call->began > posted && (before = mpi_earlier_call(thread, age));
	     age++, call = before) {
		if (!only_posts(call)) {
			gap_ended = call->began;
			if (call->destination == RANK_NONE || call->source != RANK_NONE)
				driven_ns += elapsed(call->began, call->ended);
		}
		if (elapsed(before->ended, gap_ended) <= sample->gap_ns)
			continue;
		sample->gap_ns = gap_ended - before->ended;
		sample->gap_ended = gap_ended + series_wall_offset();
		sample->driven_ns = driven_ns;
	}
}

/*
 * Returns whether the thread began another transfer with the peer after the middle of the gap. An
 * earlier one counts as posted before the gap.
 */
static bool has_successor(const struct record_message_sample *sample,
			  const struct record_mpi_thread *thread)
{
	uint64_t middle = sample->gap_ended - series_wall_offset() - sample->gap_ns / 2;
	const struct record_mpi_op *call;

	for (size_t age = 1; (call = mpi_earlier_call(thread, age)) && call->began > middle; age++)
		if (call->destination == sample->peer || call->source == sample->peer)
			return true;
	return false;
}

static void raise_level(void)
{
	uint32_t kept = 0;

	STORE(block->count, 0);
	RELEASE_FENCE();
	STORE(block->level, ++level);
	for (uint32_t i = 0; i < count; i++)
		if (message_is_kept(block->samples[i].key, level))
			block->samples[kept++] = block->samples[i];
	STORE_RELEASE(block->count, count = kept);
}

static void keep(const struct record_message_sample *sample)
{
	while (count == MESSAGE_SAMPLES && level < MESSAGE_LEVEL_MAX)
		raise_level();
	if (count == MESSAGE_SAMPLES || !message_is_kept(sample->key, level))
		return;
	block->samples[count] = *sample;
	STORE_RELEASE(block->count, ++count);
}

static bool has_block(void)
{
	static const struct block start;

	if (!block)
		block = writer_append(NEW_BLOCK(BLOCK_MESSAGE_SAMPLES, start,
						.zeroes = sizeof(*block) - sizeof(start)));
	return block;
}

void message_samples_add(const struct ended_message *message)
{
	const struct mpi_thread *thread = own_mpi_thread;
	const struct record_mpi_op *call = thread->op;
	struct record_message_sample sample;
	uint64_t wait_ns, key;

	/*
	 * A request that ends because it is freed, or its handle is reused, had no wait to sample.
	 */
	if (elapsed(message->post->began, call->ended) < MIN_NOTABLE_NS || !message->comm ||
	    (call != message->post && mpi_calls[call->call].kind != MPI_KIND_COMPLETION) ||
	    !has_block())
		return;
	wait_ns = wait_of(thread->record);
	block->wait_ns += wait_ns;
	block->distinct_wait_ns += call->began != latest_wait_began ? wait_ns : 0;
	latest_wait_began = call->began;
	if (!message_is_kept(key = key_of(message), level))
		return;
	sample = (struct record_message_sample){
		.key = key,
		.bytes = message->bytes,
		.ended = call->ended + series_wall_offset(),
		.wait_ns = wait_ns,
		.post_site = message->post->site,
		.wait_site = call->site,
		.peer = message->channel->peer,
		.requests =
			(uint16_t)(call == message->post ? 1 : min_u64(call->number, UINT16_MAX)),
		.flags = message->is_sent ? MESSAGE_IS_SENT : 0,
	};
	if (call == message->post && call->destination != RANK_NONE && call->source != RANK_NONE)
		sample.requests = 2;
	find_gap(&sample, thread->record, message->post->began);
	if (sample.gap_ns && has_successor(&sample, thread->record))
		sample.flags |= MESSAGE_HAS_SUCCESSOR;
	keep(&sample);
}
