/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_USER_THREADS_H
#define PROV_PERF_USER_THREADS_H

/*
 * Under MPI_THREAD_MULTIPLE, any thread of the program may yet make the call that ends a wait, even
 * one that has never called MPI. The threads that MPI_Init starts are the library's, and will not.
 */

#include "src/base/base.h"

void user_threads_init_began(void);
void user_threads_init_ended(void);

/* Returns whether the thread is known not to sleep on a lock, a join or a barrier. */
bool thread_may_work(int tid);
/*
 * Returns whether each of the program's threads is in an MPI call or waits, with no timeout, for
 * another thread. Only the ticker thread may call this.
 */
bool user_threads_are_blocked(void);

#endif
