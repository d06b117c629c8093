/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: chatter PROVIDER. Sends numbered messages between two endpoints until stdin ends, checks
 * that each arrives once and in order and completes once, and prints how many there were.
 */

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

static bool input_has_ended(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 1) > 0;
}

int main(int argc, char **argv)
{
	struct fi_context2 contexts[2];
	uint64_t sent = 0, received = 0, refusals = 0;
	struct node from, to;
	struct rig rig;

	EXPECT(argc == 2);
	rig_open(&rig, rig_hints(argv[1], FI_TAGGED));
	node_open(&from, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&to, &rig, FI_CQ_FORMAT_TAGGED, 0);
	puts("ready");
	fflush(stdout);
	while (!input_has_ended()) {
		sent++;
		POST(fi_trecv(to.ep, &received, sizeof(received), NULL, FI_ADDR_UNSPEC, 7, 0,
			      &contexts[0]),
		     &from, &to, refusals);
		POST(fi_tsend(from.ep, &sent, sizeof(sent), NULL, to.addr, 7, &contexts[1]), &from,
		     &to, refusals);
		nodes_await(&from, &to, 2 * sent);
		EXPECT(received == sent && from.completions == sent && to.completions == sent);
	}
	printf("%" PRIu64 "\n", sent);
	node_close(&from);
	node_close(&to);
	rig_close(&rig);
	return EXIT_SUCCESS;
}
