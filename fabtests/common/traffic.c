/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: traffic PROVIDER COUNT SIZE CALL[,CALL...] [ENDING]
 *
 * Makes known traffic between two endpoints of one process. It makes each CALL (tsend, sendmsg,
 * write, fetch_atomic...) COUNT times, pairs a send with the receive of the same variant, and
 * prints "eagain N". Tags count up from 0, and the payload repeats "fiscope!". ENDING is close (the
 * default), exit, abort, kill or hang. For all but close, a receive of 48 bytes with tag 0xdead is
 * left pending.
 */

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define REMOTE_DATA 0x5a

static struct rig rig;
static struct node sender, receiver;
static struct fi_context2 send_context, receive_context;
static size_t size, refusals, expected;
static uint64_t tag, key, remote;
static char *out, *in;
static void *out_desc, *in_desc;

#define IS(name) (!strcmp(call, name))

static ssize_t receive(const char *call)
{
	struct iovec iov = { in, size };
	struct fi_msg msg = { &iov, &in_desc, 1, sender.addr, &receive_context, 0 };
	struct fi_msg_tagged tagged = {
		&iov, &in_desc, 1, sender.addr, tag, 0, &receive_context, 0
	};
	struct fid_ep *ep = receiver.ep;

	if (IS("sendv"))
		return fi_recvv(ep, &iov, &in_desc, 1, sender.addr, &receive_context);
	if (IS("sendmsg"))
		return fi_recvmsg(ep, &msg, FI_COMPLETION);
	if (IS("tsendv"))
		return fi_trecvv(ep, &iov, &in_desc, 1, sender.addr, tag, 0, &receive_context);
	if (IS("tsendmsg"))
		return fi_trecvmsg(ep, &tagged, FI_COMPLETION);
	if (*call == 't')
		return fi_trecv(ep, in, size, in_desc, sender.addr, tag, 0, &receive_context);
	return fi_recv(ep, in, size, in_desc, sender.addr, &receive_context);
}

static ssize_t send_message(const char *call, struct fid_ep *ep, fi_addr_t to, void *context)
{
	struct iovec iov = { out, size };
	struct fi_msg msg = { &iov, &out_desc, 1, to, context, 0 };
	struct fi_msg_tagged tagged = { &iov, &out_desc, 1, to, tag, 0, context, 0 };

	return IS("send")	? fi_send(ep, out, size, out_desc, to, context) :
	       IS("sendv")	? fi_sendv(ep, &iov, &out_desc, 1, to, context) :
	       IS("sendmsg")	? fi_sendmsg(ep, &msg, FI_COMPLETION) :
	       IS("senddata")	? fi_senddata(ep, out, size, out_desc, REMOTE_DATA, to, context) :
	       IS("inject")	? fi_inject(ep, out, size, to) :
	       IS("injectdata") ? fi_injectdata(ep, out, size, REMOTE_DATA, to) :
	       IS("tsend")	? fi_tsend(ep, out, size, out_desc, to, tag, context) :
	       IS("tsendv")	? fi_tsendv(ep, &iov, &out_desc, 1, to, tag, context) :
	       IS("tsendmsg") ?
			      fi_tsendmsg(ep, &tagged, FI_COMPLETION) :
	       IS("tsenddata") ?
			      fi_tsenddata(ep, out, size, out_desc, REMOTE_DATA, to, tag, context) :
	       IS("tinject")	 ? fi_tinject(ep, out, size, to, tag) :
	       IS("tinjectdata") ? fi_tinjectdata(ep, out, size, REMOTE_DATA, to, tag) :
				   -FI_ENOSYS;
}

static ssize_t access_memory(const char *call, struct fid_ep *ep, fi_addr_t to, void *context)
{
	struct iovec iov = { out, size };
	struct fi_rma_iov target = { remote, size, key };
	struct fi_msg_rma msg = { &iov, &out_desc, 1, to, &target, 1, context, 0 };

	return IS("read")	  ? fi_read(ep, out, size, out_desc, to, remote, key, context) :
	       IS("readv")	  ? fi_readv(ep, &iov, &out_desc, 1, to, remote, key, context) :
	       IS("readmsg")	  ? fi_readmsg(ep, &msg, FI_COMPLETION) :
	       IS("write")	  ? fi_write(ep, out, size, out_desc, to, remote, key, context) :
	       IS("writev")	  ? fi_writev(ep, &iov, &out_desc, 1, to, remote, key, context) :
	       IS("writemsg")	  ? fi_writemsg(ep, &msg, FI_COMPLETION) :
	       IS("inject_write") ? fi_inject_write(ep, out, size, to, remote, key) :
				    -FI_ENOSYS;
}

