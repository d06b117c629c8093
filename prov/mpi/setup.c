/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file records the calls that start and end MPI. */

#include "prov/mpi/lifetime.h"
#include "prov/mpi/wrapper.h"
#include "prov/perf/user_threads.h"

static void init_begin(struct call *call)
{
	if (!layer.record->init_began)
		layer.record->init_began = call->op->began;
	user_threads_init_began();
}

static void init_end(struct call *call)
{
	user_threads_init_ended();
	if (!call->error)
		lifetime_run_from(call->op->ended);
}

static void finalize_begin(struct call *call)
{
	layer.record->finalize_began = call->op->began;
}

static void finalize_end(struct call *call)
{
	layer.record->finalize_ended = call->op->ended;
	computing_stop(&call->thread->computing);
	STORE_RELEASE(layer.phase, PHASE_OVER);
	fiscope_release();
}

static void abort_begin(struct call *call)
{
	call->op->error_code = call_int(call, ARG_NUMBER);
}

#define HANDLERS_OF_INIT init_begin, init_end
#define HANDLERS_OF_FINALIZE finalize_begin, finalize_end
#define HANDLERS_OF_ABORT abort_begin, nothing
#define HANDLERS_OF_QUERY nothing, nothing
#include "prov/mpi/wrappers.def"
