/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * peers COUNT ROUNDS
 *
 * Sends 8 bytes over udp to each of COUNT peers, ROUNDS times. The peers are the loopback addresses
 * from 127.1.0.0 up, on the port that this endpoint holds.
 */

#include <arpa/inet.h>

#include "fabtests/common/rig.h"

#define FIRST_ADDRESS 0x7f010000U
#define MAX_PEERS 1000000

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	static fi_addr_t peers[MAX_PEERS];
	struct sockaddr_in name;
	size_t len = sizeof(name), refusals = 0, sent = 0;
	struct fi_context2 context;
	struct node node;
	struct rig rig;
	uint32_t count;

	EXPECT(argc == 3);
	count = (uint32_t)strtoul(argv[1], NULL, 0);
	EXPECT(count <= MAX_PEERS);
	hints->ep_attr->type = FI_EP_DGRAM;
	hints->addr_format = FI_SOCKADDR_IN;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	MUST(fi_getname(&node.ep->fid, &name, &len));
	for (uint32_t i = 0; i < count; i++) {
		name.sin_addr.s_addr = htonl(FIRST_ADDRESS + i);
		EXPECT(fi_av_insert(rig.av, &name, 1, &peers[i], 0, NULL) == 1);
	}
	for (long left = strtol(argv[2], NULL, 0); left > 0; left--) {
		for (uint32_t i = 0; i < count; i++) {
			POST(fi_send(node.ep, "fiscope!", 8, NULL, peers[i], &context), &node,
			     &node, refusals);
			nodes_await(&node, &node, ++sent);
		}
	}
	node_close(&node);
	rig_close(&rig);
	return 0;
}
