/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One message between two endpoints of the lnx provider, which has only tagged ones. */

#include "fabtests/common/rig.h"

int main(void)
{
	static struct fi_context2 send_context, receive_context;
	struct fi_info *hints = rig_hints("lnx", FI_TAGGED);
	static char out[64], in[sizeof(out)];
	struct node sender, receiver;
	size_t refusals = 0;
	struct rig rig;

	hints->domain_attr->mr_mode |= FI_MR_RAW;
	rig_open(&rig, hints);
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);
	POST(fi_trecv(receiver.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, 1, 0, &receive_context),
	     &sender, &receiver, refusals);
	POST(fi_tsend(sender.ep, out, sizeof(out), NULL, receiver.addr, 1, &send_context), &sender,
	     &receiver, refusals);
	nodes_await(&sender, &receiver, 2);
	return 0;
}
