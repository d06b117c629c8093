/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * footprint PEERS prints the nanoseconds from fi_getinfo() to an enabled endpoint, and the resident
 * bytes once each peer has had datagrams of three sizes. The peers are one socket of ours, under as
 * many loopback addresses.
 */

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

/* /proc/self/status is only exact to some dozens of pages. */
static size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	size_t kibibytes = 0;
	char line[256];

	EXPECT(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "Rss:", 4))
			kibibytes = strtoul(line + 4, NULL, 10);
	fclose(file);
	return kibibytes * 1024;
}

static struct sockaddr_in open_sink(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	socklen_t len = sizeof(address);
	int sink = socket(AF_INET, SOCK_DGRAM, 0);

	setsockopt(sink, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2);
	EXPECT(!bind(sink, (struct sockaddr *)&address, len));
	EXPECT(!getsockname(sink, (struct sockaddr *)&address, &len));
	return address;
}

int main(int argc, char **argv)
{
	static char payload[1024];
	uint32_t peers = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 0) : 0;
	struct sockaddr_in address = open_sink();
	uint64_t start = rig_now_ns(), startup;
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	struct fi_context2 context;
	size_t refusals = 0, sent = 0;
	struct node node;
	struct rig rig;

	hints->ep_attr->type = FI_EP_DGRAM;
	hints->addr_format = FI_SOCKADDR_IN;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	startup = rig_now_ns() - start;
	for (uint32_t i = 0; i < peers; i++) {
		fi_addr_t peer;

		address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1 + i);
		EXPECT(fi_av_insert(rig.av, &address, 1, &peer, 0, NULL) == 1);
		for (size_t len = 16; len <= sizeof(payload); len *= 8) {
			POST(fi_send(node.ep, payload, len, NULL, peer, &context), &node, &node,
			     refusals);
			nodes_await(&node, &node, ++sent);
		}
	}
	printf("%llu %zu\n", (unsigned long long)startup, resident_bytes());
	node_close(&node);
	rig_close(&rig);
	return 0;
}
