/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=perf: counts and times every call into the process's record. */

#include "prov/perf/perf.h"

#include "prov/perf/publish.h"
#include "src/settings.h"

#define PORT_REFRESH_NS (5 * NS_PER_S)

static bool counts_pmu;
static bool prints_summary;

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
	if (unlikely(op->failed))
		failures_call(op);
	else if (unlikely(op->expects_completion && !op->id))
		ATOMIC_ADD(cell->untracked, 1);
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
	if (event->kind == FISCOPE_EVENT_NAME)
		polling_may_begin();
}

/* The slot remembers which record counted the object, so that a forked child does not. */
static int opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	obj->slots.data[perf_hook.slot] = (void *)(intptr_t)writer_header()->pid;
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
	if ((intptr_t)obj->slots.data[perf_hook.slot] != writer_header()->pid)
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
		perf_hook.ini[i] = opened;
		perf_hook.fini[i] = closed;
	}
	if (setting_value(SETTING_PERF_INNER))
		perf_hook.flags |= FISCOPE_HOOK_INNER;
	prints_summary = setting_value(SETTING_PERF_SUMMARY);
	counts_pmu = pmu;
	if (counts_pmu)
		perf_hook.flags |= FISCOPE_HOOK_TIMED;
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
	polling_tick(now);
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
	times_forked();
	if (counts_pmu)
		pmu_forked();
}

struct fiscope_hook perf_hook = {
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
	.time_call = times_call,
	.time_completion = times_completion,
};

FISCOPE_HOOK(perf_hook)
