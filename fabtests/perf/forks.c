/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends 10 messages, forks, and sends 10 more. A first child sends 7 on a fabric of its own, a
 * second does nothing, and a third runs another program. With an argument there are no children,
 * and main() ends with pthread_exit().
 */

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

static void exchange(struct node *node, size_t count)
{
	static struct fi_context2 contexts[2];
	size_t refusals = 0;
	char byte = 0;

	while (count--) {
		size_t expected = node->completions + 2;

		POST(fi_trecv(node->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 0, 0, &contexts[0]), node,
		     node, refusals);
		POST(fi_tsend(node->ep, "x", 1, NULL, node->addr, 0, &contexts[1]), node, node,
		     refusals);
		nodes_await(node, node, expected);
	}
}

static void use_own_fabric(void)
{
	struct node node;
	struct rig rig;

	rig_open(&rig, rig_hints("tcp;ofi_rxm", FI_TAGGED));
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	exchange(&node, 7);
	node_close(&node);
	rig_close(&rig);
}

static void do_nothing(void)
{
}

static void run_another_program(void)
{
	EXPECT(execlp("true", "true", (char *)NULL) == 0);
}

static void in_a_child(void (*act)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		act();
		exit(EXIT_SUCCESS);
	}
	EXPECT(waitpid(child, &status, 0) == child && !status);
}

int main(int argc, char **argv)
{
	static struct node node;
	static struct rig rig;

	(void)argv;
	rig_open(&rig, rig_hints("tcp;ofi_rxm", FI_TAGGED));
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	exchange(&node, 10);
	/* Long enough for the fast path to open. */
	usleep(100000);
	if (argc == 1) {
		in_a_child(use_own_fabric);
		in_a_child(do_nothing);
		in_a_child(run_another_program);
	}
	exchange(&node, 10);
	node_close(&node);
	rig_close(&rig);
	if (argc > 1)
		pthread_exit(NULL);
	return 0;
}
