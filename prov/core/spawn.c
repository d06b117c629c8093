/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/spawn.h"

#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/thread.h"

#define OWN_STACK_SIZE (1 << 20)

/* A new thread reads this and does not free it: that would cost a malloc arena of 64 MiB. */
struct start {
	void (*run)(void *arg);
	void *arg;
	char name[16];
	bool in_use;
	struct start *next;
};

static struct start *starts;

static void *run_own_thread(void *shared)
{
	struct start *given = shared;
	void (*run)(void *arg) = given->run;
	void *arg = given->arg;

	thread_become_own();
	if (!threads_sandboxed)
		pthread_setname_np(pthread_self(), given->name);
	STORE_RELEASE(given->in_use, false);
	run(arg);
	return NULL;
}

static struct start *claim_start(void)
{
	struct start *start;

	threads_lock();
	for (start = starts; start && LOAD_ACQUIRE(start->in_use); start = start->next)
		;
	if (!start && (start = calloc(1, sizeof(*start)))) {
		start->next = starts;
		starts = start;
	}
	if (start)
		STORE(start->in_use, true);
	threads_unlock();
	return start;
}

static int add_tls_size(struct dl_phdr_info *module, size_t size UNUSED, void *total)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total += module->dlpi_phdr[i].p_memsz;
	return 0;
}

/* The default size would follow ulimit -s. The C library also puts thread-local data on the stack. */
static size_t own_stack_size(void)
{
	static size_t known;
	size_t size = LOAD(known);

	if (!size) {
		size = OWN_STACK_SIZE;
		dl_iterate_phdr(add_tls_size, &size);
		STORE(known, size);
	}
	return size;
}

int spawn_joinable(pthread_t *thread, const char *name, void (*run)(void *arg), void *arg)
{
	struct start *start = claim_start();
	sigset_t every_signal, before;
	pthread_attr_t attr;
	int error;

	if (!start)
		return -FI_ENOMEM;
	start->run = run;
	start->arg = arg;
	strncpy(start->name, name, sizeof(start->name) - 1);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, own_stack_size());
	sigfillset(&every_signal);
	pthread_sigmask(SIG_SETMASK, &every_signal, &before);
	error = pthread_create(thread, &attr, run_own_thread, start);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);
	if (error)
		STORE_RELEASE(start->in_use, false);
	return -error;
}

int fiscope_spawn(const char *name, void (*run)(void *arg), void *arg)
{
	pthread_t thread;
	int error = spawn_joinable(&thread, name, run, arg);

	if (!error)
		pthread_detach(thread);
	return error;
}
