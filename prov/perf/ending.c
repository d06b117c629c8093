/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the process came to call exit(): with which status, and whether from a signal handler. */

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "prov/perf/parts.h"

static sigset_t blocked_at_start;

static bool has_handler(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
	       action.sa_handler != SIG_IGN;
}

/*
 * A signal is blocked while its handler runs. Libraries under libfabric turn SIGTERM, and even
 * SIGSEGV, into exit(). Returns 0 unless exactly one signal fits.
 */
static int signal_being_handled(void)
{
	static const int endings[] = {
		SIGHUP,	 SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
		SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU
	};
	sigset_t blocked;
	int found = 0;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (!sigismember(&blocked, endings[i]) ||
		    sigismember(&blocked_at_start, endings[i]))
			continue;
		if (found)
			return 0;
		found = endings[i];
	}
	return found && has_handler(found) ? found : 0;
}

static void note_exit(int status, void *unused UNUSED)
{
	struct record_header *header = LOAD_ACQUIRE(writer.header);
	const struct record_layer *layer = header ? &header->layers[0] : NULL;

	/* A child that clone() made shares the parent's record. */
	if (!header || header->pid != getpid())
		return;
	STORE(header->exit_status, RECORD_STATUS_KNOWN | (uint8_t)status);
	/* One that has closed every fabric has finished, whatever made it exit. */
	if (LOAD(layer->opened[FISCOPE_CLASS_FABRIC]) > LOAD(layer->closed[FISCOPE_CLASS_FABRIC]))
		STORE(header->end_signal, (uint32_t)signal_being_handled());
}

void ending_start(void)
{
	pthread_sigmask(SIG_BLOCK, NULL, &blocked_at_start);
	on_exit(note_exit, NULL);
}
