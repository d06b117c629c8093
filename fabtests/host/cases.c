/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ordinary things that a process does around libfabric: cases NAME [NUMBER]. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define MIB (1 << 20)
#define LONGER_THAN_A_TICK_US 100000
#define OWN_FILES 100

static struct rig rig;
static struct node node;
static size_t refusals;
static long number;

static void open_fabric(const char *provider)
{
	struct fi_info *hints = rig_hints(provider, FI_MSG);

	if (!strcmp(provider, "udp"))
		hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
}

static void close_fabric(void)
{
	node_close(&node);
	rig_close(&rig);
}

static void send_to_self(long messages)
{
	static struct fi_context2 sent, received;
	static char out[64], in[64];

	while (messages--) {
		size_t goal = node.completions + 2;

		MUST(fi_recv(node.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, &received));
		POST(fi_send(node.ep, out, sizeof(out), NULL, node.addr, &sent), &node, &node,
		     refusals);
		nodes_await(&node, &node, goal);
	}
}

/* Over udp. Each client is an address on loopback, with the port that our own endpoint holds. */
static void greet_clients(long count, bool forget)
{
	struct sockaddr_in client;
	size_t len = sizeof(client);
	fi_addr_t addr;

	MUST(fi_getname(&node.ep->fid, &client, &len));
	for (long i = 0; i < count; i++) {
		client.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1 + (uint32_t)i);
		EXPECT(fi_av_insert(rig.av, &client, 1, &addr, 0, NULL) == 1);
		POST(fi_inject(node.ep, "hi", 2, addr), &node, &node, refusals);
		if (forget)
			MUST(fi_av_remove(rig.av, &addr, 1, 0));
	}
}

static long entries_in(const char *path)
{
	DIR *dir = opendir(path);
	long count = 0;

	EXPECT(dir);
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}

static void print_peak_mib(void)
{
	char line[128];
	FILE *status = fopen("/proc/self/status", "r");

	EXPECT(status);
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmHWM:", 6))
			printf("%ld\n", strtol(line + 6, NULL, 10) / 1024);
	fclose(status);
}

/* Waits for the test to look at the process, or to change its files. */
static void await_test(void)
{
	puts("ready");
	fflush(stdout);
	EXPECT(getchar() == '\n');
}

/* Started with some of 0, 1 and 2 closed. */
static void prints(void)
{
	int width = fcntl(STDOUT_FILENO, F_GETFD) < 0 ? 2000 : 1;

	open_fabric("shm");
	for (int i = 0; i < 200; i++) {
		send_to_self(10);
		dprintf(STDOUT_FILENO, "%0*d\n", width, i);
		usleep(500);
	}
	close_fabric();
}

static void expect_empty(int fd)
{
	struct stat file;

	EXPECT(!fstat(fd, &file) && !file.st_size);
}

static void check_own_files(const int *own)
{
	for (int i = 0; i < OWN_FILES; i++)
		expect_empty(own[i]);
}

/* It has a name, so that the test can see what the hooks' last acts at exit leave in it. */
static int open_own_file(int index)
{
	char name[32];

	snprintf(name, sizeof(name), "own.%d", index);
	return (int)MUST(open(name, O_RDWR | O_CREAT, 0600));
}

/* Closes every descriptor and opens files of its own, which must stay open and empty. */
static void daemonises(void)
{
	int own[OWN_FILES], status;

	open_fabric("shm");
	send_to_self(100);
	usleep(LONGER_THAN_A_TICK_US);
	closefrom(3);
	for (int i = 0; i < OWN_FILES; i++)
		own[i] = open_own_file(i);
	MUST(chdir("/"));
	send_to_self(20000);
	close_fabric();
	open_fabric("udp");
	greet_clients(number, false);
	if (!MUST(fork())) {
		check_own_files(own);
		exit(EXIT_SUCCESS);
	}
	EXPECT(wait(&status) > 0 && !status);
	usleep(LONGER_THAN_A_TICK_US);
	close_fabric();
	check_own_files(own);
}

