/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=perf: counts and times every call into the process's record. */

#include "prov/perf/perf.h"

#include "prov/perf/publish.h"
#include "src/settings.h"

#define PORT_REFRESH_NS (5 * NS_PER_S)

static struct fiscope_hook perf;
static bool counts_pmu;
static bool prints_summary;

static NOINLINE struct record_octave *add_octave(uint64_t key, struct subject subject,
						 enum metric metric, unsigned int index)
{
	struct record_octave octave = { .subject = subject, .metric = metric, .index = index };

	return writer_intern(key, DRAFT(BLOCK_OCTAVE, octave));
}

/* Each thread has octaves of its own, so adding to one takes no atomic instruction. */
ALWAYS_INLINE void add_sample(const struct fiscope_slots *thread, struct subject subject,
			      enum metric metric, uint64_t ns, uint32_t weight)
{
	unsigned int bucket = histogram_bucket(ns), index = bucket / OCTAVE_BUCKETS;
	struct record_octave *block;
	uint64_t key;

	subject.peer = 0;
	key = block_key(BLOCK_OCTAVE, (uintptr_t)thread,
			subject_bits(subject) | (uint64_t)(index * METRIC_COUNT + metric) << 32);
	block = writer_find(key);
	if (unlikely(!block))
		block = add_octave(key, subject, metric, index);
	if (likely(block))
		octave_add(&block->octave, bucket, ns, weight);
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	if (!fiscope_op_is_transfer(op->code))
		polling_begins(op);
	if (unlikely(counts_pmu) && op->weight)
		pmu_call_begins(op);
	return FISCOPE_PASS;
}

static void done(struct fiscope_op *op)
{
	struct record_cell *cell = op->tally ? cell_of(op->tally) : NULL;

	if (unlikely(counts_pmu) && op->weight && cell)
		pmu_call_ends(op, cell);
	if (!fiscope_op_is_transfer(op->code)) {
		polling_ends(op);
		memory_registered(op);
	}
	if (unlikely(!cell))
		return;
	if (unlikely(op->failed)) {
		failures_call(op);
		return;
	}
	if (op->weight)
		add_sample(op->thread, cell->subject, METRIC_CALL, elapsed(op->start, op->end),
			   op->weight);
	if (unlikely(op->expects_completion && !op->id))
		ATOMIC_ADD(cell->untracked, 1);
}

static void time_completion(const struct fiscope_completion *completion, struct record_cell *cell)
{
	uint64_t ns = elapsed(completion->posted, completion->read->end);
	struct subject subject = cell->subject;

	if (completion->entry.flags & FI_RECV)
		subject.size_class = (uint8_t)size_class_of(completion->entry.len);
	add_sample(completion->read->thread, subject, METRIC_COMPLETION, ns, completion->weight);
	ATOMIC_ADD(cell->latency_weight, completion->weight);
	ATOMIC_ADD(cell->latency_sum, ns * completion->weight);
}

static void complete(const struct fiscope_completion *completion)
{
	struct record_cell *cell = completion->tally ? cell_of(completion->tally) : NULL;
	const struct fiscope_obj *queue = completion->read->obj;

	if (unlikely(completion->error))
		failures_completion(completion);
	else if (completion->match == FISCOPE_MATCH_NONE)
		ATOMIC_ADD(layer_of(queue)->unmatched, 1);
	else if (completion->match == FISCOPE_MATCH_REMOTE)
		ATOMIC_ADD(layer_of(queue)->remote, 1);
	else if (cell && completion->weight)
		time_completion(completion, cell);
	else if (cell && completion->match == FISCOPE_MATCH_AMBIGUOUS)
		ATOMIC_ADD(cell->ambiguous, 1);
	else if (cell && completion->match == FISCOPE_MATCH_ABANDONED)
		ATOMIC_ADD(cell->abandoned, 1);
	if (unlikely(queue->cq_format == FI_CQ_FORMAT_CONTEXT) && cell)
		STORE(cell->lengths_unknown, 1);
}

static void event(const struct fiscope_event *event)
{
	if (event->kind == FISCOPE_EVENT_RULE)
		rules_record(event);
	else if (event->kind == FISCOPE_EVENT_NOTE || event->kind == FISCOPE_EVENT_COUNTER)
		notes_record(event);
	else if (event->kind == FISCOPE_EVENT_NAME)
		identity_name(event);
}

/* The slot remembers which record counted the object, so that a forked child does not. */
static int opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	obj->slots.data[perf.slot] = (void *)(intptr_t)writer_header()->pid;
	ATOMIC_ADD(layer_of(obj)->opened[obj->fclass], 1);
	if (obj->fclass == FISCOPE_CLASS_MR)
		memory_opened(obj);
	if (obj->fclass == FISCOPE_CLASS_DOMAIN) {
		identity_domain(obj);
		ports_watch(obj, op->info);
	}
	return 0;
}

static void closed(struct fiscope_obj *obj)
{
	if ((intptr_t)obj->slots.data[perf.slot] != writer_header()->pid)
		return;
	ATOMIC_ADD(layer_of(obj)->closed[obj->fclass], 1);
	if (obj->fclass == FISCOPE_CLASS_MR)
		memory_closed(obj);
	if (obj->fclass == FISCOPE_CLASS_DOMAIN)
		ports_refresh();
	if (obj->fclass == FISCOPE_CLASS_FABRIC && !obj->inner)
		summary_log_table(obj->hooked);
}

static int start(void)
{
	uint32_t sample = (uint32_t)setting_value(SETTING_PERF_SAMPLE);
	const char *pmu = pmu_start();

	for (size_t i = 0; i < FISCOPE_CLASS_COUNT; i++) {
		perf.ini[i] = opened;
		perf.fini[i] = closed;
	}
	if (setting_value(SETTING_PERF_INNER))
		perf.flags |= FISCOPE_HOOK_INNER;
	prints_summary = setting_value(SETTING_PERF_SUMMARY);
	counts_pmu = pmu;
	fiscope_set_sampling(sample);
	writer_configure(sample, pmu);
	writer_open();
	return 0;
}

static void tick(uint64_t now)
{
	static uint64_t ports_due;
	const struct record_header *header = LOAD_ACQUIRE(writer.header);

	if (!header)
		return;
	writer_beat(now);
	counts_progress(now);
	if (now >= ports_due) {
		ports_due = now + PORT_REFRESH_NS;
		ports_refresh();
	}
	publish_tick(header, now);
}

/* A child that never used the fabric has no record. */
static void stop(void)
{
	if (!LOAD_ACQUIRE(writer.header))
		return;
	ports_refresh();
	writer_exit();
	if (prints_summary)
		summary_print();
}

static void forked(void)
{
	writer_forked();
	if (counts_pmu)
		pmu_forked();
}

static struct fiscope_hook perf = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "perf",
	.flags = FISCOPE_HOOK_SAMPLED,
	.start = start,
	.stop = stop,
	.forked = forked,
	.tick = tick,
	.post = post,
	.done = done,
	.complete = complete,
	.event = event,
	.tally = counts_tally,
	.flights = counts_flights,
};

FISCOPE_HOOK(perf)
