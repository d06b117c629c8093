/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * escapes SCENE makes calls that never return, and calls from a signal handler. Most scenes end by
 * killing the process, so that the record shows what the threads seemed to be doing.
 */

#include <malloc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define SENDS 1000
#define JUMPS 20
#define MANY_PEERS 300
#define SEVERAL_TICKS_US 50000

static struct rig rig;
static struct node node;
static struct fid_cq *idle;
static struct fi_cq_msg_entry entry;
static sigjmp_buf timed_out;

static void send_all(void)
{
	for (int i = 0; i < SENDS; i++)
		MUST(fi_inject(node.ep, "hi", 2, node.addr));
}

/* Sends from far below the frame of the call that was left, without overwriting that frame. */
static NOINLINE void send_from_deeper(void)
{
	volatile char untouched[1 << 16];

	untouched[0] = 0;
	send_all();
	untouched[0]++;
}

static void *block(void *unused)
{
	for (;;)
		fi_cq_sread(idle, &entry, 1, NULL, -1);
	return unused;
}

static void *spin(void *unused)
{
	for (;;)
		fi_cq_read(idle, &entry, 1);
	return unused;
}

static void jump(int number UNUSED)
{
	siglongjmp(timed_out, 1);
}

/* The provider's own locks are left as they were too, so each jump gets a new queue. */
static void open_idle_queue(void)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC };

	MUST(fi_cq_open(rig.domain, &attr, &idle, NULL));
}

static void jump_out_of(void *(*wait)(void *), void (*then)(void))
{
	signal(SIGALRM, jump);
	for (volatile int i = 0; i < JUMPS; i++) {
		open_idle_queue();
		if (!sigsetjmp(timed_out, 1)) {
			ualarm(3000, 0);
			wait(NULL);
		}
		then();
	}
}

static void jumps_from_wait(void)
{
	jump_out_of(block, send_all);
}

static void jumps_from_poll(void)
{
	jump_out_of(spin, send_all);
}

static void jumps_and_goes_deeper(void)
{
	jump_out_of(block, send_from_deeper);
}

static void cancels_waiter(void)
{
	for (int i = 0; i < JUMPS; i++) {
		pthread_t waiter;

		open_idle_queue();
		EXPECT(!pthread_create(&waiter, NULL, block, NULL));
		usleep(i == JUMPS - 1 ? SEVERAL_TICKS_US : 1000);
		EXPECT(!pthread_cancel(waiter) && !pthread_join(waiter, NULL));
		send_all();
	}
}

static void send_in_handler(int number UNUSED)
{
	send_all();
}

/* The handler's calls are nested in the wait, which must not be taken for one that was left. */
static void interrupts_wait(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = send_in_handler }, NULL);
	open_idle_queue();
	ualarm(SEVERAL_TICKS_US, 0);
	fi_cq_sread(idle, &entry, 1, NULL, 20 * SEVERAL_TICKS_US / 1000);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

/* These mock an allocator whose lock the interrupted code holds. */
static __thread bool allocator_is_locked;

#define LOCKED(type, name, parameters, call)                        \
	type __libc_##name parameters;                              \
	__attribute__((visibility("default"))) type name parameters \
	{                                                           \
		if (allocator_is_locked)                            \
			abort();                                    \
		return __libc_##name call;                          \
	}
/* NOLINTBEGIN(bugprone-reserved-identifier) */
LOCKED(void *, malloc, (size_t size), (size))
LOCKED(void *, calloc, (size_t count, size_t size), (count, size))
LOCKED(void *, realloc, (void *old, size_t size), (old, size))
LOCKED(void *, memalign, (size_t alignment, size_t size), (alignment, size))
LOCKED(void, free, (void *memory), (memory))
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((visibility("default"))) void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

/* Makes a thread's first calls, of every size and with many receives pending, for several ticks. */
static void *transfer_without_allocator(void *unused)
{
	static struct fi_context2 contexts[SENDS];
	static char in[SENDS];

	allocator_is_locked = true;
	for (size_t i = 0; i < SENDS; i++)
		MUST(fi_recv(node.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, &contexts[i]));
	for (size_t i = 0; i < SENDS; i++) {
		MUST(fi_inject(node.ep, in, i, node.addr));
		while (fi_cq_read(node.cq, &entry, 1) != 1)
			;
		usleep(SEVERAL_TICKS_US / SENDS);
	}
	allocator_is_locked = false;
	return unused;
}

/* udp itself allocates nothing on these calls. */
static void interrupts_malloc(void)
{
	pthread_t thread;

	transfer_without_allocator(NULL);
	EXPECT(!pthread_create(&thread, NULL, transfer_without_allocator, NULL));
	pthread_join(thread, NULL);
}

/* After so many addresses, a peer's rank is first looked up by a post. */
static void interrupts_malloc_in_large_job(void)
{
	for (uint16_t port = 1; port <= MANY_PEERS; port++) {
		struct sockaddr_in unused = {
			AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, ""
		};
		fi_addr_t addr;

		MUST(fi_av_insert(rig.av, &unused, 1, &addr, 0, NULL));
	}
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	transfer_without_allocator(NULL);
	/* steer records a rule's final hits at exit. */
	exit(EXIT_SUCCESS);
}

#else
#define interrupts_malloc abort
#define interrupts_malloc_in_large_job abort
#endif

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "jumps_from_wait", jumps_from_wait },
		{ "jumps_from_poll", jumps_from_poll },
		{ "jumps_and_goes_deeper", jumps_and_goes_deeper },
		{ "cancels_waiter", cancels_waiter },
		{ "interrupts_wait", interrupts_wait },
		{ "interrupts_malloc", interrupts_malloc },
		{ "interrupts_malloc_in_large_job", interrupts_malloc_in_large_job },
	};
	struct fi_info *hints = rig_hints("udp", FI_MSG);

	EXPECT(argc == 2);
	hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].run();
	usleep(SEVERAL_TICKS_US);
	raise(SIGKILL);
}
