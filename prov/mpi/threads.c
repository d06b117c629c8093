/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/threads.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/system/signals.h"

__thread struct mpi_thread *own_mpi_thread;

static pthread_key_t key;
static void (*when_ending)(struct mpi_thread *thread);
static struct mpi_thread *unused;
static uint32_t last_id;

static void thread_exiting(void *arg)
{
	struct mpi_thread *thread = arg;

	own_mpi_thread = NULL;
	/* In a forked child, the lock may be held by a thread that no longer exists. */
	if (LOAD(layer.phase) == PHASE_OVER)
		return;
	when_ending(thread);
	computing_stop(&thread->computing);
	sites_forget_paths(&thread->sites);
	thread->record->tid = 0;
	pthread_mutex_lock(&layer.lock);
	thread->next_unused = unused;
	unused = thread;
	pthread_mutex_unlock(&layer.lock);
}

bool threads_start(void (*ending)(struct mpi_thread *thread))
{
	when_ending = ending;
	return !pthread_key_create(&key, thread_exiting);
}

static struct mpi_thread *create(void)
{
	struct mpi_thread *thread =
		layer_allocate(sizeof(*thread) + sizeof(struct record_mpi_site));
	struct record_mpi_thread fresh = { .id = last_id + 1, .first_call = fiscope_now() };

	if (!thread || !(thread->record = layer_append(BLOCK_MPI_THREAD, &fresh, sizeof(fresh)))) {
		free(thread);
		return NULL;
	}
	thread->sites.thread = ++last_id;
	thread->sites.unrecorded = (struct record_mpi_site *)(thread + 1);
	thread->sites.unrecorded->flags = SITE_LACKS_CALLERS;
	computing_init(&thread->computing, thread->record);
	layer.has_many_threads = last_id > 1;
	if (layer.has_many_threads)
		STORE(layer.is_shared, true);
	return thread;
}

struct mpi_thread *threads_add_current(void)
{
	struct mpi_thread *thread;
	struct deferral signals;

	signals_defer(&signals);
	pthread_mutex_lock(&layer.lock);
	if ((thread = unused))
		unused = thread->next_unused;
	else
		thread = create();
	pthread_mutex_unlock(&layer.lock);
	if (thread) {
		thread->record->tid = (int32_t)syscall(SYS_gettid);
		thread->usage = fiscope_thread_usage();
		computing_start(&thread->computing);
		thread->interval_began = fiscope_now();
		thread->interval_inside_ns = 0;
		pthread_setspecific(key, thread);
		own_mpi_thread = thread;
	}
	signals_resume(&signals);
	return thread;
}
