/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rank 0 asks, and rank 1 answers but sleeps after each empty poll. Both use libfabric itself. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define REQUESTS 30
#define SLEEP_US 40000

static struct rig rig;
static struct node node;

static fi_addr_t exchange_names(int socket)
{
	char name[256] = "";
	size_t len = sizeof(name);
	fi_addr_t peer;

	MUST(fi_getname(&node.ep->fid, name, &len));
	MUST(write(socket, name, sizeof(name)));
	MUST(read(socket, name, sizeof(name)));
	EXPECT(fi_av_insert(rig.av, name, 1, &peer, 0, NULL) == 1);
	return peer;
}

static void send_to(fi_addr_t peer)
{
	size_t refusals = 0;

	POST(fi_tinject(node.ep, "hello", 6, peer, 0), &node, &node, refusals);
	(void)refusals;
}

int main(void)
{
	struct fi_context2 context;
	int sockets[2], rank;
	fi_addr_t peer;
	char in[8];

	MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));
	rank = !MUST(fork());
	if (rank)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("PMI_RANK", rank ? "1" : "0", 1);
	setenv("PMI_SIZE", "2", 1);
	setenv("PMI_JOBID", "server", 1);
	rig_open(&rig, rig_hints("tcp;ofi_rxm", FI_TAGGED));
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	peer = exchange_names(sockets[rank]);
	for (size_t i = 0; i < REQUESTS; i++) {
		MUST(fi_trecv(node.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, 0, 0, &context));
		if (!rank)
			send_to(peer);
		for (node_poll(&node); node.completions == i; node_poll(&node))
			if (rank)
				usleep(SLEEP_US);
		if (rank)
			send_to(peer);
		else
			usleep(1000);
	}
	if (!rank)
		wait(NULL);
	node_close(&node);
	rig_close(&rig);
	return 0;
}
