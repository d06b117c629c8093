/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/subprocess.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/system/system.h"
#include "util/command/memory.h"

#define LONGEST_OUTPUT (1 << 30)
#define FIRST_SLEEP_NS (200 * NS_PER_US)
#define LONGEST_SLEEP_NS (20 * NS_PER_MS)

/* The streams are memfds, since a pipe could fill, or be held open by a daemon. */
#define STREAM_COUNT 3

static int open_streams(int streams[STREAM_COUNT], const char *input)
{
	int error = 0;

	for (int i = 0; i < STREAM_COUNT; i++) {
		streams[i] = fd_off_stdio(memfd_create("fiscope", MFD_CLOEXEC));
		error = streams[i] < 0 ? -errno : error;
	}
	if (!error && input)
		error = within_file_size_limit(strlen(input)) ?
				write_all(streams[STDIN_FILENO], input, strlen(input)) :
				-EFBIG;
	if (!error)
		lseek(streams[STDIN_FILENO], 0, SEEK_SET);
	return error;
}

static _Noreturn void become_child(const struct subprocess *subprocess, const int *streams)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (int i = 0; i < STREAM_COUNT; i++)
		dup2(streams[i], i);
	if (subprocess->variable)
		putenv(must_format("%s", subprocess->variable));
	if (subprocess->function) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		subprocess->function(streams[STDOUT_FILENO], subprocess->arg);
		_exit(EXIT_SUCCESS);
	}
	execvp(subprocess->argv[0], (char *const *)subprocess->argv);
	dprintf(STDERR_FILENO, "cannot run %s: %s", subprocess->argv[0], strerror(errno));
	_exit(SUBPROCESS_NOT_FOUND);
}

static size_t size_of(int fd)
{
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? 0 : (size_t)status.st_size;
}

/* Returns a descriptor that is readable once the child has exited, or -1 before Linux 5.3. */
static int open_process(pid_t child UNUSED)
{
#ifdef SYS_pidfd_open
	return (int)syscall(SYS_pidfd_open, child, 0);
#else
	return -1;
#endif
}

/* Returns NULL if the child exited, or else what happened to it. */
static const char *await_child(pid_t child, unsigned int timeout_s, const int *streams,
			       int *exit_status)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_s * NS_PER_S,
		 pause = FIRST_SLEEP_NS;
	struct pollfd ending = { open_process(child), POLLIN, 0 };
	const char *problem = NULL;
	int status = 0;
	pid_t ended;

	while (!(ended = waitpid(child, &status, WNOHANG))) {
		if (timeout_s && clock_ns(CLOCK_MONOTONIC) > deadline)
			problem = "did not answer";
		else if (size_of(streams[STDOUT_FILENO]) + size_of(streams[STDERR_FILENO]) >
			 LONGEST_OUTPUT)
			problem = "wrote too much";
		if (problem)
			kill(child, SIGKILL);
		ppoll(&ending, 1, &(struct timespec){ .tv_nsec = (long)pause }, NULL);
		pause = min_u64(pause + pause / 4, LONGEST_SLEEP_NS);
	}
	if (ending.fd >= 0)
		close(ending.fd);
	if (problem || ended < 0 || !WIFEXITED(status))
		return problem ? problem : "was killed";
	*exit_status = WEXITSTATUS(status);
	return NULL;
}

static char *read_stream(int fd)
{
	size_t len = min_u64(size_of(fd), LONGEST_OUTPUT);
	char *text = must_calloc(len + 1, 1);

	if (len && pread(fd, text, len, 0) < 0)
		*text = '\0';
	return text;
}

struct subprocess_result subprocess_run(const struct subprocess *subprocess)
{
	const char *name = !subprocess->function ? subprocess->argv[0] : "a child process",
		   *problem = NULL;
	struct sigaction reap = { .sa_handler = SIG_DFL }, earlier;
	struct subprocess_result result = { .status = -1 };
	int streams[STREAM_COUNT], error = open_streams(streams, subprocess->input);
	pid_t child;

	/* While SIGCHLD is ignored, a child leaves no status. */
	sigaction(SIGCHLD, NULL, &earlier);
	if (earlier.sa_handler == SIG_IGN)
		sigaction(SIGCHLD, &reap, NULL);
	child = error ? -1 : fork();
	if (!child)
		become_child(subprocess, streams);
	if (child > 0)
		problem = await_child(child, subprocess->timeout_s, streams, &result.status);
	else if (!error)
		error = -errno;
	if (earlier.sa_handler == SIG_IGN)
		sigaction(SIGCHLD, &earlier, NULL);
	result.output = read_stream(streams[STDOUT_FILENO]);
	result.errors = error	? must_format("cannot run %s: %s", name, strerror(-error)) :
			problem ? must_format("%s %s", name, problem) :
				  read_stream(streams[STDERR_FILENO]);
	for (int i = 0; i < STREAM_COUNT; i++)
		if (streams[i] >= 0)
			close(streams[i]);
	return result;
}

void subprocess_result_free(struct subprocess_result *result)
{
	free(result->output);
	free(result->errors);
}

char *subprocess_output(const struct subprocess *subprocess)
{
	struct subprocess_result result = subprocess_run(subprocess);
	char *output = result.status ? NULL : must_format("%s", result.output);

	subprocess_result_free(&result);
	return output;
}
