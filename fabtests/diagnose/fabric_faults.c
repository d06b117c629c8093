/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One or two libfabric processes, ranks 0 and 1, that hang or fail in one way: fabric_faults NAME */

#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "fabtests/mock/mock.h"

#define MS 1000000ULL
#define KEY 1 /* of a rig's first region */

/* As programs do on an error: say so and exit, with everything still open. */
#define OR_EXIT(call)                         \
	do {                                  \
		if ((call) < 0) {             \
			fputs(#call, stderr); \
			exit(EXIT_FAILURE);   \
		}                             \
	} while (0)

#define RETRY(call)                  \
	while ((call) == -FI_EAGAIN) \
	poll_once()

static struct rig rig;
static struct node node;
static struct fid_cntr *counter;
static fi_addr_t peer;
static int rank;
static char buffer[4096];
static struct fi_context2 contexts[1000];

static void poll_once(void)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_tagged_entry entry;
	ssize_t ret = fi_cq_read(node.cq, &entry, 1);

	if (ret == -FI_EAVAIL)
		fi_cq_readerr(node.cq, &error, 0);
	node.completions += ret == 1;
}

static void poll_for(uint64_t ns)
{
	for (uint64_t end = rig_now_ns() + ns; rig_now_ns() < end;)
		poll_once();
}

static _Noreturn void poll_forever(void)
{
	for (;;)
		poll_once();
}

/* With counted set, transmits complete on a counter alone. */
static void open_node(bool counted)
{
	struct fi_info *hints = rig_hints("tcp;ofi_rxm", FI_TAGGED | FI_RMA | FI_DIRECTED_RECV);
	struct fi_cntr_attr counter_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC };

	hints->domain_attr->mr_mode = 0;
	rig_open(&rig, hints);
	MUST(fi_cq_open(rig.domain, &cq_attr, &node.cq, NULL));
	MUST(fi_endpoint(rig.domain, rig.info, &node.ep, NULL));
	MUST(fi_ep_bind(node.ep, &node.cq->fid, FI_RECV));
	MUST(fi_ep_bind(node.ep, &node.cq->fid,
			FI_TRANSMIT | (counted ? FI_SELECTIVE_COMPLETION : 0)));
	if (counted) {
		MUST(fi_cntr_open(rig.domain, &counter_attr, &counter, NULL));
		MUST(fi_ep_bind(node.ep, &counter->fid, FI_SEND | FI_READ | FI_WRITE));
	}
	node_enable(&node, &rig);
}

