/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/process.h"

#include <pthread.h>
#include <unistd.h>

#include "prov/core/chain.h"
#include "prov/core/classes.h"
#include "prov/core/clock.h"
#include "prov/core/lane.h"
#include "prov/core/peer.h"
#include "prov/core/ticker.h"
#include "src/settings.h"

/* Tells us from a child that clone() or _Fork() made without running the fork handlers. */
static pid_t own_pid;

static void before_fork(void)
{
	ticker_before_fork();
	objs_lock();
	peers_before_fork();
	threads_before_fork();
}

static void after_fork_in_parent(void)
{
	threads_after_fork(false);
	peers_after_fork();
	objs_unlock();
	ticker_after_fork();
}

/* Tallies and flights lie in the parent's record, so the child lets go of them all. */
static void after_fork_in_child(void)
{
	own_pid = getpid();
	threads_after_fork(true);
	peers_after_fork();
	objs_forked();
	ticker_after_fork();
	lanes_forked();
	fiscope_each_obj(endpoint_forget_routes, NULL);
	chain_forked();
}

void process_start(void)
{
	own_pid = getpid();
	if (fiscope_job()->rank <= 0)
		settings_check_names();
	clock_start();
	lanes_start();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((destructor)) static void process_stop(void)
{
	if (own_pid != getpid())
		return;
	ticker_stop();
	chain_stop();
}
