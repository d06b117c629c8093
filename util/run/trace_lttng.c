/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs lttng-tools' programs, which unlike liblttng-ctl always suit the installed daemon. */

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/text.h"
#include "util/run/trace.h"

/* Long enough to drain full buffers to a slow disk; a daemon that hangs must not hang the job. */
#define PATIENCE_S 120

static _Noreturn void become_tool(const char *home, int output, const char *const *argv)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(PATIENCE_S);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	setenv("LTTNG_HOME", home, 1);
	execvp(argv[0], (char *const *)argv);
	dprintf(STDERR_FILENO, "cannot run %s: %s; install lttng-tools", argv[0], strerror(errno));
	_exit(EXIT_FAILURE);
}

/* The output goes to a file, since a daemon would hold a pipe open. */
bool lttng_tool(const char *home, struct outcome *outcome, const char *const *argv)
{
	int output = memfd_create("lttng", MFD_CLOEXEC), status = 0;
	pid_t child = output < 0 ? -1 : fork();

	memset(outcome, 0, sizeof(*outcome));
	if (!child)
		become_tool(home, output, argv);
	if (child < 0 || waitpid(child, &status, 0) < 0 ||
	    pread(output, outcome->text, sizeof(outcome->text) - 1, 0) < 0)
		TEXT_COPY(outcome->text, strerror(errno));
	else if (WIFSIGNALED(status))
		snprintf(outcome->text, sizeof(outcome->text), "%s %s", argv[0],
			 WTERMSIG(status) == SIGALRM ? "did not answer" : "was killed");
	else
		outcome->succeeded = !WEXITSTATUS(status);
	if (output >= 0)
		close(output);
	return outcome->succeeded;
}

void lttng_complain(const char *what, struct outcome *outcome)
{
	char *cause = strstr(outcome->text, "Error: ");

	cause = cause ? cause + strlen("Error: ") : outcome->text;
	cause[strcspn(cause, "\n")] = '\0';
	text_make_printable(cause);
	say("cannot %s: %s", what, cause);
}
