/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/mpi_layer.h"

#include <unwind.h>

#include "prov/mpi/queries.h"
#include "prov/mpi/threads.h"
#include "prov/mpi/wrappers.h"
#include "src/job/preload.h"
#include "src/job/settings.h"
#include "src/system/system.h"

static bool has_library;

static _Unwind_Reason_Code find_mpi_frame(struct _Unwind_Context *context, void *found)
{
	*(bool *)found = module_holds(&layer.library, _Unwind_GetIP(context));
	return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool is_called_by_mpi(void)
{
	bool found = false;

	_Unwind_Backtrace(find_mpi_frame, &found);
	return found;
}

static enum mpi_attachment attach_to(const struct dl_phdr_info *library)
{
	if (!setting_value(SETTING_PERF_MPI))
		return MPI_TURNED_OFF;
	if (!library->dlpi_name[0])
		return MPI_IS_STATIC;
	if (!abi_identify(library) || !queries_bind(library))
		return MPI_IS_UNKNOWN;
	return wrappers_install(library) ? MPI_IS_PROTECTED : MPI_ATTACHED;
}

void mpi_layer_attach(void)
{
	static bool is_attaching;
	struct dl_phdr_info library;

	/*
	 * A lock here could deadlock with the dynamic linker's lock, which is held when fiscope's
	 * LD_PRELOAD library calls this.
	 */
	if (layer.record || __atomic_exchange_n(&is_attaching, true, __ATOMIC_ACQUIRE))
		return;
	/* A program may load an MPI, unload it and load it again before it calls it. */
	if (module_find_definer(&library, MPI_LIBRARY_SYMBOL) &&
	    !wrappers_are_installed(&library)) {
		has_library = true;
		layer.library = library;
		layer.attachment = attach_to(&library);
		STORE(layer.phase, layer.attachment == MPI_ATTACHED ? PHASE_WAITING : PHASE_OVER);
		if (is_called_by_mpi())
			layer.loaded_in_mpi = clock_ns(CLOCK_MONOTONIC);
	}
	STORE_RELEASE(is_attaching, false);
}

void mpi_layer_fabric_opened(void)
{
	/* libfabric may have loaded the hook before a rank loaded its MPI. */
	if (!has_library && fiscope_job()->rank >= 0)
		mpi_layer_attach();
	if (has_library && !layer.record &&
	    (layer.loaded_in_mpi || layer.attachment != MPI_ATTACHED))
		layer_open_record();
}

/* A forked child is in PHASE_OVER, and does not inherit the perf ring buffers that this reads. */
void mpi_layer_tick(void)
{
	if (LOAD(layer.phase) != PHASE_OVER)
		task_clocks_tick();
}

/* The child of a process that uses MPI is no rank. */
void mpi_layer_forked(void)
{
	if (!layer.record)
		return;
	layer.phase = PHASE_OVER;
	/* A callback of the job's may have forked, and then the child returns through a wrapper. */
	if (own_mpi_thread)
		task_clock_forked(&own_mpi_thread->computing.clock);
	own_mpi_thread = NULL;
}

bool mpi_layer_is_recording(void)
{
	return LOAD(layer.record) && layer.attachment == MPI_ATTACHED;
}

bool mpi_thread_is_in_call(void)
{
	return own_mpi_thread && own_mpi_thread->frame;
}

bool mpi_layer_has_thread(void)
{
	return mpi_thread_is_in_call() ||
	       (mpi_layer_is_recording() && !LOAD(layer.record->init_ended));
}

uint32_t mpi_current_site(void)
{
	return mpi_thread_is_in_call() ? own_mpi_thread->op->site : 0;
}
