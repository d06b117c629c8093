/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Programs that depend on state which the MPI layer shares with them, such as errno, the stack and
 * the loaded modules: process_state NAME, on one rank.
 */

#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SELF MPI_COMM_SELF
#define CASE __attribute__((noinline)) static void
/* A step this long holds one of the layer's samples of computing, and an inexact float of ns. */
#define STEP_MS 20

static int64_t cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void compute(void);

void compute(void)
{
	for (int64_t end = cpu_ms() + STEP_MS; cpu_ms() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

#ifdef PLUGIN
char ballast[32 << 20];
#else
static void run_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, arg);
	pthread_join(thread, NULL);
}

static _Atomic int is_unloading;

static void *unload(void *plugin)
{
	dlclose(plugin);
	is_unloading = 0;
	return NULL;
}

/* The touched ballast takes long to unmap, and the dynamic linker lists the module until then. */
CASE unloads(void)
{
	for (int round = 0; round < 10; round++) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW), (*work)(void);
		char *ballast = dlsym(plugin, "ballast");
		char *page = ballast - (uintptr_t)ballast % (uintptr_t)getpagesize();
		unsigned char is_resident;
		pthread_t thread;

		*(void **)&work = dlsym(plugin, "compute");
		memset(ballast, 1, 32 << 20);
		work();
		is_unloading = 1;
		pthread_create(&thread, NULL, unload, plugin);
		while (is_unloading && !mincore(page, 1, &is_resident))
			;
		MPI_Barrier(SELF);
		pthread_join(thread, NULL);
	}
}

static void *count_changes_of_errno(void *changes)
{
	for (int tag = 0; tag < 300; tag++) {
		int value = 0;

		if (tag >= 297) {
			compute();
			usleep(2000);
		}
		errno = EDOM;
		MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, tag, 0, tag, SELF, MPI_STATUS_IGNORE);
		*(int *)changes += errno != EDOM;
	}
	return NULL;
}

/* Without descriptors, the layer can neither sample a new thread nor enlarge its record. */
CASE keeps_errno(void)
{
	struct rlimit limit;
	int changes = 0;

	getrlimit(RLIMIT_NOFILE, &limit);
	for (int fd = 52; fd < 60; fd++)
		close(fd);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, limit.rlim_max });
	count_changes_of_errno(&changes);
	for (int i = 0; i < 2; i++)
		run_thread(count_changes_of_errno, &changes);
	setrlimit(RLIMIT_NOFILE, &limit);
	printf("errno changed %d times\n", changes);
}

/* Gives the layer samples of computing and of sleeping, and visits to a site. */
static void take_steps(void)
{
	for (int step = 0; step < 6; step++) {
		compute();
		MPI_Barrier(SELF);
		usleep(step % 2 * 5000);
		MPI_Barrier(SELF);
	}
}

CASE floating_point(void)
{
	feclearexcept(FE_ALL_EXCEPT);
	feenableexcept(FE_ALL_EXCEPT);
	take_steps();
	fedisableexcept(FE_ALL_EXCEPT);
	printf("flags %d\n", fetestexcept(FE_ALL_EXCEPT));
}

static ucontext_t scheduler, coroutines[2];

static void make_coroutine(ucontext_t *context, void (*run)(void), void *stack, size_t size)
{
	getcontext(context);
	context->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	context->uc_link = &scheduler;
	makecontext(context, run, 0);
}

static size_t stack_used_by(void (*run)(void), char *stack, size_t size)
{
	size_t unused = 0;

	memset(stack, 'x', size);
	make_coroutine(coroutines, run, stack, size);
	swapcontext(&scheduler, coroutines);
	while (stack[unused] == 'x')
		unused++;
	return size - unused;
}

/* Prints the bytes of stack that the steps use. The heap grows towards an unlimited stack. */
CASE small_stack(void)
{
	size_t size = 256 << 10;
	char *heap = sbrk(2 * (intptr_t)size);

	MPI_Barrier(SELF);
	usleep(0);
	cpu_ms();
	printf("%zu\n", stack_used_by(take_steps, heap + size, size));
}

static int running;

static void yield(MPI_Comm *comm, int *error, ...)
{
	(void)comm, (void)error;
	swapcontext(&coroutines[running], &scheduler);
}

static void fail_and_yield(void)
{
	int in, out = 0;

	for (int i = 0; i < 5; i++) {
		MPI_Send(&out, -1, MPI_INT, 0, 0, SELF);
		MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, SELF,
			     MPI_STATUS_IGNORE);
	}
	puts("done");
}

/* Each coroutine is suspended within a call, and the calls end in the order in which they began. */
CASE interleaved(void)
{
	static char stacks[2][256 << 10];
	MPI_Errhandler handler;

	MPI_Comm_create_errhandler(yield, &handler);
	MPI_Comm_set_errhandler(SELF, handler);
	for (int i = 0; i < 2; i++)
		make_coroutine(&coroutines[i], fail_and_yield, stacks[i], sizeof(stacks[i]));
	for (int turn = 0; turn < 12; turn++) {
		running = turn % 2;
		swapcontext(&scheduler, &coroutines[running]);
	}
}

static MPI_Comm successor;

/* Makes some communicators in turn, and keeps the last. */
static void *make_successors(void *count)
{
	for (long i = 0; i < (long)count; i++) {
		if (i)
			MPI_Comm_free(&successor);
		MPI_Comm_dup(SELF, &successor);
	}
	return NULL;
}

static __thread MPI_Comm *being_freed;
static long successor_count;

static void let_another_thread_run(void)
{
	if (!being_freed || *being_freed != MPI_COMM_NULL)
		return;
	being_freed = NULL;
	run_thread(make_successors, (void *)successor_count);
}

/* The layer locks as soon as MPI returns, so this holds the thread up just there. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	static int (*lock)(pthread_mutex_t *);

	if (!lock)
		*(void **)&lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
	let_another_thread_run();
	return lock(mutex);
}

/* Another thread gets the handle that MPI_Comm_free has released, before that call returns. */
static void free_while_others_are_made(long count)
{
	static MPI_Comm copy;

	MPI_Comm_dup(SELF, &copy);
	successor_count = count;
	being_freed = &copy;
	MPI_Comm_free(&copy);
	let_another_thread_run();
	MPI_Barrier(successor);
	MPI_Comm_free(&successor);
}

/* For one of the counts, the layer gives the last successor the freed communicator's place. */
CASE reused_handles(void)
{
	for (long count = 1; count <= 200; count++)
		free_while_others_are_made(count);
}

static void *call_once(void *unused)
{
	MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, SELF);
	return unused;
}

CASE short_threads(void)
{
	pthread_t threads[8];

	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < 8; i++)
			pthread_create(&threads[i], NULL, call_once, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(threads[i], NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
		int level;
	} cases[] = {
		{ "unloads", unloads, MPI_THREAD_FUNNELED },
		{ "keeps_errno", keeps_errno, MPI_THREAD_SERIALIZED },
		{ "floating_point", floating_point, MPI_THREAD_SINGLE },
		{ "small_stack", small_stack, MPI_THREAD_SINGLE },
		{ "interleaved", interleaved, MPI_THREAD_SINGLE },
		{ "reused_handles", reused_handles, MPI_THREAD_MULTIPLE },
		{ "short_threads", short_threads, MPI_THREAD_MULTIPLE },
	};
	size_t i = 0;
	int level;

	while (strcmp(argv[1], cases[i].name) != 0)
		i++;
	MPI_Init_thread(&argc, &argv, cases[i].level, &level);
	cases[i].run();
	return MPI_Finalize();
}
#endif