/* Forks, and returns in both processes once each has had a message from the other. */
static void open_pair(bool counted)
{
	char name[256] = "";
	size_t len = sizeof(name);
	int ends[2];

	EXPECT(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	rank = !fork();
	if (rank)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("PMI_RANK", rank ? "1" : "0", 1);
	setenv("PMI_SIZE", "2", 1);
	setenv("PMI_JOBID", "pair", 1);
	open_node(counted);
	rig_register(&rig, buffer, sizeof(buffer));
	MUST(fi_getname(&node.ep->fid, name, &len));
	EXPECT(write(ends[rank], name, len) > 0 && read(ends[rank], name, sizeof(name)) > 0);
	EXPECT(fi_av_insert(rig.av, name, 1, &peer, 0, NULL) == 1);
	MUST(fi_trecv(node.ep, buffer, 8, NULL, peer, 1, 0, &contexts[0]));
	RETRY(fi_tinject(node.ep, "hello", 6, peer, 1));
	while (!node.completions)
		poll_once();
	EXPECT(write(ends[rank], "", 1) == 1);
	while (recv(ends[rank], name, 1, MSG_DONTWAIT) != 1)
		poll_once();
}

static void counter_wait(void)
{
	open_pair(true);
	if (rank)
		pause();
	poll_for(300 * MS);
	RETRY(fi_read(node.ep, buffer, 64, NULL, peer, 0, KEY, &contexts[1]));
	fi_cntr_wait(counter, 2, -1);
}

static void bad_key(void)
{
	open_pair(true);
	if (rank)
		poll_forever();
	RETRY(fi_read(node.ep, buffer, 64, NULL, peer, 0, KEY + 1, &contexts[1]));
	for (;;)
		fi_cntr_read(counter);
}

/* The target closes the connection over the bad key, which fails the read. */
static void counter_error(void)
{
	open_pair(true);
	if (rank)
		poll_forever();
	RETRY(fi_read(node.ep, buffer, 64, NULL, peer, 0, KEY + 1, &contexts[1]));
	OR_EXIT(fi_cntr_wait(counter, 2, -1));
}

/* No fault: reads that end on the counter, in bursts of depth. Each is noticed 5 ms late. */
static void read_on_counter(uint64_t depth, bool spins)
{
	uint64_t posted = 1;

	open_pair(true);
	if (rank)
		poll_forever();
	MUST(fi_cntr_wait(counter, posted, -1));
	for (int round = 0; round < 20; round++) {
		for (uint64_t i = 0; i < depth; i++)
			RETRY(fi_read(node.ep, buffer, 64, NULL, peer, 0, KEY, &contexts[1 + i]));
		posted += depth;
		/* Too early, and so it returns only what the wait has shown. */
		if (spins && !round)
			fi_cntr_read(counter);
		usleep(5000);
		while (spins && fi_cntr_read(counter) < posted)
			;
		if (!spins)
			MUST(fi_cntr_wait(counter, posted, -1));
	}
}

static void lone_reads_spinning(void)
{
	read_on_counter(1, true);
}

static void lone_reads_waiting(void)
{
	read_on_counter(1, false);
}

static void paired_reads(void)
{
	read_on_counter(2, true);
}

static void blocking_cycle(void)
{
	struct fi_cq_tagged_entry entry;

	open_pair(false);
	MUST(fi_trecv(node.ep, buffer, 8, NULL, peer, 2, 0, &contexts[1]));
	for (;;)
		fi_cq_sread(node.cq, &entry, 1, NULL, -1);
}

/* As NCCL and NIXL signal: the target posts nothing, and polls for the data. */
static void silent_writer(void)
{
	open_pair(false);
	if (!rank)
		poll_forever();
	for (int i = 1; i <= 5; i++)
		RETRY(fi_writedata(node.ep, buffer, 64, NULL, 7, peer, 0, KEY, &contexts[i]));
	poll_for(100 * MS);
	pause();
}

static void *poll_in_thread(void *unused)
{
	poll_forever();
	return unused;
}

static void write_then_leave_the_polling(void)
{
	pthread_t thread;

	for (int i = 1; i <= 15; i++)
		RETRY(fi_writedata(node.ep, buffer, 64, NULL, 7, peer, 0, KEY, &contexts[i]));
	EXPECT(!pthread_create(&thread, NULL, poll_in_thread, NULL));
	pause();
}

static void poster_locked_out(void)
{
	open_pair(false);
	if (!rank)
		write_then_leave_the_polling();
	MUST(fi_trecv(node.ep, buffer, 8, NULL, peer, 2, 0, &contexts[1]));
	poll_forever();
}

/* No fault: as in NIXL, both have written, and their progress threads go on polling. */
static void idle_agents(void)
{
	open_pair(false);
	write_then_leave_the_polling();
}

/* As aws-ofi-nccl's SENDRECV protocol posts them: from any source, and with one exact tag. */
static void equal_receives(void)
{
	open_pair(false);
	if (rank)
		pause();
	for (int i = 1; i <= 2; i++)
		MUST(fi_trecv(node.ep, buffer, 8, NULL, FI_ADDR_UNSPEC, 2, 0, &contexts[i]));
	poll_forever();
}

static void sleep_for_good(int signal)
{
	(void)signal;
	pause();
}

/* The provider touches the buffer, and the handler of that fault never returns. */
static void stuck_in_call(void)
{
	void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	open_pair(false);
	signal(SIGSEGV, sleep_for_good);
	if (rank)
		fi_tinject(node.ep, page, 8, peer, 2);
	MUST(fi_trecv(node.ep, buffer, 8, NULL, peer, 2, 0, &contexts[1]));
	poll_forever();
}

static _Noreturn void keep_sending(void)
{
	for (;;) {
		fi_tinject(node.ep, buffer, 8, peer, 2);
		poll_once();
	}
}

static void outlive_peer(void)
{
	open_pair(false);
	if (rank)
		raise(SIGKILL);
	poll_for(500 * MS);
}

static void dead_peer(void)
{
	outlive_peer();
	keep_sending();
}

/* As when a launcher ends the survivors of a crash. The alarm starts after the first refusal. */
static void die_retrying(void)
{
	outlive_peer();
	fi_tinject(node.ep, buffer, 8, peer, 2);
	ualarm(200000, 0);
	keep_sending();
}

/* The provider refuses the first until it has connected. */
static void send_and_die(unsigned int messages, unsigned int seconds_later)
{
	open_node(false);
	for (unsigned int i = 0; i < messages; i++)
		RETRY(fi_tinject(node.ep, buffer, 8, node.addr, 2));
	sleep(seconds_later);
	raise(SIGKILL);
}

static void die_after_a_while(void)
{
	send_and_die(1, 1);
}

static void die_after_two_sends(void)
{
	send_and_die(2, 0);
}

/* A port on loopback that is ours, and where nobody listens. */
static struct sockaddr_in closed_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof(address);
	int held = socket(AF_INET, SOCK_STREAM, 0);

	EXPECT(held >= 0 && !bind(held, (struct sockaddr *)&address, len));
	EXPECT(!getsockname(held, (struct sockaddr *)&address, &len));
	return address;
}

