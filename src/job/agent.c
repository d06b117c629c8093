/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/job/agent.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/system/sandbox.h"
#include "src/system/system.h"

#define STACK_SIZE ((size_t)64 << 10)
#define REAP_POLL_NS (50 * NS_PER_US)
/* Code in a clone() child shares the job's memory, but no sanitizer knows of its thread. */
#define IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

/* Sanitizers treat clone() as a fork, so we call it by the C library's internal name. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __clone(int (*run)(void *arg), void *stack, int flags, void *arg, ...);

struct launch {
	const char *const *argv;
	int fd;
	char *stacks;
	bool failed;
};

static char program[PATH_MAX];

/* libfiscope lies in the library directory, and the hooks and the agent one level below it. */
__attribute__((constructor)) static void find_program(void)
{
	const char *slash;
	Dl_info self;
	bool is_core;

	if (!dladdr(program, &self) || !(slash = strrchr(self.dli_fname, '/')))
		return;
	is_core = !strncmp(slash, "/libfiscope.", strlen("/libfiscope."));
	snprintf(program, sizeof(program), "%.*s%s/fiscope-agent", (int)(slash - self.dli_fname),
		 self.dli_fname, is_core ? "/fiscope" : "");
}

static IN_CHILD int run_agent(void *arg)
{
	static const char *const no_variables[] = { NULL };
	struct launch *launch = arg;

	if (launch->fd >= 0)
		syscall(SYS_fcntl, launch->fd, F_SETFD, 0);
	syscall(SYS_execve, program, launch->argv, no_variables);
	launch->failed = true;
	return 1;
}

/* A child that execs raises SIGCHLD in the job when it exits, so the agent must be a grandchild. */
static IN_CHILD int run_intermediate(void *arg)
{
	struct launch *launch = arg;

	if (__clone(run_agent, launch->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
		    launch) < 0)
		launch->failed = true;
	return 0;
}

/*
 * In an init or subreaper the agent would become our child again, and in a new pid namespace it
 * would become init. Returns false in those cases.
 */
static bool can_detach_agent(void)
{
	struct stat own, childrens;
	int is_subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	if (getpid() == 1 || is_subreaper)
		return false;
	return stat("/proc/thread-self/ns/pid", &own) ||
	       (!stat("/proc/thread-self/ns/pid_for_children", &childrens) &&
		own.st_ino == childrens.st_ino);
}

/* The wait is bounded, since a stalled server can block the child as it closes the job's files. */
static void reap(pid_t child)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + AGENT_TIMEOUT_NS / 4;

	while (!waitpid(child, NULL, (int)(__WCLONE | WNOHANG)) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		sleep_ns(REAP_POLL_NS);
}

/* Unlike fork(), this copies no page tables and runs no fork handlers. */
bool agent_start(const char *role, const char *argument, int fd)
{
	const char *const argv[] = { "fiscope-agent", role, argument, NULL };
	struct launch launch = { .argv = argv, .fd = fd };
	sigset_t every_signal, before;
	pid_t child;

	if (is_sandboxed() || !can_detach_agent())
		return false;
	launch.stacks = mmap(NULL, 2 * STACK_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (launch.stacks == MAP_FAILED)
		return false;
	sigfillset(&every_signal);
	pthread_sigmask(SIG_SETMASK, &every_signal, &before);
	child = __clone(run_intermediate, launch.stacks + 2 * STACK_SIZE, CLONE_VM | CLONE_VFORK,
			&launch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (child > 0)
		reap(child);
	munmap(launch.stacks, 2 * STACK_SIZE);
	return child > 0 && !launch.failed;
}
