/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A server and its clients, which use libfabric as Mercury 2.4 does over tcp.
 *
 *   rpc PROVIDER            serves until its input ends; its address is in the file "address"
 *   rpc PROVIDER COUNT      makes COUNT calls for each line of its input, and answers the line
 *
 * A request goes untagged into the server's multi-receive buffers, with the client's address in it
 * and the reply's tag as CQ data. The server reads the client's data, and replies under that tag.
 */

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define POOL_BUFFERS 2
#define POOL_BUFFER_SIZE (1 << 20)
#define BULK_SIZE 65536
#define REPLY_SIZE 16
#define NAME_SIZE 48
#define WAIT_MS 100

struct request {
	char name[NAME_SIZE];
	uint64_t address;
	uint64_t key;
};

static struct rig rig;
static struct node node;
static struct pollfd sources[2] = { { .events = POLLIN }, { STDIN_FILENO, POLLIN, 0 } };
static char bulk[BULK_SIZE], reply[REPLY_SIZE];

static void open_endpoint(const char *provider, char *name)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };
	struct fi_info *hints =
		rig_hints(provider, FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_MULTI_RECV);

	hints->domain_attr->cq_data_size = sizeof(uint32_t);
	rig_open(&rig, hints);
	MUST(fi_cq_open(rig.domain, &attr, &node.cq, NULL));
	MUST(fi_endpoint(rig.domain, rig.info, &node.ep, NULL));
	MUST(fi_ep_bind(node.ep, &node.cq->fid, FI_TRANSMIT | FI_RECV));
	node_enable(&node, &rig);
	MUST(fi_control(&node.cq->fid, FI_GETWAIT, &sources[0].fd));
	MUST(fi_getname(&node.ep->fid, name, &(size_t){ NAME_SIZE }));
}

/* Returns false if `ends_with_input` and the input has ended. An error is an entry with no flags. */
static bool await_entry(struct fi_cq_tagged_entry *entry, bool ends_with_input)
{
	ssize_t ret;

	while ((ret = fi_cq_read(node.cq, entry, 1)) == -FI_EAGAIN) {
		if (fi_trywait(rig.fabric, &(struct fid *){ &node.cq->fid }, 1))
			continue;
		EXPECT(poll(sources, ends_with_input ? 2 : 1, WAIT_MS) >= 0);
		if (sources[1].revents)
			return false;
	}
	if (ret != -FI_EAVAIL)
		return MUST(ret);
	entry->flags = 0;
	return MUST(fi_cq_readerr(node.cq, &(struct fi_cq_err_entry){ 0 }, 0));
}

static fi_addr_t look_up(const char *name)
{
	static char latest[NAME_SIZE];
	static fi_addr_t peer;

	if (memcmp(latest, name, NAME_SIZE) != 0)
		EXPECT(fi_av_insert(rig.av, name, 1, &peer, 0, NULL) == 1);
	memcpy(latest, name, NAME_SIZE);
	return peer;
}

static void start_reading(const struct request *request, fi_addr_t client, void *context)
{
	struct fi_msg_rma message = {
		.msg_iov = &(struct iovec){ bulk, BULK_SIZE },
		.iov_count = 1,
		.addr = client,
		.rma_iov = &(struct fi_rma_iov){ request->address, BULK_SIZE, request->key },
		.rma_iov_count = 1,
		.context = context,
	};
	size_t refusals = 0;

	POST(fi_readmsg(node.ep, &message, FI_COMPLETION), &node, &node, refusals);
}

/* For one client at a time. */
static void answer_calls(void)
{
	struct fi_context2 contexts[2];
	struct fi_cq_tagged_entry entry;
	fi_addr_t client = FI_ADDR_NOTAVAIL;
	uint64_t tag = 0;

	while (await_entry(&entry, true)) {
		if (entry.flags & FI_RECV) {
			const struct request *request = entry.buf;

			client = look_up(request->name);
			tag = entry.data;
			start_reading(request, client, &contexts[0]);
		} else if (entry.flags & FI_READ) {
			MUST(fi_tsend(node.ep, reply, REPLY_SIZE, NULL, client, tag, &contexts[1]));
		}
	}
}

static void serve(const char *name)
{
	static _Alignas(struct request) char pool[POOL_BUFFERS][POOL_BUFFER_SIZE];
	struct fi_context2 contexts[POOL_BUFFERS];
	FILE *file = fopen("address", "w");

	for (int i = 0; i < POOL_BUFFERS; i++)
		MUST(fi_recvmsg(node.ep,
				&(struct fi_msg){ &(struct iovec){ pool[i], POOL_BUFFER_SIZE },
						  NULL, 1, FI_ADDR_UNSPEC, &contexts[i], 0 },
				FI_MULTI_RECV));
	EXPECT(file && fwrite(name, NAME_SIZE, 1, file) && !fclose(file));
	puts("ready");
	answer_calls();
	for (int i = 0; i < POOL_BUFFERS; i++) {
		MUST(fi_cancel(&node.ep->fid, &contexts[i]));
		while (fi_cq_readerr(node.cq, &(struct fi_cq_err_entry){ 0 }, 0) != 1)
			fi_cq_read(node.cq, NULL, 0);
	}
}

static void call(const struct request *request, fi_addr_t server)
{
	static uint32_t tag;
	struct fi_context2 contexts[2];
	struct fi_cq_tagged_entry entry;
	size_t refusals = 0;

	MUST(fi_trecv(node.ep, reply, REPLY_SIZE, NULL, server, ++tag, 0, &contexts[0]));
	POST(fi_senddata(node.ep, request, sizeof(*request), NULL, tag, server, &contexts[1]),
	     &node, &node, refusals);
	await_entry(&entry, false);
	await_entry(&entry, false);
}

static void make_calls(const struct request *request, long count)
{
	FILE *file = fopen("address", "r");
	char name[NAME_SIZE];

	EXPECT(file && fread(name, NAME_SIZE, 1, file) && !fclose(file));
	while (getchar() == '\n') {
		for (long i = 0; i < count; i++)
			call(request, look_up(name));
		puts("ready");
	}
}

int main(int argc, char **argv)
{
	struct request own = { 0 };
	struct fid_mr *mr;

	EXPECT(argc == 2 || argc == 3);
	setlinebuf(stdout);
	open_endpoint(argv[1], own.name);
	mr = rig_register(&rig, bulk, BULK_SIZE);
	own.address = rig_remote_address(&rig, bulk);
	own.key = fi_mr_key(mr);
	if (argc == 2)
		serve(own.name);
	else
		make_calls(&own, strtol(argv[2], NULL, 10));
	MUST(fi_close(&mr->fid));
	node_close(&node);
	rig_close(&rig);
	return 0;
}
