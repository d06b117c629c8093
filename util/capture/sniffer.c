/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A NIC that bypasses the kernel copies its port's frames to a raw-packet QP that has a sniffer
 * flow. One flow gets both directions, which the source address tells apart.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/capture/capture.h"

#if HAVE_VERBS
#include <infiniband/verbs.h>
#include <netinet/ether.h>

/* A frame that does not fit its buffer breaks the QP, and other traffic may use jumbo frames. */
#define SLOT_SIZE (10 << 10)

struct sniffer {
	struct source source;
	const struct request *request;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_flow *flow;
	struct ether_addr mac;
	uint8_t *slots;
	size_t slot_count;
	/*
	 * This is 1 plus the index of the receive buffer that the caller is reading, or 0 for none.
	 */
	size_t lent;
	bool armed;
	uint64_t out_of_buffer_before;
};

static struct sniffer *sniffer_of(struct source *source)
{
	return CONTAINER_OF(source, struct sniffer, source);
}

static int post_slot(struct sniffer *sniffer, size_t slot)
{
	struct ibv_sge piece = { (uintptr_t)(sniffer->slots + slot * SLOT_SIZE), SLOT_SIZE,
				 sniffer->mr->lkey };
	struct ibv_recv_wr receive = { .wr_id = slot, .sg_list = &piece, .num_sge = 1 }, *refused;

	return ibv_post_recv(sniffer->qp, &receive, &refused);
}

static enum pcapng_direction direction_of(const struct sniffer *sniffer, const uint8_t *bytes)
{
	return memcmp(bytes + ETH_ALEN, &sniffer->mac, ETH_ALEN) ? PCAPNG_IN : PCAPNG_OUT;
}

/* The queue is polled again after it is armed, so that no frame is missed in between. */
static int poll_or_arm(struct sniffer *sniffer, struct ibv_wc *completion)
{
	int found = ibv_poll_cq(sniffer->cq, 1, completion);
	struct ibv_cq *cq;
	void *unused;

	if (found)
		return found;
	while (!ibv_get_cq_event(sniffer->channel, &cq, &unused)) {
		ibv_ack_cq_events(cq, 1);
		sniffer->armed = false;
	}
	if (!sniffer->armed && ibv_req_notify_cq(sniffer->cq, 0))
		return -1;
	sniffer->armed = true;
	return ibv_poll_cq(sniffer->cq, 1, completion);
}

static int read_frame(struct source *source, struct wire_frame *frame)
{
	struct sniffer *sniffer = sniffer_of(source);
	struct ibv_wc completion = { .status = IBV_WC_GENERAL_ERR };
	int found = sniffer->lent && post_slot(sniffer, sniffer->lent - 1) ? -1 : 0;

	sniffer->lent = 0;
	if (!found && !(found = poll_or_arm(sniffer, &completion)))
		return 0;
	if (found < 0 || completion.status != IBV_WC_SUCCESS) {
		say("the capture failed: %s", ibv_wc_status_str(completion.status));
		return -1;
	}
	sniffer->lent = completion.wr_id + 1;
	frame->bytes = sniffer->slots + completion.wr_id * SLOT_SIZE;
	frame->block =
		(struct pcapng_frame){ clock_ns(CLOCK_REALTIME), completion.byte_len,
				       completion.byte_len, direction_of(sniffer, frame->bytes) };
	return 1;
}

/* verbs counts no drops for a QP, so this reads a counter that covers the whole port. */
static uint64_t read_out_of_buffer(const struct fiscope_nic *nic)
{
	char text[32];

	if (read_small_file(text, sizeof(text),
			    NIC_SYSFS NIC_DEVICES "/%s/ports/%u/hw_counters/out_of_buffer",
			    nic->name, nic->port) <= 0)
		return PCAPNG_UNKNOWN;
	return strtoull(text, NULL, 10);
}

static uint64_t count_dropped(struct source *source)
{
	const struct sniffer *sniffer = sniffer_of(source);
	uint64_t now = read_out_of_buffer(&sniffer->request->nic);

	return now == PCAPNG_UNKNOWN || now < sniffer->out_of_buffer_before ?
		       PCAPNG_UNKNOWN :
		       now - sniffer->out_of_buffer_before;
}

static void stop_sniffer(struct source *source)
{
	struct sniffer *sniffer = sniffer_of(source);

	if (sniffer->flow)
		ibv_destroy_flow(sniffer->flow);
	sniffer->flow = NULL;
}

static void close_sniffer(struct source *source)
{
	struct sniffer *sniffer = sniffer_of(source);

	stop_sniffer(source);
	if (sniffer->qp)
		ibv_destroy_qp(sniffer->qp);
	if (sniffer->mr)
		ibv_dereg_mr(sniffer->mr);
	if (sniffer->cq)
		ibv_destroy_cq(sniffer->cq);
	if (sniffer->channel)
		ibv_destroy_comp_channel(sniffer->channel);
	if (sniffer->pd)
		ibv_dealloc_pd(sniffer->pd);
	if (sniffer->context)
		ibv_close_device(sniffer->context);
	free(sniffer->slots);
	free(sniffer);
}

