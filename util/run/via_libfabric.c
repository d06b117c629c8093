/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements 'fiscope run --via-libfabric'. */

#include <stdlib.h>
#include <string.h>

#include "src/record/mpi.h"
#include "src/record/reader.h"
#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/mpi.h"

static bool chose_windows;

static void export(const char *name, const char *value, void *run)
{
	chose_windows |= !strcmp(name, "OMPI_MCA_osc");
	run_export(run, name, value);
}

/*
 * A script or srun may hide which MPI runs. Each MPI ignores the others' variables, so all are set.
 */
static int prepare(struct run *run, const struct run_option *options)
{
	unsigned int families = MPI_OPEN_MPI | MPI_INTEL;
	char *intel;

	if (!options[0].value)
		return 0;
	intel = mpi_intel_provider_dir(run->command);
	/* Intel MPI derives from MPICH, but reads MPICH's variables differently. */
	if (!intel)
		families |= MPI_MPICH;
	if (mpi_is_open_mpi_4(run->command))
		families |= MPI_OPEN_MPI_4;
	mpi_each_libfabric_setting(families, run->command, export, run);
	run_export(run, VIA_LIBFABRIC_VARIABLE, "1");
	free(intel);
	return 0;
}

static bool creates_window(enum mpi_call call)
{
	return call == CALL_Win_create || call == CALL_Win_create_dynamic ||
	       call == CALL_Win_allocate || call == CALL_Win_allocate_shared;
}

static void find_failed_window(const char *path, void *found)
{
	struct record record;

	if (*(bool *)found || record_load(&record, path))
		return;
	RECORD_EACH (record_mpi_site, site, record.header, BLOCK_MPI_SITE)
		*(bool *)found |= site->errors && creates_window(site->call);
	/* With the default error handler, the call that fails never returns. */
	RECORD_EACH (record_mpi_thread, thread, record.header, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *call = mpi_latest_call(thread);

		*(bool *)found |= call && !call->ended && creates_window(call->call);
	}
	record_free(&record);
}

static void finish(struct run *run)
{
	bool window_failed = false;

	if (chose_windows && run->status && run->launcher.rank <= 0)
		record_dir_each(run->dir, find_failed_window, &window_failed);
	if (window_failed)
		say("the job ended while creating a window: Open MPI 4 sends windows through libfabric "
		    "only if they are not shared and MPI_THREAD_MULTIPLE is off; "
		    "OMPI_MCA_osc=sm,rdma leaves them outside");
}

RUN_STEP(.options = { { "via-libfabric", NULL,
			"reroute all of MPI through libfabric, for rules; it changes the times",
			NULL } },
	 .prepare = prepare, .finish = finish)
