/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "src/system/system.h"
#include "util/command/memory.h"
#include "util/selftest/traffic.h"

#if HAVE_VERBS
#include <infiniband/verbs.h>

#define PORT_DIR NIC_SYSFS NIC_DEVICES "/%s/ports/%u"
#define MAX_GIDS 256
#define QKEY 0x66697363
#define MESSAGE_SIZE 32
#define GRH_SIZE 40

struct loopback_objects {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct {
		char sent[MESSAGE_SIZE];
		char received[GRH_SIZE + MESSAGE_SIZE];
	} buffers;
};

/* Prefers an IPv4 GID, as the likelier to be in use. Returns its index, or -1. */
static int find_gid(struct in6_addr *gid, const struct fiscope_nic *nic)
{
	char text[INET6_ADDRSTRLEN];
	int found = -1;

	for (int i = 0; i < MAX_GIDS && (found < 0 || !IN6_IS_ADDR_V4MAPPED(gid)); i++) {
		struct in6_addr address;

		read_small_file(text, sizeof(text), PORT_DIR "/gid_attrs/types/%d", nic->name,
				nic->port, i);
		if (strcmp(text, "RoCE v2") != 0)
			continue;
		read_small_file(text, sizeof(text), PORT_DIR "/gids/%d", nic->name, nic->port, i);
		if (inet_pton(AF_INET6, text, &address) == 1) {
			*gid = address;
			found = i;
		}
	}
	return found;
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int error = ENODEV;

	if (!devices)
		return NULL;
	for (struct ibv_device **device = devices; *device && !context; device++) {
		if (!strcmp(ibv_get_device_name(*device), name)) {
			context = ibv_open_device(*device);
			error = errno;
		}
	}
	ibv_free_device_list(devices);
	errno = error;
	return context;
}

static int start_qp(struct ibv_qp *qp, uint8_t port)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = port, .qkey = QKEY };
	int error = ibv_modify_qp(qp, &attr,
				  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);

	attr.qp_state = IBV_QPS_RTR;
	error = error ? error : ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	return error ? error : ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

const char *loopback_open(struct loopback *loopback, const struct fiscope_nic *nic)
{
	struct loopback_objects *own = loopback->objects = must_calloc(1, sizeof(*own));
	int gid_index = find_gid(&loopback->gid, nic);
	struct ibv_qp_init_attr wanted = { .cap = { TEST_FRAMES, TEST_FRAMES, 1, 1, 0 },
					   .qp_type = IBV_QPT_UD,
					   .sq_sig_all = true };
	struct ibv_ah_attr self = { .grh = { .sgid_index = (uint8_t)gid_index, .hop_limit = 1 },
				    .is_global = true,
				    .port_num = (uint8_t)nic->port };

	errno = EADDRNOTAVAIL;
	if (gid_index < 0)
		return "find a RoCE v2 address on the port";
	memcpy(self.grh.dgid.raw, &loopback->gid, sizeof(loopback->gid));
	if (!(own->context = open_device(nic->name)))
		return "open the device";
	if (!(own->pd = ibv_alloc_pd(own->context)) ||
	    !(own->mr = ibv_reg_mr(own->pd, &own->buffers, sizeof(own->buffers),
				   IBV_ACCESS_LOCAL_WRITE)))
		return "register memory";
	own->cq = ibv_create_cq(own->context, 2 * TEST_FRAMES, NULL, NULL, 0);
	wanted.send_cq = wanted.recv_cq = own->cq;
	if (!own->cq || !(own->qp = ibv_create_qp(own->pd, &wanted)) ||
	    (errno = start_qp(own->qp, self.port_num)))
		return "make a datagram queue pair";
	loopback->qp_number = own->qp->qp_num;
	own->ah = ibv_create_ah(own->pd, &self);
	return own->ah ? NULL : "resolve the port's own address";
}

static int post_one(struct loopback_objects *own)
{
	struct ibv_sge in = { (uintptr_t)own->buffers.received, sizeof(own->buffers.received),
			      own->mr->lkey };
	struct ibv_sge out = { (uintptr_t)own->buffers.sent, MESSAGE_SIZE, own->mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &in, .num_sge = 1 }, *refused_receive;
	struct ibv_send_wr *refused_send, send = { .sg_list = &out,
						   .num_sge = 1,
						   .opcode = IBV_WR_SEND,
						   .wr.ud = { own->ah, own->qp->qp_num, QKEY } };
	int error = ibv_post_recv(own->qp, &receive, &refused_receive);

	return error ? error : ibv_post_send(own->qp, &send, &refused_send);
}

const char *loopback_send(struct loopback *loopback, unsigned int *arrived)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT_NS;
	unsigned int completed = 0;

	*arrived = 0;
	for (int i = 0; i < TEST_FRAMES; i++)
		if ((errno = post_one(loopback->objects)))
			return "post a datagram";
	while (completed < 2 * TEST_FRAMES && clock_ns(CLOCK_MONOTONIC) < deadline) {
		struct ibv_wc completion;
		int found = ibv_poll_cq(loopback->objects->cq, 1, &completion);

		errno = EIO;
		if (found < 0 || (found && completion.status != IBV_WC_SUCCESS))
			return "complete a datagram";
		if (!found)
			sleep_ns(NS_PER_MS);
		completed += (unsigned int)found;
		*arrived += found && completion.opcode == IBV_WC_RECV;
	}
	return NULL;
}

void loopback_close(struct loopback *loopback)
{
	struct loopback_objects *own = loopback->objects;

	if (own->ah)
		ibv_destroy_ah(own->ah);
	if (own->qp)
		ibv_destroy_qp(own->qp);
	if (own->cq)
		ibv_destroy_cq(own->cq);
	if (own->mr)
		ibv_dereg_mr(own->mr);
	if (own->pd)
		ibv_dealloc_pd(own->pd);
	if (own->context)
		ibv_close_device(own->context);
	free(own);
}
#else
const char *loopback_open(struct loopback *loopback UNUSED, const struct fiscope_nic *nic UNUSED)
{
	errno = ENOSYS;
	return "use verbs in a build without libibverbs-dev";
}

const char *loopback_send(struct loopback *loopback, unsigned int *arrived)
{
	*arrived = 0;
	return loopback_open(loopback, NULL);
}

void loopback_close(struct loopback *loopback UNUSED)
{
}
#endif
