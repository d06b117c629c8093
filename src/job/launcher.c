/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/job/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"

#define ANCESTORS_SEARCHED 8
#define NAME_JOB(launcher, ...) snprintf((launcher)->job, sizeof((launcher)->job), __VA_ARGS__)

/* A convention names the variables that one launcher sets. Any of them may be NULL. */
struct convention {
	const char *marker; /* The convention applies only if this variable is set. */
	const char *rank;
	const char *size;
	const char *local_rank;
	const char *job;
	const char *job_prefix;
	/* This function names the job if no variable does. */
	bool (*name_job)(struct launcher *launcher);
};

static const char *text_of(const char *variable)
{
	const char *text = variable ? secure_getenv(variable) : NULL;

	return text && *text ? text : NULL;
}

static int number_of(const char *variable)
{
	const char *text = text_of(variable);
	char *end = NULL;
	long number = text ? strtol(text, &end, 10) : -1;

	return number >= 0 && number < INT_MAX && !*end ? (int)number : -1;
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
static bool name_hydra_job(struct launcher *launcher)
{
	static const char option[] = "--control-port";
	long pid = getppid();

	for (int i = 0; i < ANCESTORS_SEARCHED && pid > 1; i++, pid = parent_of(pid)) {
		char args[1024];
		ssize_t len = read_small_file(args, sizeof(args), "/proc/%ld/cmdline", pid);
		const char *found =
			len > 0 ? memmem(args, (size_t)len, option, sizeof(option)) : NULL;

		if (found) {
			NAME_JOB(launcher, "hydra-%s", found + sizeof(option));
			return true;
		}
	}
	return false;
}

static bool name_slurm_job(struct launcher *launcher)
{
	const char *job = text_of("SLURM_JOB_ID"), *step = text_of("SLURM_STEP_ID");

	if (job)
		NAME_JOB(launcher, "slurm-%s%s%s", job, step ? "." : "", step ? step : "");
	return job;
}

/* Slurm's cray_shasta plug-in gives every step of a job the same PMI_JOBID. */
static bool name_pmi_job(struct launcher *launcher)
{
	const char *job = text_of("PMI_JOBID"), *slurm_job = text_of("SLURM_JOB_ID");

	if (!job)
		return launcher->rank >= 0 && name_hydra_job(launcher);
	if (slurm_job && !strcmp(job, slurm_job))
		return name_slurm_job(launcher);
	TEXT_COPY(launcher->job, job);
	return true;
}

/* torchrun's id is "none" in every run, unless the user or --standalone chose one. */
static bool name_torchrun_job(struct launcher *launcher)
{
	const char *id = text_of("TORCHELASTIC_RUN_ID");

	if (!id || !strcmp(id, "none"))
		return false;
	NAME_JOB(launcher, "torchrun-%s", id);
	return true;
}

/* Successive runs share this name, so it is used only if the ranks are on several hosts. */
static bool name_by_rendezvous(struct launcher *launcher)
{
	const char *port = text_of("MASTER_PORT");

	if (launcher->rank < 0 || number_of("LOCAL_WORLD_SIZE") == launcher->size)
		return false;
	NAME_JOB(launcher, "torch-%s-%s", text_of("MASTER_ADDR"), port ? port : "");
	return true;
}

/* A launcher inherits the variables of those that started it, so likely inner ones come first. */
static const struct convention conventions[] = {
	{ "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK",
	  .name_job = name_torchrun_job },
	{ NULL, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
	  .job = "PMIX_NAMESPACE" },
	{ "I_MPI_HYDRA_UUID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", .job = "I_MPI_HYDRA_UUID",
	  .job_prefix = "impi-" },
	{ "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", .name_job = name_pmi_job },
	{ NULL, "PMIX_RANK", .job = "PMIX_NAMESPACE" },
	{ NULL, "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", .name_job = name_pmi_job },
	{ NULL, "PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", .name_job = name_pmi_job },
	{ NULL, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", .job = "FLUX_JOB_ID",
	  .job_prefix = "flux-" },
	{ NULL, "PALS_RANKID", NULL, "PALS_LOCAL_RANKID", .job = "PALS_APID",
	  .job_prefix = "pals-" },
	{ NULL, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
	  .name_job = name_slurm_job },
	{ NULL, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK",
	  .job = "LSB_JOBID", .job_prefix = "lsf-" },
	{ .job = "PBS_JOBID", .job_prefix = "pbs-" },
	/* DeepSpeed, Kubeflow and scripts set PyTorch's variables without torchrun. */
	{ "MASTER_ADDR", "RANK", "WORLD_SIZE", "LOCAL_RANK", .name_job = name_by_rendezvous },
};

#define CONVENTIONS_END (conventions + ARRAY_SIZE(conventions))

/* Open MPI 4 gives a process that no launcher started the variables of a job of one. */
static bool is_singleton(const struct convention *convention)
{
	const char *starter = text_of("OMPI_MCA_ess");

	return convention->job && !strcmp(convention->job, "PMIX_NAMESPACE") && starter &&
	       !strcmp(starter, "singleton");
}

static bool applies(const struct convention *convention)
{
	if (is_singleton(convention))
		return false;
	return !convention->marker || text_of(convention->marker);
}

/*
 * Slurm calls a batch script rank 0, so a client and a server that it starts would both be rank 0.
 */
static bool is_batch_script(const struct convention *convention)
{
	return convention->name_job == name_slurm_job && text_of("SLURM_JOB_NODELIST") &&
	       !text_of("SLURM_STEP_ID");
}

/*
 * Returns the innermost launcher's convention, or NULL. One launcher may follow several
 * conventions, as srun does with PMIx, so those that agree on the rank supply a missing size or
 * local rank.
 */
static const struct convention *find_rank(struct launcher *launcher)
{
	const struct convention *innermost = NULL;

	for (const struct convention *convention = conventions; convention < CONVENTIONS_END;
	     convention++) {
		int rank = applies(convention) ? number_of(convention->rank) : -1;

		if (rank < 0 || is_batch_script(convention) ||
		    (innermost && rank != launcher->rank))
			continue;
		innermost = innermost ? innermost : convention;
		launcher->rank = rank;
		if (launcher->size < 0)
			launcher->size = number_of(convention->size);
		if (launcher->local_rank < 0)
			launcher->local_rank = number_of(convention->local_rank);
	}
	return innermost;
}

static bool name_job(struct launcher *launcher, const struct convention *convention)
{
	const char *id = text_of(convention->job);

	if (!id)
		return convention->name_job && convention->name_job(launcher);
	NAME_JOB(launcher, "%s%s", convention->job_prefix ? convention->job_prefix : "", id);
	return true;
}

static void find_job(struct launcher *launcher, const struct convention *innermost)
{
	TEXT_COPY(launcher->job, text_of(JOB_VARIABLE));
	if (*launcher->job)
		return;
	for (const struct convention *convention = innermost ? innermost : conventions;
	     convention < CONVENTIONS_END; convention++)
		if (applies(convention) && name_job(launcher, convention))
			return;
	launcher->job_is_per_host = innermost;
	if (innermost)
		NAME_JOB(launcher, "%s-%d", launcher->host, getppid());
}

void launcher_read(struct launcher *launcher)
{
	const struct convention *innermost;

	*launcher = (struct launcher){ .rank = -1, .size = -1, .local_rank = -1 };
	gethostname(launcher->host, sizeof(launcher->host) - 1);
	innermost = find_rank(launcher);
	find_job(launcher, innermost);
	launcher->has_siblings = launcher->size > 1 || (innermost && launcher->size < 0);
}
