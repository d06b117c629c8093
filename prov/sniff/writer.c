/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/writer.h"

#include <string.h>

#include <fiscope/hook.h>

#include "prov/sniff/file.h"
#include "prov/sniff/queue.h"
#include "src/system/system.h"
#include "src/text/units.h"

#define SHORTEST_REST_NS (NS_PER_MS / 2)
#define LONGEST_REST_NS (4 * NS_PER_MS)
/* The writer does not sleep after it finds the pool this full. */
#define BUSY_SHARE 0.125
/*
 * The core stops calling writer_tick() when the application's last thread ends. The writer exits
 * this long afterwards, so as not to keep the process alive.
 */
#define ORPHANED_NS (500 * NS_PER_MS)
/* Closing the last fabric waits this long for the thread to end. */
#define IDLE_TIMEOUT_NS (100 * NS_PER_MS)
/* At exit the process waits at most this long for a write that makes no progress. */
#define STOP_TIMEOUT_NS (10 * NS_PER_S)

static struct writer {
	bool wanted; /* This is false in a forked child until it has a frame. */
	bool running;
	bool idle; /* No fabric is open. */
	bool stopping;
	bool finished;
	uint64_t ticked_at;
	uint64_t counted;
} writer;

static void run(void *arg UNUSED)
{
	for (uint64_t rest = SHORTEST_REST_NS;;) {
		bool last = LOAD_ACQUIRE(writer.stopping);
		bool idle = LOAD_ACQUIRE(writer.idle);
		double share = queues_drain(file_add);

		file_flush(last);
		if (last) {
			STORE_RELEASE(writer.finished, true);
			return;
		}
		if (idle ||
		    (share == 0 && elapsed(LOAD(writer.ticked_at), fiscope_now()) > ORPHANED_NS)) {
			STORE_RELEASE(writer.running, false);
			return;
		}
		rest = share < BUSY_SHARE / 8 ? min_u64(2 * rest, LONGEST_REST_NS) :
						SHORTEST_REST_NS;
		if (share < BUSY_SHARE)
			sleep_ns(rest);
	}
}

/* Returns whether there is a writer. */
static bool keep_running(uint64_t now)
{
	int error;

	STORE(writer.ticked_at, now);
	if (__atomic_exchange_n(&writer.running, true, __ATOMIC_ACQ_REL))
		return true;
	error = fiscope_spawn("fiscope-sniff", run, NULL);
	if (!error)
		return true;
	STORE_RELEASE(writer.running, false);
	if (!LOAD(writer.stopping))
		fiscope_warn("sniff-no-thread",
			     "sniff cannot start its writer (%s), and drops frames",
			     strerror(-error));
	return false;
}

static bool is_wanted(void)
{
	struct queue_totals queues = queues_totals();

	return writer.wanted || queues.queued || queues.dropped;
}

void writer_start(void)
{
	writer.wanted = true;
	keep_running(fiscope_now());
}

static void count(const char *name, const char *meaning, uint64_t value)
{
	fiscope_emit(&(struct fiscope_event){
		.kind = FISCOPE_EVENT_COUNTER, .name = name, .text = meaning, .value = value });
}

static void report(struct file_totals file, uint64_t dropped)
{
	count("sniff-frames", "frames that sniff wrote", file.written);
	count("sniff-dropped", "frames that sniff dropped", dropped);
	if (file.overwritten)
		count("sniff-overwritten", "frames that later files of a ring replaced",
		      file.overwritten);
}

static void report_changes(void)
{
	struct file_totals file = file_totals();
	uint64_t dropped = queues_totals().dropped + file.refused;
	uint64_t total = file.written + dropped;

	if (__atomic_exchange_n(&writer.counted, total, __ATOMIC_RELAXED) != total)
		report(file, dropped);
}

void writer_tick(uint64_t now)
{
	if (!is_wanted() || LOAD(writer.idle))
		return;
	keep_running(now);
	report_changes();
}

void writer_idle(bool idle)
{
	uint64_t began = fiscope_now();

	STORE_RELEASE(writer.idle, idle);
	if (!is_wanted() || LOAD(writer.stopping) || !keep_running(began) || !idle)
		return;
	while (LOAD_ACQUIRE(writer.running) && elapsed(began, fiscope_now()) < IDLE_TIMEOUT_NS)
		sleep_ns(SHORTEST_REST_NS);
	report_changes();
}

static void await_writer(void)
{
	uint64_t moved_at = fiscope_now(), moved = 0;

	STORE_RELEASE(writer.stopping, true);
	while (!LOAD_ACQUIRE(writer.finished)) {
		struct file_totals file = file_totals();

		/* A process that has entered a new pid namespace can start no thread. */
		if (!keep_running(fiscope_now()))
			run(NULL);
		if (file.written + file.refused != moved) {
			moved = file.written + file.refused;
			moved_at = fiscope_now();
		} else if (elapsed(moved_at, fiscope_now()) > STOP_TIMEOUT_NS) {
			fiscope_warn("sniff-unfinished",
				     "the disk took nothing for %s, so the capture lacks its last "
				     "frames and its totals",
				     format_ns(STOP_TIMEOUT_NS).text);
			return;
		}
		sleep_ns(SHORTEST_REST_NS);
	}
}

void writer_stop(void)
{
	struct queue_totals queues;
	struct file_totals file;
	uint64_t seen;

	if (!is_wanted())
		return;
	await_writer();
	file = file_totals();
	queues = queues_totals();
	seen = queues.queued + queues.dropped;
	report(file, seen - file.written);
	if (queues.dropped)
		fiscope_warn("sniff-overrun",
			     "sniff dropped %s of %s frames that came faster than it could write "
			     "them; narrow FI_SNIFF_FILTER, or raise FI_SNIFF_BUFFER",
			     format_count(queues.dropped).text, format_count(seen).text);
}

void writer_forked(void)
{
	writer = (struct writer){ 0 };
	file_forked();
	queues_forked();
}
