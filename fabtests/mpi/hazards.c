/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unusual programs that work without the MPI layer: hazards NAME, on one rank. */

#define _GNU_SOURCE 1
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE __attribute__((noinline)) static void
#define THREADS 4

static int out[8], in[8];
static volatile int no_tail_call;

CASE exchange(MPI_Comm comm, int tag)
{
	MPI_Request request;
	int received;

	MPI_Irecv(&received, 1, MPI_INT, 0, tag, comm, &request);
	MPI_Send(out, 1, MPI_INT, 0, tag, comm);
	MPI_Wait(&request, IGNORE);
}

static void print_error(MPI_Comm *comm, int *error, ...)
{
	int class;

	MPI_Error_class(*error, &class);
	printf("handler of %s: %d\n", *comm == WORLD ? "the world" : "another", class);
}

static void set_handler(MPI_Comm_errhandler_function *function)
{
	MPI_Errhandler handler;

	MPI_Comm_create_errhandler(function, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

#define SHOW(call) printf("%s %s\n", #call, (call) ? "fails" : "succeeds")

CASE errors(void)
{
	MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;
	MPI_Request requests[2];

	set_handler(print_error);
	SHOW(MPI_Send(out, 1, MPI_INT, 7, 0, WORLD));
	SHOW(MPI_Send(out, 1, MPI_INT, 0, -7, WORLD));
	SHOW(MPI_Send(out, -1, MPI_INT, 0, 0, WORLD));
	SHOW(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
	SHOW(MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
	SHOW(MPI_Isend(out, 1, MPI_INT, 0, 0, WORLD, NULL));
	SHOW(MPI_Wait(NULL, IGNORE));
	SHOW(MPI_Bcast(out, 1, MPI_INT, 9, WORLD));
	SHOW(MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, WORLD));
	SHOW(MPI_Isend(out, 8, MPI_INT, 0, 1, WORLD, &requests[1]));
	SHOW(MPI_Irecv(in, 2, MPI_INT, 0, 1, WORLD, &requests[0]));
	SHOW(MPI_Waitall(2, requests, no_statuses));
	errno = EDOM;
	exchange(WORLD, 2);
	printf("errno %d\n", errno);
}

static jmp_buf caught;

static void jump(MPI_Comm *comm, int *error, ...)
{
	(void)comm, (void)error;
	longjmp(caught, 1);
}

/* The calls after the jump are deeper in the stack than the one that it left. */
CASE jumps(void)
{
	set_handler(jump);
	for (volatile int i = 0; i < 10; i++) {
		if (!setjmp(caught))
			MPI_Send(out, -1, MPI_INT, 0, 0, WORLD);
		exchange(WORLD, 0);
	}
}

static void *chatter(void *tag)
{
	for (int i = 0; i < 2500; i++)
		exchange(WORLD, (int)(long)tag);
	return NULL;
}

CASE threads(void)
{
	pthread_t workers[THREADS];

	for (int round = 0; round < 5; round++) {
		for (long i = 0; i < THREADS; i++)
			pthread_create(&workers[i], NULL, chatter, (void *)i);
		for (int i = 0; i < THREADS; i++)
			pthread_join(workers[i], NULL);
	}
}

CASE forks(void)
{
	int rank, status;

	exchange(WORLD, 0);
	if (!fork())
		_exit(MPI_Comm_rank(WORLD, &rank) ||
		      MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &rank, IGNORE));
	wait(&status);
	printf("child %d\n", status);
	exchange(WORLD, 0);
}

static void coroutine_body(void)
{
	exchange(WORLD, 0);
}

CASE coroutine(void)
{
	static char stack[256 << 10];
	ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine_body, 0);
	swapcontext(&caller, &callee);
	exchange(WORLD, 0);
}

static int (*volatile in_table)(MPI_Comm) = MPI_Barrier;

/* One barrier for each way to reach it. plugin.so is built from this file. */
CASE indirect(void)
{
	int (*looked_up)(MPI_Comm), (*loaded)(void);

	*(void **)&looked_up = dlsym(RTLD_DEFAULT, "MPI_Barrier");
	*(void **)&loaded = dlsym(dlopen("./plugin.so", RTLD_NOW), "barrier");
	printf("%d\n", MPI_Barrier(WORLD) + PMPI_Barrier(WORLD) + in_table(WORLD) + loaded() +
			       looked_up(WORLD) + (in_table != MPI_Barrier));
}

int barrier(void);

int barrier(void)
{
	return MPI_Barrier(WORLD) + no_tail_call;
}

static int free_inner(MPI_Comm comm, int key, void *inner, void *unused)
{
	(void)comm, (void)key, (void)unused;
	MPI_Barrier(*(MPI_Comm *)inner);
	return MPI_Comm_free(inner);
}

/* PETSc frees a communicator of its own in this way. */
CASE callbacks(void)
{
	MPI_Comm outer, inner;
	int key;

	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
	for (int i = 0; i < 3; i++) {
		MPI_Comm_dup(WORLD, &outer);
		MPI_Comm_dup(WORLD, &inner);
		MPI_Comm_set_attr(outer, key, &inner);
		exchange(inner, 0);
		MPI_Comm_free(&outer);
	}
}

CASE churn(void)
{
	MPI_Comm copy;

	for (int i = 0; i < 20000; i++) {
		MPI_Comm_dup(WORLD, &copy);
		exchange(copy, 0);
		MPI_Bcast(in, i % 8, MPI_INT, 0, copy);
		MPI_Comm_free(&copy);
		exchange(WORLD, i);
	}
}

static void descend(unsigned int path, int depth, void (*leaf)(void));

CASE go_left(unsigned int path, int depth, void (*leaf)(void))
{
	descend(path, depth, leaf);
	no_tail_call = 1;
}

CASE go_right(unsigned int path, int depth, void (*leaf)(void))
{
	descend(path, depth, leaf);
	no_tail_call = 2;
}

/* All paths reach the leaf with the same stack pointer. */
__attribute__((noinline)) static void descend(unsigned int path, int depth, void (*leaf)(void))
{
	if (depth)
		(path & 1 ? go_left : go_right)(path >> 1, depth - 1, leaf);
	else
		leaf();
	no_tail_call = 0;
}

CASE quick(void)
{
	no_tail_call = MPI_Barrier(MPI_COMM_SELF);
}

/* Path n is taken n + 1 times, each with another stack pointer. */
CASE paths(void)
{
	for (unsigned int round = 0; round < 16; round++) {
		*(volatile char *)alloca(16) = 0;
		for (unsigned int path = round; path < 16; path++)
			descend(path, 4, quick);
	}
}

static void *send_late(void *unused)
{
	usleep(200000);
	MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
	return unused;
}

CASE slow(void)
{
	no_tail_call = MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

CASE too_many_paths(void)
{
	pthread_t sender;

	for (unsigned int path = 0; path < 1 << 15; path++)
		descend(path, 15, quick);
	pthread_create(&sender, NULL, send_late, NULL);
	descend(0, 3, slow);
	pthread_join(sender, NULL);
}

int main(int argc, char **argv)
{
#define ROW(name)           \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		ROW(errors),   ROW(jumps),     ROW(threads), ROW(forks), ROW(coroutine),
		ROW(indirect), ROW(callbacks), ROW(churn),   ROW(paths), ROW(too_many_paths)
	};
	int level = !strcmp(argv[1], "threads") || !strcmp(argv[1], "too_many_paths") ?
			    MPI_THREAD_MULTIPLE :
			    MPI_THREAD_SINGLE;

	MPI_Init_thread(&argc, &argv, level, &level);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			cases[i].run();
	return MPI_Finalize();
}
