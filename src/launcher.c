/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system.h"
#include "src/text.h"

#define ANCESTORS_SEARCHED 8

/* An MPI launcher inside a Slurm allocation leaves Slurm's variables set, so it comes first. */
static const char *const rank_names[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID",
					  "SLURM_PROCID",	  NULL };
static const char *const size_names[] = { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
					  "SLURM_STEP_NUM_TASKS", NULL };
static const char *const local_rank_names[] = { "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
						"PMI_LOCAL_RANK", "SLURM_LOCALID", NULL };

static int first_number(const char *const *names)
{
	for (; *names; names++) {
		const char *text = secure_getenv(*names);
		char *end = NULL;
		long number = text ? strtol(text, &end, 10) : -1;

		if (number >= 0 && number < INT_MAX && end != text && !*end)
			return (int)number;
	}
	return -1;
}

static long parent_of(long pid)
{
	char stat[512];
	const char *after_name;

	read_small_file(stat, sizeof(stat), "/proc/%ld/stat", pid);
	after_name = strrchr(stat, ')');
	return after_name && strlen(after_name) > 4 ? strtol(after_name + 4, NULL, 10) : 0;
}

/* Hydra exports no job id, but all its proxies are given the same control port. */
static bool find_hydra_job(char *job, size_t size)
{
	static const char option[] = "--control-port";
	long pid = getppid();

	for (int i = 0; i < ANCESTORS_SEARCHED && pid > 1; i++, pid = parent_of(pid)) {
		char args[1024];
		ssize_t len = read_small_file(args, sizeof(args), "/proc/%ld/cmdline", pid);
		const char *found =
			len > 0 ? memmem(args, (size_t)len, option, sizeof(option)) : NULL;

		if (found) {
			snprintf(job, size, "hydra-%s", found + sizeof(option));
			return true;
		}
	}
	return false;
}

static void find_job(struct launcher *launcher)
{
	const char *pmix = secure_getenv("PMIX_NAMESPACE");
	const char *pmi = secure_getenv("PMI_JOBID");
	const char *slurm = secure_getenv("SLURM_JOB_ID");
	const char *step = secure_getenv("SLURM_STEP_ID");
	char *job = launcher->job;
	size_t size = sizeof(launcher->job);

	if (pmix || pmi)
		text_copy(job, size, pmix ? pmix : pmi);
	else if (launcher->rank >= 0 && find_hydra_job(job, size))
		return;
	else if (slurm)
		snprintf(job, size, "slurm-%s%s%s", slurm, step ? "." : "", step ? step : "");
	else if (launcher->rank >= 0)
		snprintf(job, size, "%s-%d", launcher->host, getppid());
}

void launcher_read(struct launcher *launcher)
{
	memset(launcher, 0, sizeof(*launcher));
	gethostname(launcher->host, sizeof(launcher->host) - 1);
	launcher->rank = first_number(rank_names);
	launcher->size = first_number(size_names);
	launcher->local_rank = first_number(local_rank_names);
	find_job(launcher);
}
