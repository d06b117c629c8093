/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: packet-sweeper MODULE-DIR JOB SET LEDGER
 *
 * A hook must not catch signals, so this program waits beside a job, and removes its tc rules once
 * none of its processes is left. It starts with signals blocked, and so survives Ctrl-C.
 */

#include <stdlib.h>
#include <unistd.h>

#include "src/packet/node.h"
#include "src/packet/rules.h"
#include "src/system/system.h"

#define PERIOD_NS (50 * NS_PER_MS)

enum { ARG_MODULE_DIR = 1, ARG_JOB, ARG_SET, ARG_LEDGER, ARG_COUNT };

static void await_end(int node, uint64_t group)
{
	for (;;) {
		while (node_has_others(node, group))
			sleep_ns(PERIOD_NS);
		node_lock(node, true);
		if (!node_has_others(node, group))
			return;
		node_unlock(node);
	}
}

int main(int argc, char **argv)
{
	const struct packet_backend *tc;
	struct owned_fd descriptor;
	struct packet_id id;
	const char *why;
	pid_t child;
	int node;

	if (argc != ARG_COUNT) {
		fputs("packet-sweeper is for fiscope's steer hook to run\n", stderr);
		return EXIT_FAILURE;
	}
	id.job = (uint32_t)strtoul(argv[ARG_JOB], NULL, 16);
	id.set = (uint32_t)strtoul(argv[ARG_SET], NULL, 16);
	/* The job's pipes and locks must not be kept open. */
	fd_close_all_but(-1);
	tc = backend_load(argv[ARG_MODULE_DIR], BACKEND_TC, &why);
	node = node_open(&descriptor);
	if (!tc || node < 0 || chdir("/"))
		return EXIT_FAILURE;
	child = fork();
	if (child)
		_exit(child < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	await_end(node, node_set_group(id));
	if (leftovers_remove(tc, id, false))
		return EXIT_FAILURE;
	unlink(argv[ARG_LEDGER]);
	return EXIT_SUCCESS;
}