/* Each step returns NULL, or a phrase for what failed, with errno set. */

static const char *open_device(struct sniffer *sniffer)
{
	const struct request *request = sniffer->request;
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_device_attr limits;
	int error = ENODEV;

	if (!devices)
		return "list the verbs devices";
	for (struct ibv_device **device = devices; *device && !sniffer->context; device++) {
		if (strcmp(ibv_get_device_name(*device), request->nic.name) != 0)
			continue;
		sniffer->context = ibv_open_device(*device);
		error = errno;
	}
	ibv_free_device_list(devices);
	errno = error;
	if (!sniffer->context)
		return "open the device";
	if ((errno = ibv_query_device(sniffer->context, &limits)))
		return "query the device";
	sniffer->slot_count =
		min_u64(request->buffer_size / SLOT_SIZE,
			min_u64((uint64_t)limits.max_qp_wr, (uint64_t)limits.max_cqe));
	return NULL;
}

static const char *find_own_address(struct sniffer *sniffer)
{
	const struct fiscope_nic *nic = &sniffer->request->nic;
	char text[32];

	read_small_file(text, sizeof(text), NIC_SYSFS "/class/net/%s/address", nic->netdev);
	errno = ENODEV;
	return ether_aton_r(text, &sniffer->mac) ? NULL : "find the port's Ethernet address";
}

static const char *create_queue(struct sniffer *sniffer)
{
	struct ibv_qp_init_attr wanted = {
		.cap = { .max_recv_wr = (uint32_t)sniffer->slot_count, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};

	if (!(sniffer->pd = ibv_alloc_pd(sniffer->context)) ||
	    !(sniffer->channel = ibv_create_comp_channel(sniffer->context)) ||
	    fcntl(sniffer->channel->fd, F_SETFL, O_NONBLOCK) ||
	    !(sniffer->cq = ibv_create_cq(sniffer->context, (int)sniffer->slot_count, NULL,
					  sniffer->channel, 0)))
		return "create a completion queue";
	sniffer->source.fd = sniffer->channel->fd;
	wanted.send_cq = wanted.recv_cq = sniffer->cq;
	sniffer->qp = ibv_create_qp(sniffer->pd, &wanted);
	return sniffer->qp ? NULL : "create a raw-packet QP";
}

static const char *post_buffers(struct sniffer *sniffer)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT,
				    .port_num = (uint8_t)sniffer->request->nic.port };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTR };

	sniffer->slots = must_calloc(sniffer->slot_count, SLOT_SIZE);
	sniffer->mr = ibv_reg_mr(sniffer->pd, sniffer->slots, sniffer->slot_count * SLOT_SIZE,
				 IBV_ACCESS_LOCAL_WRITE);
	if (!sniffer->mr)
		return "register the buffer (lower --buffer, or raise ulimit -l)";
	errno = ibv_modify_qp(sniffer->qp, &init, IBV_QP_STATE | IBV_QP_PORT);
	for (size_t slot = 0; !errno && slot < sniffer->slot_count; slot++)
		errno = post_slot(sniffer, slot);
	if (!errno)
		errno = ibv_modify_qp(sniffer->qp, &ready, IBV_QP_STATE);
	return errno ? "start the QP" : NULL;
}

static const char *create_flow(struct sniffer *sniffer)
{
	struct ibv_flow_attr flow = { .type = IBV_FLOW_ATTR_SNIFFER,
				      .size = sizeof(flow),
				      .port = (uint8_t)sniffer->request->nic.port };

	sniffer->out_of_buffer_before = read_out_of_buffer(&sniffer->request->nic);
	sniffer->flow = ibv_create_flow(sniffer->qp, &flow);
	return sniffer->flow ? NULL : "create a sniffer flow";
}

static void explain_failure(const struct fiscope_nic *nic, const char *step, int error)
{
	say("cannot %s on %s: %s", step, nic->name, strerror(error));
	if (error == EPERM || error == EACCES)
		say("a sniffer flow " NEEDS_PRIVILEGE);
	else if (error == EOPNOTSUPP)
		say("this device offers verbs no sniffer; for Soft-RoCE use --backend pcap");
}

static size_t open_sniffer(const struct request *request, struct source **sources)
{
	static const char *(*const steps[])(struct sniffer *) = {
		open_device, find_own_address, create_queue, post_buffers, create_flow,
	};
	struct sniffer *sniffer = must_calloc(1, sizeof(*sniffer));

	sniffer->source =
		(struct source){ -1, read_frame, stop_sniffer, count_dropped, close_sniffer };
	sniffer->request = request;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const char *failed = steps[i](sniffer);

		if (failed) {
			explain_failure(&request->nic, failed, errno);
			close_sniffer(&sniffer->source);
			return 0;
		}
	}
	sources[0] = &sniffer->source;
	return 1;
}
#else
static size_t open_sniffer(const struct request *request UNUSED, struct source **sources UNUSED)
{
	say("this build cannot capture through verbs: install libibverbs-dev and build fiscope again");
	return 0;
}
#endif

const struct backend sniffer_backend = { "verbs", "for lack of a receive buffer, on the whole port",
					 open_sniffer };
