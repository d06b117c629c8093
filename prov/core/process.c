/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/process.h"

#include <pthread.h>
#include <unistd.h>

#include "prov/core/clock.h"
#include "prov/core/endpoint.h"
#include "prov/core/file_agent.h"
#include "prov/core/peer.h"
#include "prov/core/ranks.h"
#include "prov/core/ticker.h"
#include "src/job/settings.h"

/* The pid reveals a child that clone() or _Fork() made without running the fork handlers. */
static pid_t own_pid;

/* A fork from within a call may be a signal handler's, whose thread may hold any of our locks. */
static void before_fork(void)
{
	if (thread_is_nested())
		return;
	ticker_lock();
	objs_lock();
	peers_lock();
	threads_lock();
}

static void after_fork_in_parent(void)
{
	if (thread_is_nested())
		return;
	threads_unlock();
	peers_unlock();
	objs_unlock();
	ticker_unlock();
}

/*
 * The memory that holds the counters (store.h) is the parent's, so the child drops every pointer
 * into it.
 */
static void after_fork_in_child(void)
{
	own_pid = getpid();
	threads_forked();
	peers_forked();
	objs_forked();
	ticker_forked();
	pending_tables_forked();
	fiscope_each_obj(endpoint_outdate_kinds, NULL);
	file_agent_forked();
	ranks_forked();
	chain_forked();
}

static void start(void)
{
	own_pid = getpid();
	if (fiscope_job()->rank <= 0)
		settings_check_names();
	threads_sandboxed = setting_value(SETTING_SCOPE_SANDBOX);
	clock_start();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

bool process_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
	chain_start();
	return chain_hooks_of(false);
}

/*
 * The ticker thread (ticker.h) ends when no application thread is left to sample, so it may have to
 * be started again here.
 */
struct fiscope_usage **fiscope_thread_usage(void)
{
	static struct fiscope_usage unused, *unwatched = &unused;
	struct thread *thread = thread_arrive();

	ticker_ensure_running();
	return thread_is_watched(thread) ? &thread->usage : &unwatched;
}

bool fiscope_hold(void)
{
	if (!process_start())
		return false;
	ticker_hold();
	thread_arrive();
	ticker_ensure_running();
	return true;
}

void fiscope_release(void)
{
	ticker_release();
}

__attribute__((destructor)) static void process_stop(void)
{
	if (own_pid != getpid())
		return;
	ticker_stop();
	file_agent_stop();
	ranks_stop();
	chain_stop();
}