static ssize_t update_atomically(const char *call, struct fid_ep *ep, fi_addr_t to, void *context)
{
	size_t count = size / sizeof(uint64_t);
	struct fi_ioc ioc = { out, count }, result = { out + size, count };
	struct fi_rma_ioc target = { remote, count, key };
	struct fi_msg_atomic msg = { &ioc, &out_desc, 1,      to,      &target,
				     1,	   FI_UINT64, FI_SUM, context, 0 };

	if (IS("atomic"))
		return fi_atomic(ep, out, count, out_desc, to, remote, key, FI_UINT64, FI_SUM,
				 context);
	if (IS("atomicv"))
		return fi_atomicv(ep, &ioc, &out_desc, 1, to, remote, key, FI_UINT64, FI_SUM,
				  context);
	if (IS("atomicmsg"))
		return fi_atomicmsg(ep, &msg, FI_COMPLETION);
	if (IS("inject_atomic"))
		return fi_inject_atomic(ep, out, count, to, remote, key, FI_UINT64, FI_SUM);
	if (IS("fetch_atomic"))
		return fi_fetch_atomic(ep, out, count, out_desc, result.addr, out_desc, to, remote,
				       key, FI_UINT64, FI_SUM, context);
	if (IS("fetch_atomicmsg"))
		return fi_fetch_atomicmsg(ep, &msg, &result, &out_desc, 1, FI_COMPLETION);
	if (IS("compare_atomic"))
		return fi_compare_atomic(ep, out, count, out_desc, out, out_desc, result.addr,
					 out_desc, to, remote, key, FI_UINT64, FI_CSWAP, context);
	return -FI_ENOSYS;
}

static uint64_t caps_for(const char *calls)
{
	return FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | (strstr(calls, "atomic") ? FI_ATOMIC : 0) |
	       (strstr(calls, "read") || strstr(calls, "write") ? FI_RMA : 0);
}

static void transfer(const char *call)
{
	uint64_t caps = caps_for(call);
	ssize_t (*transmit)(const char *, struct fid_ep *, fi_addr_t, void *) =
		caps & FI_ATOMIC ? update_atomically :
		caps & FI_RMA	 ? access_memory :
				   send_message;

	if (transmit == send_message) {
		POST(receive(call), &sender, &receiver, refusals);
		expected++;
	}
	POST(transmit(call, sender.ep, receiver.addr, &send_context), &sender, &receiver, refusals);
	expected += !strstr(call, "inject");
	nodes_await(&sender, &receiver, expected);
	tag++;
}

static void end_badly(const char *ending)
{
	MUST(fi_trecv(receiver.ep, in, 48, in_desc, FI_ADDR_UNSPEC, 0xdead, 0, &receive_context));
	printf("pending\n");
	fflush(stdout);
	if (!strcmp(ending, "abort"))
		abort();
	if (!strcmp(ending, "kill"))
		raise(SIGKILL);
	while (!strcmp(ending, "hang")) {
		node_poll(&receiver);
		usleep(1000);
	}
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct fid_mr *out_mr, *in_mr;
	size_t room;
	char *call;

	EXPECT(argc >= 5);
	size = strtoul(argv[3], NULL, 0);
	room = 2 * size + 64;
	out = malloc(room);
	in = calloc(1, room);
	EXPECT(out && in);
	for (size_t i = 0; i < room; i++)
		out[i] = "fiscope!"[i % 8];
	rig_open(&rig, rig_hints(argv[1], caps_for(argv[4])));
	node_open(&sender, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&receiver, &rig, FI_CQ_FORMAT_TAGGED, 0);
	out_mr = rig_register(&rig, out, room);
	in_mr = rig_register(&rig, in, room);
	out_desc = fi_mr_desc(out_mr);
	in_desc = fi_mr_desc(in_mr);
	key = fi_mr_key(in_mr);
	remote = rig_remote_address(&rig, in);

	while ((call = strsep(&argv[4], ",")))
		for (long left = strtol(argv[2], NULL, 0); left > 0; left--)
			transfer(call);
	printf("eagain %zu\n", refusals);
	if (argc > 5 && strcmp(argv[5], "close") != 0)
		end_badly(argv[5]);

	node_close(&sender);
	node_close(&receiver);
	MUST(fi_close(&out_mr->fid));
	MUST(fi_close(&in_mr->fid));
	rig_close(&rig);
	free(out);
	free(in);
	return 0;
}
