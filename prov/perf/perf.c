/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The perf hook counts and times every call into the process's record. */

#include "prov/perf/parts.h"

#include "prov/core/store.h"
#include "prov/mpi/mpi_layer.h"
#include "prov/perf/peers.h"
#include "prov/perf/profile.h"
#include "prov/perf/publish.h"
#include "prov/perf/setup_parts.h"
#include "prov/perf/symptom_parts.h"
#include "prov/perf/ticks.h"
#include "src/job/settings.h"
#include "src/system/sanitizer.h"

#define PORT_REFRESH_NS (5 * NS_PER_S)

static struct fiscope_hook perf_hook;
static bool counts_pmu;
static bool prints_summary;

static enum fiscope_verdict post(struct fiscope_op *op)
{
	if (!fiscope_op_is_transfer(op->code)) {
		polling_begins(op);
		waits_call_begins(op);
	}
	profile_call_begins(op);
	if (unlikely(counts_pmu) && op->weight)
		pmu_call_begins(op);
	return FISCOPE_PASS;
}

static void done(struct fiscope_op *op)
{
	struct record_counts *counts = op->totals ? counts_of(op->totals) : NULL;

	if (unlikely(counts_pmu) && op->weight && counts)
		pmu_call_ends(op, counts);
	if (!fiscope_op_is_transfer(op->code)) {
		polling_ends(op);
		memory_registered(op);
	}
	profile_call_ends(op);
	symptoms_call_ends(op);
	if (fiscope_op_is_transfer(op->code))
		setup_transfer_ends(op);
	if (unlikely(!counts))
		return;
	if (unlikely(op->failed))
		failures_call(op);
	else if (unlikely(op->expects_completion && !op->id))
		ATOMIC_ADD(counts->untracked, 1);
}

/* With FI_SOURCE_ERR, a message from an unknown address arrives as an error entry. */
static bool is_from_unknown_source(const struct fiscope_completion *completion)
{
	return completion->error == FI_EADDRNOTAVAIL &&
	       fiscope_op_traits(completion->code) & FISCOPE_RECV;
}

static void complete(const struct fiscope_completion *completion)
{
	struct record_counts *counts = completion->totals ? counts_of(completion->totals) : NULL;
	const struct fiscope_obj *queue = completion->read->obj;

	if (is_from_unknown_source(completion))
		return;
	symptoms_completion(completion);
	if (unlikely(completion->error))
		failures_completion(completion);
	else if (completion->match == FISCOPE_MATCH_NONE)
		ATOMIC_ADD(layer_of(queue)->unmatched, 1);
	else if (completion->match == FISCOPE_MATCH_REMOTE)
		rails_count_remote(NULL, queue, completion->entry.flags & FI_REMOTE_WRITE);
	else if (counts && completion->match == FISCOPE_MATCH_AMBIGUOUS)
		ATOMIC_ADD(counts->ambiguous, 1);
	else if (counts && completion->match == FISCOPE_MATCH_ABANDONED)
		ATOMIC_ADD(counts->abandoned, 1);
	if (unlikely(queue->cq_format == FI_CQ_FORMAT_CONTEXT) && counts)
		STORE(counts->lengths_unknown, 1);
}

static void time_call(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight)
{
	times_call(thread, totals, ns, weight);
	profile_transfer_timed(thread, counts_of(totals)->category, ns, weight);
}

/* Undoes post() for a call that longjmp() or an exception left, and that gets no done(). */
static void call_left(const struct fiscope_event *event)
{
	peers_call_left();
	polling_call_left(event->call.blocking);
	waits_call_left(event->call.blocking, event->call.obj_id);
	profile_call_left(event->call.thread);
}

static void event(const struct fiscope_event *event)
{
	if (event->kind == FISCOPE_EVENT_RULE)
		rules_record(event);
	else if (event->kind == FISCOPE_EVENT_NOTE || event->kind == FISCOPE_EVENT_COUNTER)
		notes_record(event);
	else if (event->kind == FISCOPE_EVENT_NAME)
		identity_name(event);
	else if (event->kind == FISCOPE_EVENT_CONNECTION)
		waits_end_connecting(event->obj->fid, NULL);
	else if (event->kind == FISCOPE_EVENT_CALL_LEFT)
		call_left(event);
	if (event->kind == FISCOPE_EVENT_NAME)
		polling_may_begin();
}

