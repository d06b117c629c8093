/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A rank that costs little and is steered through its input. It polls ten times a second, and
 * sends itself one message for each line that it reads, which it then answers. It ends with its
 * input. An 'f' in the input makes it run a program first.
 */

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define POLL_MS 100

static void exchange(struct node *node)
{
	static struct fi_context2 send_context, receive_context;
	static char out[64], in[sizeof(out)];
	size_t refusals = 0, total = node->completions + 2;

	POST(fi_recv(node->ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, &receive_context), node, node,
	     refusals);
	POST(fi_send(node->ep, out, sizeof(out), NULL, node->addr, &send_context), node, node,
	     refusals);
	while (node->completions < total)
		node_poll(node);
}

/* It has no other child, and must not find one. */
static void run_program(void)
{
	pid_t child = fork();

	if (!child)
		_exit(execlp("true", "true", NULL));
	if (wait(NULL) != child || wait(NULL) != -1)
		abort();
}

int main(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	struct node node;
	struct rig rig;
	char byte = 0;

	hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	do {
		if (byte == 'f')
			run_program();
		exchange(&node);
		puts("ready");
		fflush(stdout);
		while (!poll(&input, 1, POLL_MS))
			node_poll(&node);
	} while (read(STDIN_FILENO, &byte, 1) == 1);
	node_close(&node);
	rig_close(&rig);
	return 0;
}
