/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_LAUNCHER_H
#define SRC_JOB_LAUNCHER_H

#include <stdbool.h>

/* A 'fiscope run' that wraps a rank sets this, so that the rank's children name the same job. */
#define JOB_VARIABLE "FISCOPE_JOB"

/* This holds what a launcher, such as mpirun, srun or torchrun, told the process about its job. */
struct launcher {
	char job[96]; /* The name is empty if there is no launcher. */
	char host[72];
	int rank; /* The rank, size and local rank are -1 if unknown. */
	int size;
	int local_rank;
	bool has_siblings; /* The launcher may have started other ranks. */
	bool job_is_per_host; /* The launcher gave no job id, so each host invented one. */
};

void launcher_read(struct launcher *launcher);

#endif
