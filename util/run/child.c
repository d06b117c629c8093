/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/record/ending.h"
#include "src/system/mounts.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/collect/collect.h"
#include "util/run/run.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_BY_SIGNAL = 128 };

static sigset_t held, original_mask;

void run_hold_signals(void)
{
	static const int signals[] = { SIGINT,	SIGTERM, SIGHUP,  SIGQUIT,
				       SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD };

	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&held, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &held, &original_mask);
}

/* A Ctrl-C that came before the job existed reached only this process. */
static void forward_early_signals(pid_t child, const sigset_t *early)
{
	const struct timespec at_once = { 0 };
	int number;

	while ((number = sigtimedwait(early, NULL, &at_once)) > 0)
		if (number != SIGCHLD)
			kill(child, number);
}

static int wait_and_forward(pid_t child)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		if (sigtimedwait(&held, &info, run_watch_for_hang(child)) < 0 ||
		    info.si_signo == SIGCHLD)
			continue;
		run_note_signal(info.si_signo);
		/* The terminal has already sent its signals to the whole process group. */
		if (info.si_code != SI_KERNEL)
			kill(child, info.si_signo);
	}
	return status;
}

static _Noreturn void become(char **command, int failure_fd)
{
	int error;

	sigprocmask(SIG_SETMASK, &original_mask, NULL);
	execvp(command[0], command);
	error = errno;
	write_all(failure_fd, &error, sizeof(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct child_ending {
	const char *host;
	pid_t pid;
	uint64_t began;
	int wait_status;
};

static void note_ending(const char *dir, void *arg)
{
	const struct child_ending *ending = arg;

	record_note_ending(dir, ending->host, ending->pid, ending->began, ending->wait_status);
}

int run_child(const struct run *run, bool *started)
{
	uint64_t began = clock_ns(CLOCK_REALTIME);
	char **command = run->command;
	int failure[2], error = 0, status;
	struct child_ending ending;
	sigset_t early;
	pid_t child;

	sigpending(&early);
	child = pipe2(failure, O_CLOEXEC) ? -1 : fork();
	if (child < 0) {
		say("cannot start %s: %s", command[0], strerror(errno));
		*started = false;
		return EXIT_CANNOT_RUN;
	}
	if (!child)
		become(command, failure[1]);
	close(failure[1]);
	if (read(failure[0], &error, sizeof(error)) > 0)
		say("cannot run %s: %s", command[0], strerror(error));
	close(failure[0]);
	*started = !error;
	forward_early_signals(child, &early);
	status = wait_and_forward(child);
	ending = (struct child_ending){ run->launcher.host, child, began, status };
	each_spool_of(run->dir, note_ending, &ending);
	if (!dir_is_on_network(run->dir))
		note_ending(run->dir, &ending);
	return run_status_after_hang(WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) :
							   WEXITSTATUS(status));
}
