/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These scenarios cover connections and other events, which name the application's own objects. */

#include "fabtests/functional/scenario.h"

#define GREETING "hello"

static struct fid_eq *server_eq, *client_eq;
static struct fid_pep *listener;
static char listener_name[128];

static const char *name_of(const struct fid *fid)
{
	if (!fid)
		return "nothing";
	if (fid == (struct fid *)listener)
		return "the listener";
	return fid == (struct fid *)a.ep ? "a" : fid == (struct fid *)b.ep ? "b" : "another";
}

static void show_error(struct fid_eq *eq)
{
	struct fi_eq_err_entry error = { 0 };

	SHOW(fi_eq_readerr(eq, &error, 0) > 0);
	printf("error %d on %s, context %d, data '%.*s'\n", error.err, name_of(error.fid),
	       error.context == &contexts[8], (int)error.err_data_size,
	       error.err_data ? (const char *)error.err_data : "");
}

/* Shows the next event, and returns its info if it is a request. Both ends need progress. */
static struct fi_info *show_event(struct fid_eq *eq)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[256];
	} read = { 0 };
	uint32_t event;
	ssize_t ret;

	while ((ret = fi_eq_sread(eq, &event, &read, sizeof(read), 1, 0)) == -FI_EAGAIN ||
	       ret == -FI_ETIMEDOUT || ret == -FI_EINTR) {
		fi_eq_read(eq == server_eq ? client_eq : server_eq, &event, &(char[256]){ 0 }, 256,
			   FI_PEEK);
		progress();
	}
	if (ret == -FI_EAVAIL) {
		show_error(eq);
		return NULL;
	}
	printf("event %u of %zd bytes on %s, data '%s'\n", event, MUST(ret),
	       name_of(read.entry.fid), (const char *)read.entry.data);
	return event == FI_CONNREQ ? read.entry.info : NULL;
}

static void open_event_queues(void)
{
	struct fi_eq_attr attr = { .wait_obj = FI_WAIT_UNSPEC, .flags = FI_WRITE };

	MUST(fi_eq_open(rig.fabric, &attr, &server_eq, NULL));
	MUST(fi_eq_open(rig.fabric, &attr, &client_eq, NULL));
}

static void close_event_queues(void)
{
	SHOW(fi_close(&server_eq->fid));
	SHOW(fi_close(&client_eq->fid));
}

