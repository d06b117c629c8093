/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * churn CLIENTS
 *
 * A server over udp whose clients come and go in a seeded order, a few hundred at a time, so that
 * each fi_addr_t stands for many in turn. Client n is the loopback address 127.1.0.0 + n, and gets
 * one message of 1 + n % 200 bytes as it comes and one as it goes; client 7 gets BUSY more. Prints
 * its peak resident KiB.
 */

#include <arpa/inet.h>
#include <sys/resource.h>

#include "fabtests/common/rig.h"

#define FIRST_ADDRESS 0x7f010000U
#define AT_ONCE 300
#define BUSIEST 7
#define BUSY 50

static struct node node;

static void send_to(fi_addr_t addr, uint32_t client)
{
	static const char message[200];
	size_t refusals = 0;

	POST(fi_inject(node.ep, message, 1 + client % sizeof(message), addr), &node, &node,
	     refusals);
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	static struct {
		fi_addr_t addr;
		uint32_t client;
	} alive[AT_ONCE];
	unsigned int seed = 1;
	struct sockaddr_in name;
	struct rusage usage;
	struct rig rig;
	uint32_t count;

	EXPECT(argc == 2);
	count = (uint32_t)strtoul(argv[1], NULL, 0);
	EXPECT(count >= AT_ONCE);
	hints->ep_attr->type = FI_EP_DGRAM;
	hints->addr_format = FI_SOCKADDR_IN;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	MUST(fi_getname(&node.ep->fid, &name, &(size_t){ sizeof(name) }));
	for (uint32_t n = 0; n < count; n++) {
		size_t at = n < AT_ONCE ? n : (size_t)rand_r(&seed) % AT_ONCE;

		if (n >= AT_ONCE) {
			send_to(alive[at].addr, alive[at].client);
			MUST(fi_av_remove(rig.av, &alive[at].addr, 1, 0));
		}
		name.sin_addr.s_addr = htonl(FIRST_ADDRESS + n);
		EXPECT(fi_av_insert(rig.av, &name, 1, &alive[at].addr, 0, NULL) == 1);
		alive[at].client = n;
		for (int i = 0; i < (n == BUSIEST ? 1 + BUSY : 1); i++)
			send_to(alive[at].addr, n);
	}
	for (size_t at = 0; at < AT_ONCE; at++)
		send_to(alive[at].addr, alive[at].client);
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_maxrss);
	node_close(&node);
	rig_close(&rig);
	return 0;
}
