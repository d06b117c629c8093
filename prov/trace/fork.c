/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file makes fork() safe without LD_PRELOAD of liblttng-ust-fork. Otherwise a child would
 * inherit lttng-ust's locks and RCU readers from threads that it does not have, and could hang in
 * exit().
 */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>

#include "prov/trace/library.h"
#include "prov/trace/ust.h"

static __thread sigset_t signals_before;
/*
 * lttng-ust may be loaded in the middle of a fork, so before_fork() decides for all three handlers.
 */
static __thread const struct fork_calls *this_fork;
static pthread_mutex_t reconnect_lock = PTHREAD_MUTEX_INITIALIZER;
static bool disconnected;

static void before_fork(void)
{
	this_fork = library_fork_calls();
	if (this_fork)
		this_fork->before(&signals_before);
}

static void after_fork_in_parent(void)
{
	if (this_fork)
		this_fork->in_parent(&signals_before);
}

/*
 * lttng-ust's only way to reset itself in a child also starts two threads and waits for the
 * daemons, which no child that goes on to exec() or unshare() expects. It does neither if it can
 * open no file, so RLIMIT_NOFILE is 0 during the call.
 */
static void after_fork_in_child(void)
{
	int saved_errno = errno;
	struct rlimit files;

	if (!this_fork)
		return;
	disconnected = !getrlimit(RLIMIT_NOFILE, &files) &&
		       !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max });
	this_fork->in_child(&signals_before);
	if (disconnected)
		setrlimit(RLIMIT_NOFILE, &files);
	reconnect_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	errno = saved_errno;
}

void fork_reconnect(void)
{
	sigset_t signals;

	if (likely(!LOAD_ACQUIRE(disconnected)))
		return;
	pthread_mutex_lock(&reconnect_lock);
	if (disconnected) {
		library_fork_calls()->before(&signals);
		library_fork_calls()->in_child(&signals);
		last_thread_watch();
		STORE_RELEASE(disconnected, false);
	}
	pthread_mutex_unlock(&reconnect_lock);
}

/*
 * A program that links lttng-ust handles fork() itself, and taking lttng-ust's locks twice would
 * hang.
 */
static bool program_links_lttng(void)
{
	void *program = dlopen(NULL, RTLD_LAZY);

	return program && dlsym(program, "lttng_ust_before_fork");
}

/*
 * The fork handlers that are registered first take their locks last. Ours must lock after the
 * core's, because a thread's first event takes a lock of lttng-ust's, and may do so while it holds
 * one of the core's.
 */
__attribute__((constructor)) static void watch_forks(void)
{
	if (program_links_lttng())
		return;
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	last_thread_watch();
}
