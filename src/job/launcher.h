/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_LAUNCHER_H
#define SRC_JOB_LAUNCHER_H

#include <stdbool.h>

/* Set by a 'fiscope run' that wraps a rank, so that the processes below it name the same job. */
#define JOB_VARIABLE "FISCOPE_JOB"

/* What mpirun, srun, torchrun or the like told this process about its job. */
struct launcher {
	char job[96]; /* "" if there is no launcher */
	char host[72];
	int rank; /* -1 if unknown, like the next two */
	int size;
	int local_rank;
	bool has_siblings; /* the launcher may have started other ranks beside this one */
	bool job_is_per_host; /* it gave no id, so each host made one up */
};

void launcher_read(struct launcher *launcher);

#endif
