/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Uses libfabric from places where taking a stack could do harm: hazards NAME MILLISECONDS. */

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define NOINLINE __attribute__((noinline))
#define THREADS 300
#define FORKS 10

static struct rig rig;
static struct node node;
static uint64_t duration_ns;
static atomic_bool finished;

static NOINLINE void *spin(void *arg)
{
	struct fi_cq_tagged_entry entry;

	for (uint64_t until = rig_now_ns() + duration_ns; rig_now_ns() < until;)
		EXPECT(fi_cq_read(node.cq, &entry, 1) == -FI_EAGAIN); /* mark: spin */
	return arg;
}

static void plain(void)
{
	spin(NULL);
}

static void *spin_near_the_end(void *arg)
{
	pthread_attr_t attributes;
	volatile char *filler;
	size_t size;
	void *lowest;

	EXPECT(!pthread_getattr_np(pthread_self(), &attributes));
	pthread_attr_getstack(&attributes, &lowest, &size);
	pthread_attr_destroy(&attributes);
	filler = __builtin_alloca((size_t)((char *)__builtin_frame_address(0) - (char *)lowest) -
				  6144);
	*filler = 1;
	spin(arg);
	return *filler ? arg : lowest;
}

static void small_stack(void)
{
	pthread_t thread;

	EXPECT(!pthread_create(&thread, NULL, spin_near_the_end, NULL));
	pthread_join(thread, NULL);
}

static void coroutine(void)
{
	static char stack[64 << 10];
	ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, plain, 0);
	swapcontext(&caller, &callee);
}

#ifdef __x86_64__
void call_without_tables(void *(*function)(void *arg));
__asm__(".pushsection .text\n"
	"call_without_tables: push $0; call *%rdi; pop %rax; ret\n"
	".popsection");
#else
#define call_without_tables(function) function(NULL)
#endif

static void no_unwind_tables(void)
{
	call_without_tables(spin);
}

static int hold_loader_lock(struct dl_phdr_info *module, size_t size, void *arg)
{
	(void)module, (void)size, (void)arg;
	usleep(2000);
	return 1;
}

static void *use_loader(void *arg)
{
	while (!finished) {
		void *library = dlopen("libresolv.so.2", RTLD_NOW);

		EXPECT(library);
		dlclose(library);
		usleep(500);
	}
	return arg;
}

static void *inspect_modules(void *arg)
{
	while (!finished) {
		dl_iterate_phdr(hold_loader_lock, NULL);
		usleep(200);
	}
	return arg;
}

static void beside(void *(*other)(void *arg), void (*work)(void))
{
	pthread_t thread;

	EXPECT(!pthread_create(&thread, NULL, other, NULL));
	work();
	finished = true;
	pthread_join(thread, NULL);
}

static void loading(void)
{
	beside(use_loader, plain);
}

static pthread_mutex_t application_lock = PTHREAD_MUTEX_INITIALIZER;

static int take_application_lock(struct dl_phdr_info *module, size_t size, void *arg)
{
	(void)module, (void)size, (void)arg;
	pthread_mutex_lock(&application_lock);
	pthread_mutex_unlock(&application_lock);
	return 0;
}

static void *walk_modules(void *arg)
{
	while (!finished)
		dl_iterate_phdr(take_application_lock, NULL);
	return arg;
}

/* The other thread waits for this one's lock while it holds the loader's. */
static void spin_under_lock(void)
{
	duration_ns /= 20;
	for (int i = 0; i < 20; i++, usleep(100)) {
		pthread_mutex_lock(&application_lock);
		plain();
		pthread_mutex_unlock(&application_lock);
	}
}

static void walking(void)
{
	alarm(20);
	beside(walk_modules, spin_under_lock);
}

/* Each value of path, of so many bits, makes another stack. */
static NOINLINE void descend(unsigned int path, int bits, void (*leaf)(void))
{
	static volatile int left, right;

	if (!bits) {
		leaf();
	} else if (path & 1) {
		descend(path >> 1, bits - 1, leaf);
		left++;
	} else {
		descend(path >> 1, bits - 1, leaf);
		right++;
	}
}

static struct fid_cq *blocking_cq;

static void open_blocking_cq(void)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC };

	MUST(fi_cq_open(rig.domain, &attr, &blocking_cq, NULL));
}

static void block_for_no_time(void)
{
	struct fi_cq_tagged_entry entry;

	fi_cq_sread(blocking_cq, &entry, 1, NULL, 0);
}

/* Fills the record's room for stacks, and only then begins its one long wait. */
static void many_stacks(void)
{
	uint64_t until = rig_now_ns() + duration_ns;

	open_blocking_cq();
	for (unsigned int path = 0; rig_now_ns() < until; path++)
		descend(path, 50, block_for_no_time);
	plain();
	MUST(fi_close(&blocking_cq->fid));
}

/* Most of these children inherit the loader's lock held. */
static void fork_children(void)
{
	duration_ns /= FORKS;
	for (int i = 0, status; i < FORKS; i++) {
		pid_t child = fork();

		if (!child) {
			alarm(60);
			plain();
			_exit(0);
		}
		EXPECT(waitpid(child, &status, 0) == child && !status);
	}
}

static void forking(void)
{
	beside(inspect_modules, fork_children);
}

static void *poll_and_stay(void *barrier)
{
	struct fi_cq_tagged_entry entry;

	fi_cq_read(node.cq, &entry, 1);
	pthread_barrier_wait(barrier);
	usleep((useconds_t)(duration_ns / 1000));
	fi_cq_read(node.cq, &entry, 1);
	return NULL;
}

static void many_threads(void)
{
	static pthread_t threads[THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(!pthread_create(&threads[i], NULL, poll_and_stay, &barrier));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void blocking(void)
{
	struct fi_cq_tagged_entry entry;

	open_blocking_cq();
	plain();
	fi_cq_sread(blocking_cq, &entry, 1, NULL, -1); /* mark: block */
}

static const struct {
	const char *name;
	void (*run)(void);
} hazards[] = {
	{ "plain", plain },
	{ "small-stack", small_stack },
	{ "coroutine", coroutine },
	{ "no-unwind-tables", no_unwind_tables },
	{ "loading", loading },
	{ "walking", walking },
	{ "forking", forking },
	{ "many-stacks", many_stacks },
	{ "many-threads", many_threads },
	{ "blocking", blocking },
};

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);

	EXPECT(argc == 3);
	duration_ns = strtoull(argv[2], NULL, 10) * 1000000;
	hints->ep_attr->type = FI_EP_DGRAM;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_poll(&node);
	for (size_t i = 0; i < sizeof(hazards) / sizeof(*hazards); i++)
		if (!strcmp(argv[1], hazards[i].name))
			hazards[i].run();
	node_close(&node);
	rig_close(&rig);
	return 0;
}