/* The object stores the pid that counted it, so that a forked child does not count its close. */
static int opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	obj->slots.data[perf_slot] = (void *)(intptr_t)writer_header()->pid;
	ATOMIC_ADD(layer_of(obj)->opened[obj->fclass], 1);
	if (obj->fclass == FISCOPE_CLASS_FABRIC)
		mpi_layer_fabric_opened();
	rails_opened(obj, op);
	setup_opened(obj, op);
	if (obj->fclass == FISCOPE_CLASS_MR)
		memory_opened(obj);
	if (op)
		growth_raised(obj->fclass, op);
	if (op && obj->fclass == FISCOPE_CLASS_DOMAIN) {
		identity_domain(obj);
		ports_watch(obj, op->info);
	}
	return 0;
}

static void closed(struct fiscope_obj *obj)
{
	if ((intptr_t)obj->slots.data[perf_slot] != writer_header()->pid)
		return;
	ATOMIC_ADD(layer_of(obj)->closed[obj->fclass], 1);
	rails_closed(obj);
	setup_closed(obj);
	if (obj->fclass == FISCOPE_CLASS_MR)
		memory_closed(obj);
	if (obj->fclass == FISCOPE_CLASS_EP)
		waits_end_connecting(obj->fid, NULL);
	if (obj->fclass == FISCOPE_CLASS_DOMAIN)
		port_counters_read_last();
	if (obj->fclass == FISCOPE_CLASS_FABRIC && !obj->inner)
		summary_log_table(obj->hooked);
}

static int start(void)
{
	uint32_t sample = (uint32_t)setting_value(SETTING_PERF_SAMPLE);
	const char *pmu = pmu_start();

	perf_slot = perf_hook.slot;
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
	cpu_wait_open();
	local_work_open();
	profile_start();
	ending_start();
	setup_start();
	return 0;
}

static void tick(uint64_t now)
{
	static uint64_t ports_due;
	const struct record_header *header = LOAD_ACQUIRE(writer.header);

	if (!header)
		return;
	sanitizer_ignore_begin();
	local_work_tick(now);
	binding_tick(now);
	mpi_layer_tick();
	writer_heartbeat(now);
	series_follow_wall_clock(now);
	counts_progress(now);
	polling_tick(now);
	activity_tick(now);
	setup_tick(now);
	if (now >= ports_due) {
		ports_due = now + PORT_REFRESH_NS;
		port_counters_read();
	}
	publish_tick();
	sanitizer_ignore_end();
}

/* A child that never used the fabric has no record. */
static void stop(void)
{
	if (!LOAD_ACQUIRE(writer.header))
		return;
	port_counters_read_last();
	writer_exit();
	if (prints_summary)
		summary_print();
}

/*
 * tick() stops while no fabric is open, and so does the heartbeat. RECORD_IDLE keeps a reader from
 * reporting the process as stopped.
 */
static void idle(bool is_idle)
{
	struct record_header *header = LOAD_ACQUIRE(writer.header);

	if (!header)
		return;
	writer_heartbeat(fiscope_now());
	if (is_idle)
		__atomic_fetch_or(&header->flags, RECORD_IDLE, __ATOMIC_RELEASE);
	else
		__atomic_fetch_and(&header->flags, ~(uint64_t)RECORD_IDLE, __ATOMIC_RELEASE);
	if (is_idle)
		publish_idle();
}

/* The core itself counts and tracks the calls that succeed. */
static unsigned int wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code UNUSED)
{
	return FISCOPE_WANT_SOME_CALLS;
}

static void forked(void)
{
	writer_forked();
	peers_forked();
	activity_forked();
	local_work_forked();
	binding_forked();
	cpu_wait_forked();
	growth_forked();
	setup_forked();
	profile_forked();
	mpi_layer_forked();
	if (counts_pmu)
		pmu_forked();
}

static struct fiscope_hook perf_hook = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "perf",
	.start = start,
	.stop = stop,
	.forked = forked,
	.tick = tick,
	.post = post,
	.done = done,
	.complete = complete,
	.event = event,
	.wants = wants,
	.observe = ticks_observe,
	.sample = profile_sample,
	.idle = idle,
	.peer_removed = peers_removed,
	.store = &(const struct fiscope_store){ RECORD_VERSION, counts_totals, counts_transfers,
						time_call, times_completion, rails_count_remote },
};

FISCOPE_API struct fi_provider *fi_prov_ini(void);

/*
 * libfabric calls this as it starts, often within MPI_Init. fiscope's LD_PRELOAD library calls it
 * as libraries load.
 */
struct fi_provider *fi_prov_ini(void)
{
	struct fi_provider *provider = fiscope_register(&perf_hook);

	if (provider) {
		mpi_layer_attach();
		setup_loaded();
	}
	return provider;
}
