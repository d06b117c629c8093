/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * cycles COUNT
 *
 * COUNT times over udp: opens everything from a fabric to an endpoint, sends once, and closes it all
 * with a receive pending. Prints the bytes on the heap and those resident after each tenth.
 */

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

static struct rig home;
static struct node listener;
static char listener_name[64], message[8];

static void cycle(void)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE, .count = 2 };
	struct rig rig = { .info = home.info };
	struct fi_context2 contexts[3];
	struct node node;
	struct fid_mr *mr;
	fi_addr_t to;

	MUST(fi_fabric(rig.info->fabric_attr, &rig.fabric, NULL));
	MUST(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
	MUST(fi_av_open(rig.domain, &av_attr, &rig.av, NULL));
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	mr = rig_register(&rig, message, sizeof(message));
	EXPECT(fi_av_insert(rig.av, listener_name, 1, &to, 0, NULL) == 1);

	listener.completions = 0;
	MUST(fi_recv(listener.ep, message, sizeof(message), NULL, FI_ADDR_UNSPEC, &contexts[0]));
	MUST(fi_recv(node.ep, message, sizeof(message), NULL, FI_ADDR_UNSPEC, &contexts[1]));
	MUST(fi_send(node.ep, message, sizeof(message), NULL, to, &contexts[2]));
	nodes_await(&node, &listener, 2);

	MUST(fi_close(&mr->fid));
	node_close(&node);
	rig.info = NULL;
	rig_close(&rig);
}

static void print_memory(void)
{
	FILE *statm = fopen("/proc/self/statm", "r");
	struct mallinfo2 heap = mallinfo2();
	char line[128];

	EXPECT(statm && fgets(line, sizeof(line), statm));
	fclose(statm);
	printf("%zu %ld\n", heap.uordblks + heap.hblkhd,
	       strtol(strchr(line, ' '), NULL, 10) * getpagesize());
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	size_t len = sizeof(listener_name);

	EXPECT(argc == 2);
	hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&home, hints);
	home.info->rx_attr->size = 4;
	node_open(&listener, &home, FI_CQ_FORMAT_MSG, 0);
	MUST(fi_getname(&listener.ep->fid, listener_name, &len));
	for (int tenth = 0; tenth < 10; tenth++) {
		for (long left = strtol(argv[1], NULL, 0) / 10; left > 0; left--)
			cycle();
		print_memory();
	}
	node_close(&listener);
	rig_close(&home);
	return 0;
}