static void unreachable(void)
{
	struct sockaddr_in nobody = closed_port();

	open_node(false);
	EXPECT(fi_av_insert(rig.av, &nobody, 1, &peer, 0, NULL) == 1);
	keep_sending();
}

static void connect_to(struct sockaddr_in *address)
{
	struct fi_info *hints = rig_hints("tcp", FI_MSG), *info;
	struct fi_eq_err_entry error = { 0 };
	struct fi_eq_cm_entry entry;
	struct fid_eq *eq;
	uint32_t event;

	hints->ep_attr->type = FI_EP_MSG;
	hints->addr_format = FI_SOCKADDR_IN;
	MUST(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &rig.fabric, NULL));
	MUST(fi_domain(rig.fabric, info, &rig.domain, NULL));
	MUST(fi_eq_open(rig.fabric, &(struct fi_eq_attr){ .wait_obj = FI_WAIT_UNSPEC }, &eq, NULL));
	MUST(fi_cq_open(rig.domain, &(struct fi_cq_attr){ 0 }, &node.cq, NULL));
	MUST(fi_endpoint(rig.domain, info, &node.ep, NULL));
	MUST(fi_ep_bind(node.ep, &eq->fid, 0));
	MUST(fi_ep_bind(node.ep, &node.cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(node.ep));
	OR_EXIT(fi_connect(node.ep, address, NULL, 0));
	EXPECT(fi_eq_sread(eq, &event, &entry, sizeof(entry), -1, 0) == -FI_EAVAIL);
	MUST(fi_eq_readerr(eq, &error, 0));
	exit(EXIT_FAILURE);
}

static void connection_refused(void)
{
	struct sockaddr_in nobody = closed_port();

	connect_to(&nobody);
}

/* The kernel takes the connection, and no provider answers on it. */
static void connection_ignored(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	EXPECT(listener >= 0 && !bind(listener, (struct sockaddr *)&address, len));
	EXPECT(!listen(listener, 1) && !getsockname(listener, (struct sockaddr *)&address, &len));
	connect_to(&address);
}

static void receive_leak(void)
{
	open_pair(false);
	for (uint64_t i = 1; i < 1000; i++) {
		if (!rank)
			MUST(fi_trecv(node.ep, buffer, 64, NULL, peer, 100 + i, 0, &contexts[i]));
		poll_for(2 * MS);
	}
}