/* A program without threads may count on getting the number that it has just closed. */
static void reopens(void)
{
	int fd;

	open_fabric("shm");
	send_to_self(100);
	fd = (int)MUST(open("/dev/null", O_RDONLY));
	for (long i = 0; i < number; i++) {
		MUST(close(fd));
		send_to_self(1);
		EXPECT(open("/dev/null", O_RDONLY) == fd);
	}
	close_fabric();
}

static void replaces_stderr(void)
{
	open_fabric("shm");
	send_to_self(10);
	close(STDERR_FILENO);
	EXPECT(open_own_file(0) == STDERR_FILENO);
	close_fabric();
}

static void counts_descriptors(void)
{
	open_fabric("shm");
	send_to_self(100);
	await_test();
	close_fabric();
}

/* Leaves so many descriptors for libfabric and the hooks. */
static void few_descriptors(void)
{
	rlim_t limit;

	/* Loading the providers takes descriptors of its own. */
	fi_getinfo(RIG_API, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &rig.info);
	fi_freeinfo(rig.info);
	limit = (rlim_t)(entries_in("/proc/self/fd") - 1 + number);
	/* So that a hook's thread gets to try for its file, however soon this fails. */
	rig_exit = exit;
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, limit }));
	open_fabric("shm");
	send_to_self(100);
	usleep(LONGER_THAN_A_TICK_US);
	close_fabric();
}

