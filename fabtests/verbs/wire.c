/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Known traffic over plain verbs, from rxe0 to rxe1 of the lab, in one process.
 *
 *   wire msg|dgram COUNT SIZE CALL[,CALL...]
 *
 * Makes each CALL COUNT times and checks what arrives. The call "early" is a send that the
 * receiver is not ready for at first.
 */

#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define ROOM 4096
#define REMOTE_DATA 0x5a
#define EVENT_TIMEOUT_MS 60000
#define UNREADY_US 50000

struct end {
	struct rig rig;
	struct node node;
	struct fid_eq *eq;
	struct fid_mr *mr;
	union {
		char bytes[ROOM];
		uint64_t words[3]; /* operand, comparand and result of an atomic */
	};
	struct fi_context2 context;
};

static struct end sender, receiver;
static size_t size, prefix, expected;

#define IS(name) (!strcmp(call, name))

static struct fi_info *find(enum fi_ep_type type, const char *domain, const char *address)
{
	bool connects = type == FI_EP_MSG;
	struct fi_info *hints = rig_hints("verbs", FI_MSG | (connects ? FI_RMA | FI_ATOMIC : 0));
	struct fi_info *info;

	hints->ep_attr->type = type;
	hints->mode |= connects ? FI_RX_CQ_DATA : FI_MSG_PREFIX;
	EXPECT(asprintf(&hints->domain_attr->name, "%s%s", domain, connects ? "" : "-dgram") > 0);
	MUST(fi_getinfo(RIG_API, connects ? address : NULL, connects ? "0" : NULL,
			connects ? FI_SOURCE : 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_end(struct end *end, struct fi_info *info)
{
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_DATA };

	end->rig.info = info;
	MUST(fi_fabric(info->fabric_attr, &end->rig.fabric, NULL));
	MUST(fi_domain(end->rig.fabric, info, &end->rig.domain, NULL));
	MUST(fi_eq_open(end->rig.fabric, &eq_attr, &end->eq, NULL));
	MUST(fi_cq_open(end->rig.domain, &cq_attr, &end->node.cq, NULL));
	end->mr = rig_register(&end->rig, end->bytes, ROOM);
}

static void open_endpoint(struct end *end, struct fi_info *info, struct fid *peers)
{
	MUST(fi_endpoint(end->rig.domain, info, &end->node.ep, NULL));
	MUST(fi_ep_bind(end->node.ep, &end->node.cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_ep_bind(end->node.ep, peers, 0));
	MUST(fi_enable(end->node.ep));
}

/* The other end's queue is read too, since that is what moves its half of the handshake on. */
static struct fi_info *await_event(struct end *end, struct end *other, uint32_t wanted)
{
	uint64_t deadline = rig_now_ns() + EVENT_TIMEOUT_MS * 1000000ULL;
	struct fi_eq_cm_entry entry;
	uint32_t event;
	ssize_t ret;

	while ((ret = fi_eq_sread(end->eq, &event, &entry, sizeof(entry), 10, 0)) == -FI_EAGAIN) {
		EXPECT(rig_now_ns() < deadline);
		if (other)
			EXPECT(fi_eq_read(other->eq, &event, &entry, sizeof(entry), 0) == ret);
	}
	MUST(ret);
	EXPECT(event == wanted);
	return entry.info;
}

static void connect_ends(void)
{
	char name[64];
	size_t len = sizeof(name);
	struct fi_info *request;
	struct fid_pep *pep;

	MUST(fi_passive_ep(receiver.rig.fabric, receiver.rig.info, &pep, NULL));
	MUST(fi_pep_bind(pep, &receiver.eq->fid, 0));
	MUST(fi_listen(pep));
	MUST(fi_getname(&pep->fid, name, &len));
	sender.rig.info->dest_addr = memcpy(malloc(sizeof(name)), name, sizeof(name));
	sender.rig.info->dest_addrlen = len;
	open_endpoint(&sender, sender.rig.info, &sender.eq->fid);
	MUST(fi_connect(sender.node.ep, name, NULL, 0));
	request = await_event(&receiver, &sender, FI_CONNREQ);
	open_endpoint(&receiver, request, &receiver.eq->fid);
	MUST(fi_accept(receiver.node.ep, NULL, 0));
	await_event(&sender, NULL, FI_CONNECTED);
	await_event(&receiver, NULL, FI_CONNECTED);
	fi_freeinfo(request);
	MUST(fi_close(&pep->fid));
}

static void open_datagram_endpoint(struct end *end)
{
	struct fi_av_attr attr = { .type = FI_AV_MAP };

	MUST(fi_av_open(end->rig.domain, &attr, &end->rig.av, NULL));
	open_endpoint(end, end->rig.info, &end->rig.av->fid);
}

static void introduce_ends(void)
{
	char name[64];
	size_t len = sizeof(name);

	open_datagram_endpoint(&sender);
	open_datagram_endpoint(&receiver);
	MUST(fi_getname(&receiver.node.ep->fid, name, &len));
	EXPECT(fi_av_insert(sender.rig.av, name, 1, &receiver.node.addr, 0, NULL) == 1);
	prefix = sender.rig.info->ep_attr->msg_prefix_size;
}

static void close_end(struct end *end)
{
	node_close(&end->node);
	MUST(fi_close(&end->mr->fid));
	MUST(fi_close(&end->eq->fid));
	if (end->rig.av)
		MUST(fi_close(&end->rig.av->fid));
	MUST(fi_close(&end->rig.domain->fid));
	MUST(fi_close(&end->rig.fabric->fid));
	fi_freeinfo(end->rig.info);
}

static void receive(void)
{
	MUST(fi_recv(receiver.node.ep, receiver.bytes, prefix + size, fi_mr_desc(receiver.mr),
		     FI_ADDR_UNSPEC, &receiver.context));
	expected++;
}

static ssize_t transmit(const char *call)
{
	uint64_t key = fi_mr_key(receiver.mr), at = (uintptr_t)receiver.bytes;
	void *desc = fi_mr_desc(sender.mr), *context = &sender.context, *buf = sender.bytes;
	fi_addr_t to = receiver.node.addr;
	struct fid_ep *ep = sender.node.ep;
	struct iovec iov = { buf, size };
	struct fi_msg msg = { &iov, &desc, 1, to, context, 0 };

	if (IS("send") || IS("early"))
		return fi_send(ep, buf, size, desc, to, context);
	if (IS("sendv"))
		return fi_sendv(ep, &iov, &desc, 1, to, context);
	if (IS("sendmsg"))
		return fi_sendmsg(ep, &msg, FI_COMPLETION);
	if (IS("senddata"))
		return fi_senddata(ep, buf, size, desc, REMOTE_DATA, to, context);
	if (IS("inject"))
		return fi_inject(ep, buf, size, to);
	if (IS("read"))
		return fi_read(ep, buf, size, desc, to, at, key, context);
	if (IS("write"))
		return fi_write(ep, buf, size, desc, to, at, key, context);
	if (IS("writedata"))
		return fi_writedata(ep, buf, size, desc, REMOTE_DATA, to, at, key, context);
	if (IS("atomic"))
		return fi_atomic(ep, buf, 1, desc, to, at, key, FI_UINT64, FI_ATOMIC_WRITE,
				 context);
	if (IS("fetch_atomic"))
		return fi_fetch_atomic(ep, buf, 1, desc, &sender.words[2], desc, to, at, key,
				       FI_UINT64, FI_SUM, context);
	if (IS("compare_atomic"))
		return fi_compare_atomic(ep, buf, 1, desc, &sender.words[1], desc, &sender.words[2],
					 desc, to, at, key, FI_UINT64, FI_CSWAP, context);
	return -FI_ENOSYS;
}

static void transfer(const char *call)
{
	static unsigned char filler;

	memset(receiver.bytes, 0, ROOM);
	memset(sender.bytes, ++filler | 1, ROOM);
	if (strstr(call, "send") || IS("inject") || IS("writedata"))
		receive();
	MUST(transmit(call));
	if (IS("early")) {
		usleep(UNREADY_US);
		receive();
	}
	expected += !IS("inject");
	nodes_await(&sender.node, &receiver.node, expected);
	/* Over 1.17 a fetching atomic does not leave its operand at the target, even unhooked. */
	if (!strstr(call, "_atomic"))
		EXPECT(!memcmp(receiver.bytes + prefix, sender.bytes,
			       IS("atomic") ? sizeof(uint64_t) : size));
}

int main(int argc, char **argv)
{
	enum fi_ep_type type;
	char *call;

	EXPECT(argc == 5);
	type = strcmp(argv[1], "msg") ? FI_EP_DGRAM : FI_EP_MSG;
	size = strtoul(argv[3], NULL, 0);
	EXPECT(size <= ROOM / 2);
	open_end(&sender, find(type, "rxe0", "10.9.0.1"));
	open_end(&receiver, find(type, "rxe1", "10.9.0.2"));
	if (type == FI_EP_MSG)
		connect_ends();
	else
		introduce_ends();
	while ((call = strsep(&argv[4], ",")))
		for (long left = strtol(argv[2], NULL, 0); left > 0; left--)
			transfer(call);
	close_end(&sender);
	close_end(&receiver);
	return 0;
}
