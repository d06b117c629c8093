/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SIGNALS_H
#define SRC_SYSTEM_SIGNALS_H

/*
 * Blocks the job's signal handlers, and thread cancellation, during short and rare work that holds
 * a lock. A handler may fork, exit or longjmp(), which would leave such work half done. The
 * work is also hidden from the job's errno and its ThreadSanitizer.
 */

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "src/system/sanitizer.h"

struct deferral {
	sigset_t mask;
	int cancel_state;
	int error;
};

/* Synchronous signals stay unblocked, since a blocked one would kill the process. */
static inline void signals_defer(struct deferral *before)
{
	sigset_t deferred;

	before->error = errno;
	sigfillset(&deferred);
	sigdelset(&deferred, SIGSEGV);
	sigdelset(&deferred, SIGBUS);
	sigdelset(&deferred, SIGILL);
	sigdelset(&deferred, SIGFPE);
	sigdelset(&deferred, SIGTRAP);
	sigdelset(&deferred, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &deferred, &before->mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before->cancel_state);
	sanitizer_ignore_begin();
}

static inline void signals_resume(const struct deferral *before)
{
	sanitizer_ignore_end();
	pthread_setcancelstate(before->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &before->mask, NULL);
	errno = before->error;
}

#endif
