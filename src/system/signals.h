/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SIGNALS_H
#define SRC_SYSTEM_SIGNALS_H

/*
 * Keeps the job's signal handlers out of short, rare work that allocates or holds a lock. A handler
 * may fork or exit, and neither the C library nor we could go on from the middle of such work.
 */

#include <signal.h>

/* Leaves alone the signals that the thread causes itself, which would kill it if blocked. */
static inline void signals_defer(sigset_t *before)
{
	sigset_t deferred;

	sigfillset(&deferred);
	sigdelset(&deferred, SIGSEGV);
	sigdelset(&deferred, SIGBUS);
	sigdelset(&deferred, SIGILL);
	sigdelset(&deferred, SIGFPE);
	sigdelset(&deferred, SIGTRAP);
	sigdelset(&deferred, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &deferred, before);
}

static inline void signals_resume(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

#endif