static void start_listening(size_t rx_contexts)
{
	struct fi_info *hints = hints_for(FI_MSG);
	size_t len = sizeof(listener_name);

	hints->ep_attr->type = FI_EP_MSG;
	hints->ep_attr->rx_ctx_cnt = rx_contexts;
	hints->addr_format = FI_SOCKADDR_IN;
	MUST(fi_getinfo(RIG_API, "127.0.0.1", NULL, FI_SOURCE, hints, &rig.info));
	fi_freeinfo(hints);
	MUST(fi_fabric(rig.info->fabric_attr, &rig.fabric, NULL));
	MUST(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
	open_event_queues();
	SHOW(fi_passive_ep(rig.fabric, rig.info, &listener, NULL));
	SHOW(fi_pep_bind(listener, &server_eq->fid, 0));
	SHOW(fi_listen(listener));
	SHOW(fi_getname(&listener->fid, listener_name, &len));
}

static void stop_listening(void)
{
	SHOW(fi_close(&listener->fid));
	close_event_queues();
	SHOW(fi_close(&rig.domain->fid));
	SHOW(fi_close(&rig.fabric->fid));
	fi_freeinfo(rig.info);
}

static void open_end(struct node *node, struct fi_info *info, struct fid_eq *eq, struct fid_ep *srx)
{
	node->cq = open_queue(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG });
	SHOW(fi_endpoint(rig.domain, info, &node->ep, &contexts[8]));
	SHOW(fi_ep_bind(node->ep, &eq->fid, 0));
	if (srx)
		SHOW(fi_ep_bind(node->ep, &srx->fid, 0));
	SHOW(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
	SHOW(fi_enable(node->ep));
}

static void close_end(struct node *node)
{
	SHOW(fi_close(&node->ep->fid));
	close_queue(node->cq);
}

static struct fi_info *request(struct fid_ep *srx)
{
	struct fi_info *info;

	open_end(&a, rig.info, client_eq, srx);
	SHOW(fi_connect(a.ep, listener_name, GREETING, sizeof(GREETING)));
	EXPECT((info = show_event(server_eq)));
	return info;
}

static void connect_ends(struct fid_ep *srx)
{
	struct fi_info *info = request(srx);

	open_end(&b, info, server_eq, srx);
	fi_freeinfo(info);
	SHOW(fi_accept(b.ep, GREETING, sizeof(GREETING)));
	show_event(server_eq);
	show_event(client_eq);
}

SCENARIO(connect)
{
	char peer[sizeof(listener_name)] = "";
	size_t size = 0, len = sizeof(size);

	start_listening(0);
	SHOW(fi_getopt(&listener->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &size, &len));
	SHOW(size);
	connect_ends(NULL);
	len = sizeof(peer);
	SHOW(fi_getpeer(a.ep, peer, &len));
	SHOW(!memcmp(peer, listener_name, len));
	for (int round = 0; round < ROUNDS; round++)
		exchange();
	SHOW(fi_shutdown(a.ep, 0));
	show_event(server_eq);
	close_end(&a);
	close_end(&b);
	stop_listening();
}

SCENARIO(reject)
{
	struct fi_info *info;

	start_listening(0);
	info = request(NULL);
	SHOW(fi_reject(listener, info->handle, GREETING, sizeof(GREETING)));
	fi_freeinfo(info);
	show_event(client_eq);
	close_end(&a);
	stop_listening();
}

/* An endpoint may take over the address of a passive one, which its info then names. */
SCENARIO(passive_handle)
{
	char taken[sizeof(listener_name)] = "", given[sizeof(listener_name)] = "";
	size_t len = sizeof(given);
	struct fid_pep *donor;

	start_listening(0);
	SHOW(fi_passive_ep(rig.fabric, rig.info, &donor, NULL));
	SHOW(fi_getname(&donor->fid, given, &len));
	rig.info->handle = &donor->fid;
	open_end(&a, rig.info, client_eq, NULL);
	rig.info->handle = NULL;
	SHOW(fi_getname(&a.ep->fid, taken, &len));
	SHOW(!memcmp(taken, given, len));
	SHOW(fi_close(&donor->fid));
	close_end(&a);
	stop_listening();
}

SCENARIO(connected_shared_receives)
{
	struct fid_ep *srx;

	start_listening(FI_SHARED_CONTEXT);
	SHOW(fi_srx_context(rig.domain, rig.info->rx_attr, &srx, NULL));
	connect_ends(srx);
	for (int round = 0; round < ROUNDS; round++) {
		for (struct node *node = &a; node; node = after(node)) {
			SHOW_POST(
				fi_recv(srx, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
			SHOW_POST(fi_send(node->ep, outgoing, LEN, NULL, 0, &contexts[1]));
			show_entries(2);
			show_incoming();
		}
	}
	close_end(&a);
	close_end(&b);
	SHOW(fi_close(&srx->fid));
	stop_listening();
}

/* An application may write any bytes under any number, a standard one too. */
SCENARIO(written_events)
{
	start(hints_for(FI_MSG));
	open_event_queues();
	for (uint32_t number = FI_NOTIFY; number <= FI_JOIN_COMPLETE; number++) {
		struct fi_eq_entry written = { (fid_t)(uintptr_t)number, &contexts[0], 7 }, read;
		uint32_t event;

		SHOW(fi_eq_write(server_eq, number, &written, sizeof(written), 0));
		SHOW(fi_eq_read(server_eq, &event, &read, sizeof(read), FI_PEEK));
		SHOW(fi_eq_sread(server_eq, &event, &read, sizeof(read), WAIT_TIMEOUT_MS, 0));
		SHOW(event);
		SHOW(!memcmp(&read, &written, sizeof(read)));
	}
	close_event_queues();
	finish();
}

static void show_completion_event(const struct fid *fid, const void *context)
{
	struct fi_eq_entry entry;
	uint32_t event;

	SHOW(fi_eq_sread(server_eq, &event, &entry, sizeof(entry), WAIT_TIMEOUT_MS, 0));
	SHOW(event);
	SHOW(entry.fid == fid);
	SHOW(entry.context == context);
}

SCENARIO(completion_events)
{
	struct fi_av_attr attr = { .type = FI_AV_TABLE, .flags = FI_EVENT };
	struct fid_mr *mr;
	struct fid_av *av;
	fi_addr_t addr;

	start(hints_for(FI_MSG | FI_RMA));
	open_event_queues();
	SHOW(fi_av_open(rig.domain, &attr, &av, NULL));
	SHOW(fi_av_bind(av, &server_eq->fid, 0));
	SHOW(fi_av_insertsvc(av, "127.0.0.1", "4711", &addr, 0, &contexts[0]));
	show_completion_event(&av->fid, &contexts[0]);
	SHOW(addr);
	SHOW(fi_domain_bind(rig.domain, &server_eq->fid, FI_REG_MR));
	SHOW(fi_mr_reg(rig.domain, incoming, LEN, FI_REMOTE_WRITE, 0, 1, 0, &mr, &contexts[1]));
	show_completion_event(&rig.domain->fid, &contexts[1]);
	SHOW(fi_close(&mr->fid));
	SHOW(fi_close(&av->fid));
	close_event_queues();
	finish();
}
