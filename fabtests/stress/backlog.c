/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * backlog PROVIDER COUNT...
 *
 * For each COUNT, posts that many receives of 16 bytes, and only then sends 8 bytes to each.
 */

#include "fabtests/common/rig.h"

struct receive {
	struct fi_context2 context;
	uint64_t words[2];
};

static struct node sender, receiver;

static void fill_and_drain(size_t count)
{
	struct receive *receives = calloc(count, sizeof(*receives));
	struct fi_context2 context;
	size_t refusals = 0;

	EXPECT(receives);
	sender.completions = receiver.completions = 0;
	for (uint64_t i = 0; i < count; i++)
		MUST(fi_trecv(receiver.ep, receives[i].words, sizeof(receives[i].words), NULL,
			      FI_ADDR_UNSPEC, i, 0, &receives[i].context));
	for (uint64_t i = 0; i < count; i++) {
		POST(fi_tsend(sender.ep, &i, sizeof(i), NULL, receiver.addr, i, &context), &sender,
		     &receiver, refusals);
		nodes_await(&sender, &receiver, 2 * (i + 1));
		EXPECT(receives[i].words[0] == i);
	}
	free(receives);
}

int main(int argc, char **argv)
{
	struct fi_info *hints;
	struct rig rig;

	EXPECT(argc >= 3);
	hints = rig_hints(argv[1], FI_TAGGED);
	hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	rig_open(&rig, hints);
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);
	for (int i = 2; i < argc; i++)
		fill_and_drain(strtoul(argv[i], NULL, 0));
	node_close(&sender);
	node_close(&receiver);
	rig_close(&rig);
	return 0;
}