/* Prints how many MiB can still be mapped under a limit of 1 GiB. */
static void address_space(void)
{
	int mib = 0;

	MUST(setrlimit(RLIMIT_AS, &(struct rlimit){ 1024 * MIB, 1024 * MIB }));
	open_fabric("shm");
	send_to_self(100);
	usleep(3 * LONGER_THAN_A_TICK_US);
	while (mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		mib++;
	dprintf(STDOUT_FILENO, "%d\n", mib);
	_exit(EXIT_SUCCESS);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_done;

static void *send_in_turn(void *unused)
{
	pthread_mutex_lock(&turn);
	send_to_self(number);
	pthread_mutex_unlock(&turn);
	pthread_barrier_wait(&all_done);
	return unused;
}

static void many_threads(void)
{
	pthread_t threads[16];

	open_fabric("shm");
	pthread_barrier_init(&all_done, NULL, 16);
	for (int i = 0; i < 16; i++)
		EXPECT(!pthread_create(&threads[i], NULL, send_in_turn, NULL));
	for (int i = 0; i < 16; i++)
		pthread_join(threads[i], NULL);
	print_peak_mib();
	close_fabric();
}

/* The kernel grants this only to a process with one thread. number is how many others may stay. */
static void await_single_thread(void)
{
	for (int tries = 0; entries_in("/proc/self/task") > 1 + number; tries++) {
		EXPECT(tries < 500);
		usleep(10000);
	}
	EXPECT(number || !unshare(CLONE_THREAD));
}

static void unshares(void)
{
	for (int round = 0; round < 2; round++) {
		open_fabric("shm");
		send_to_self(100);
		await_test();
		close_fabric();
		await_single_thread();
		await_test();
	}
}

static volatile sig_atomic_t is_child, children;

static void fork_now(int signal_number)
{
	pid_t child = is_child ? -1 : fork();

	(void)signal_number;
	is_child |= !child;
	children += child > 0;
}

/* Each child returns from the handler into the poll that it interrupted. */
static void forks_in_handler(void)
{
	struct itimerval soon = { .it_value.tv_usec = 2000 };
	int status;

	open_fabric("shm");
	send_to_self(100);
	signal(SIGALRM, fork_now);
	for (int i = 0; i < 30; i++) {
		MUST(setitimer(ITIMER_REAL, &soon, NULL));
		while (children == i && !is_child)
			node_poll(&node);
		if (is_child) {
			node_poll(&node);
			_exit(EXIT_SUCCESS);
		}
		EXPECT(wait(&status) > 0 && !status);
	}
	send_to_self(100);
	close_fabric();
}

/* So short that their times fall in a histogram's first octave. */
static void make_short_calls(void)
{
	struct sockaddr_in nobody = { 0 };

	for (int i = 0; i < 1000; i++)
		MUST(fi_av_insert(rig.av, &nobody, 0, NULL, 0, NULL));
}

/* The test damages or removes the record meanwhile. */
static void carries_on(void)
{
	open_fabric("udp");
	greet_clients(10, false);
	make_short_calls();
	await_test();
	make_short_calls();
	greet_clients(number, false);
	usleep(2 * LONGER_THAN_A_TICK_US);
	close_fabric();
}

static void clients_churn(void)
{
	open_fabric("udp");
	greet_clients(number, true);
	print_peak_mib();
	close_fabric();
}

static void leave(int signal_number)
{
	(void)signal_number;
	exit(EXIT_FAILURE); /* NOLINT(bugprone-signal-handler): as libraries under libfabric do */
}

/* As libraries under some builds of libfabric arrange. */
static void exits_on_sigterm(void)
{
	open_fabric("shm");
	signal(SIGTERM, leave);
	send_to_self(10);
	raise(SIGTERM);
}

/* A send to nobody that reads its queue, so that it never completes. */
static void exits_with_work(void)
{
	static struct fi_context2 context;
	static char out[MIB];
	struct node deaf;

	open_fabric("shm");
	node_open(&deaf, &rig, FI_CQ_FORMAT_MSG, 0);
	POST(fi_send(node.ep, out, sizeof(out), NULL, deaf.addr, &context), &node, &deaf, refusals);
	exit((int)number);
}

/* The program that replaces it exits with the number, as its environment tells. */
static void ends_abruptly(void)
{
	char *argv[] = { "sh", "-c", "exit $0$STATUS", "1", NULL }, *envp[] = { "STATUS=2", NULL };
	const char *how = getenv("HOW");

	open_fabric("udp");
	if (!how)
		abort();
	EXPECT(execl("/nonexistent", "none", NULL) < 0 && errno == ENOENT);
	if (!strcmp(how, "_exit"))
		_exit(0);
	if (!strcmp(how, "_Exit"))
		_Exit(3);
	if (!strcmp(how, "execv"))
		execv("/bin/sh", argv);
	if (!strcmp(how, "execvp"))
		execvp("sh", argv);
	if (!strcmp(how, "execve"))
		execve("/bin/sh", argv, envp);
	if (!strcmp(how, "execlp"))
		execlp("sh", argv[0], argv[1], argv[2], argv[3], NULL);
	if (!strcmp(how, "execle"))
		execle("/bin/sh", argv[0], argv[1], argv[2], argv[3], NULL, envp);
	raise(SIGKILL);
}

static void reports_privilege(void)
{
	open_fabric("shm");
	send_to_self(10);
	printf("%lu %ld\n", getauxval(AT_SECURE), entries_in("/proc/self/task"));
	close_fabric();
}

#define CASE(function)                     \
	if (!strcmp(argv[1], #function)) { \
		function();                \
		return EXIT_SUCCESS;       \
	}

int main(int argc, char **argv)
{
	EXPECT(argc >= 2);
	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	CASE(prints)
	CASE(daemonises)
	CASE(reopens)
	CASE(replaces_stderr)
	CASE(counts_descriptors)
	CASE(few_descriptors)
	CASE(address_space)
	CASE(many_threads)
	CASE(unshares)
	CASE(forks_in_handler)
	CASE(carries_on)
	CASE(clients_churn)
	CASE(exits_on_sigterm)
	CASE(exits_with_work)
	CASE(ends_abruptly)
	CASE(reports_privilege)
	return EXIT_FAILURE;
}
