/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_INTERCEPT_H
#define PROV_MPI_INTERCEPT_H

/* What is recorded of every call: its site and its time. A wrapper takes these steps in order. */

#include "prov/mpi/channels.h"
#include "prov/mpi/threads.h"

/*
 * MPI's arguments are all integers and pointers, which x86-64 and aarch64 pass in whole registers and
 * stack slots, so one type fits every function.
 */
typedef int mpi_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t);

enum form { FORM_PLAIN, FORM_LARGE, FORM_COUNT };

extern mpi_function *originals[MPI_CALL_COUNT][FORM_COUNT] __attribute__((visibility("hidden")));

#define MPI_CALL(name, ...) mpi_function wrap_##name;
#define MPI_CALL_C(name, ...) mpi_function wrap_##name, wrap_##name##_c;
#include "src/record/mpi_calls.def"

static inline bool call_is_profiled(enum mpi_kind kind)
{
	return kind != MPI_KIND_INIT && kind != MPI_KIND_FINALIZE;
}

/* Ends a stretch in which the thread may change the layer's state. */
static inline void intercept_release(struct mpi_thread *thread)
{
	if (unlikely(thread->holds_lock))
		pthread_mutex_unlock(&layer.lock);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	thread->is_busy = false;
}

/* Begins such a stretch, and the thread's op. Returns NULL if the call is not to be recorded. */
struct mpi_thread *intercept_enter(enum mpi_call call, const void *frame, uintptr_t return_address);

static inline void intercept_publish(struct mpi_thread *thread, bool is_profiled, bool polls)
{
	struct record_mpi_thread *record = thread->record;

	if (!polls)
		record->polling_since = 0;
	STORE_RELEASE(record->calls, record->calls + 1);
	if (is_profiled && likely(!layer.threads_inside++))
		layer.record->inside_since = max_u64(thread->op->began, layer.last_left);
	intercept_release(thread);
}

/* Begins a second stretch, and ends the op. Returns false if the call was taken for abandoned. */
bool intercept_return(struct mpi_thread *thread, const void *frame, uintptr_t return_address);

void intercept_extend_series(struct mpi_thread *thread);

static inline void intercept_count_time(struct mpi_thread *thread, bool is_profiled,
					enum mpi_op_flag outcome)
{
	struct record_mpi_thread *record = thread->record;
	struct record_mpi_site *site = thread->site;
	struct record_mpi_op *op = thread->op;
	uint64_t began = op->began, ended = op->ended, ns = ended - began;

	op->flags = outcome;
	site->ns += ns;
	site->longest_ns = max_u64(site->longest_ns, ns);
	site->before_ns += elapsed(thread->last_ended, began);
	thread->last_ended = ended;
	if (!is_profiled)
		return;
	if (unlikely(ended >= thread->series.next_instant))
		intercept_extend_series(thread);
	record->ns += ns;
	if (outcome != OP_EMPTY) {
		thread->series.calls++;
		record->polling_since = 0;
		record->site_before_polling = op->site;
		return;
	}
	if (!record->polling_since) {
		record->polls = record->polling_ns = 0;
		record->polling_since = began;
	}
	site->empty++;
	record->polls++;
	record->polling_ns += ns;
}

static inline void intercept_leave(struct mpi_thread *thread, bool is_profiled, bool has_failed)
{
	if (unlikely(has_failed) && thread->to)
		channel_uncount_send(thread->to, thread->op->send_tag);
	if (is_profiled) {
		struct record_mpi_layer *record = layer.record;
		uint64_t since = record->inside_since;
		uint64_t left = layer.last_left = max_u64(layer.last_left, thread->op->ended);

		if (likely(!--layer.threads_inside)) {
			record->inside_since = 0;
			record->inside_ns += left - since;
		}
	}
	thread->frame = NULL;
	intercept_release(thread);
}

#endif