static void no_descriptors(void)
{
	struct fi_cq_attr attr = { .wait_obj = FI_WAIT_FD };
	struct fid_cq *another;

	open_node(false);
	EXPECT(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	for (;;)
		OR_EXIT(fi_cq_open(rig.domain, &attr, &another, NULL));
}

static void enable_fails(void)
{
	struct fid_ep *unbound;

	open_node(false);
	MUST(fi_endpoint(rig.domain, rig.info, &unbound, NULL));
	OR_EXIT(fi_enable(unbound));
}

static int register_with(uint64_t key)
{
	struct fid_mr *region;

	return fi_mr_reg(rig.domain, buffer + key, 64, FI_REMOTE_WRITE, 0, key, 0, &region, NULL);
}

static void registration_fails(void)
{
	open_node(false);
	MUST(register_with(KEY));
	OR_EXIT(register_with(KEY));
}

/* Only a device pins memory, so the mock answers as verbs does at the limit. */
static void locked_memory(void)
{
	struct mock_script *script;

	rig_open(&rig, rig_hints("mock", FI_RMA));
	script = mock_script_of(&rig.domain->fid);
	EXPECT(script && !setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 4096 }));
	rig_register(&rig, buffer, sizeof(buffer));
	script->answers = 1;
	script->answer = -FI_ENOMEM;
	OR_EXIT(register_with(KEY + 1));
}

/* Software queues have no limit, so the mock answers as verbs does past the device's. */
static void queue_too_large(void)
{
	struct mock_script *script;

	rig_open(&rig, rig_hints("mock", FI_RMA));
	script = mock_script_of(&rig.domain->fid);
	EXPECT(script);
	script->answers = 1;
	script->answer = -FI_EINVAL;
	OR_EXIT(fi_cq_open(rig.domain, &(struct fi_cq_attr){ .size = 1 << 23 }, &node.cq, NULL));
}

/* No fault: it tries a feature and a key, does without them, and later fails for its own reasons. */
static void failures_survived(void)
{
	size_t value = 1;

	open_node(false);
	EXPECT(fi_setopt(&node.ep->fid, FI_OPT_ENDPOINT, 9999, &value, sizeof(value)));
	MUST(register_with(KEY));
	EXPECT(register_with(KEY));
	MUST(register_with(KEY + 1));
	exit(EXIT_FAILURE);
}

static void leak_then_kill(void)
{
	open_node(false);
	for (uint64_t key = 0; key < 3000; key++) {
		MUST(register_with(key));
		usleep(500);
	}
	raise(SIGKILL);
}

/* No fault: as many registrations, made at the start. */
static void pool_then_kill(void)
{
	open_node(false);
	for (uint64_t key = 0; key < 3000; key++)
		MUST(register_with(key));
	sleep(1);
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
#define FAULT(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} faults[] = {
		FAULT(counter_wait),	    FAULT(bad_key),
		FAULT(blocking_cycle),	    FAULT(silent_writer),
		FAULT(dead_peer),	    FAULT(unreachable),
		FAULT(connection_refused),  FAULT(connection_ignored),
		FAULT(receive_leak),	    FAULT(no_descriptors),
		FAULT(enable_fails),	    FAULT(registration_fails),
		FAULT(failures_survived),   FAULT(leak_then_kill),
		FAULT(pool_then_kill),	    FAULT(stuck_in_call),
		FAULT(locked_memory),	    FAULT(queue_too_large),
		FAULT(counter_error),	    FAULT(lone_reads_spinning),
		FAULT(lone_reads_waiting),  FAULT(paired_reads),
		FAULT(die_retrying),	    FAULT(die_after_a_while),
		FAULT(die_after_two_sends), FAULT(poster_locked_out),
		FAULT(idle_agents),	    FAULT(equal_receives),
	};
	size_t chosen = 0;

	EXPECT(argc == 2);
	while (strcmp(faults[chosen].name, argv[1]) != 0)
		EXPECT(++chosen < sizeof(faults) / sizeof(faults[0]));
	faults[chosen].run();
	return 0;
}
