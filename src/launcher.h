/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_LAUNCHER_H
#define SRC_LAUNCHER_H

/* What mpirun, mpiexec or srun told this process about its job. */
struct launcher {
	char job[96]; /* "" if there is no launcher */
	char host[72];
	int rank; /* -1 if unknown, like the next two */
	int size;
	int local_rank;
};

void launcher_read(struct launcher *launcher);

#endif
