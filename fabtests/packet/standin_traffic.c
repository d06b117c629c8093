/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's datagrams to itself, which pass the RDMA tables and reach any sniffer. */

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fabtests/packet/standin.h"

#undef ibv_reg_mr

#define DEPTH 64
#define LKEY 0x1234
#define GRH_SIZE 40

/* The buffers that wait on a queue pair, or the completions in a completion queue. */
static struct queue {
	const void *owner;
	size_t added, taken;
	struct ibv_sge buffers[DEPTH];
	struct ibv_wc completions[DEPTH];
} queues[4];

static struct queue *queue_of(const void *owner)
{
	struct queue *queue = queues;

	while (queue->owner && queue->owner != owner)
		RULE(++queue < queues + ARRAY_SIZE(queues));
	queue->owner = owner;
	return queue;
}

static void complete(struct ibv_cq *cq, struct ibv_wc completion)
{
	struct queue *queue = queue_of(cq);

	RULE(queue->added - queue->taken < (size_t)cq->cqe);
	queue->completions[queue->added++ % DEPTH] = completion;
}

static void deliver(struct ibv_qp *qp, const void *bytes, size_t offset, size_t len)
{
	struct queue *queue = queue_of(qp);
	size_t slot = queue->taken++ % DEPTH;

	RULE(queue->taken <= queue->added && offset + len <= queue->buffers[slot].length);
	memcpy((char *)queue->buffers[slot].addr + offset, bytes, len);
	complete(qp->recv_cq, (struct ibv_wc){ .wr_id = queue->completions[slot].wr_id,
					       .opcode = IBV_WC_RECV,
					       .byte_len = (uint32_t)(offset + len) });
}

static struct thing *find_child(const struct thing *parent)
{
	struct thing *thing = things;

	while (thing && (thing->kind == KIND_FLOW || thing->uses[0] != parent))
		thing = thing->next;
	RULE(thing);
	return thing;
}

static struct thing *find_flow(enum mlx5dv_flow_table_type type, uint32_t priority,
			       const uint8_t *fields)
{
	for (struct thing *flow = things; flow; flow = flow->next) {
		const struct thing *matcher = flow->uses[0];
		size_t same = 0;

		if (flow->kind != KIND_FLOW || matcher->kind != KIND_FLOW_MATCHER ||
		    matcher->type != type || matcher->number != priority)
			continue;
		while (same < flow->size &&
		       (fields[same] & matcher->bytes[same]) == flow->bytes[same])
			same++;
		if (same == flow->size)
			return flow;
	}
	return NULL;
}

static bool passes(enum mlx5dv_flow_table_type type, const uint8_t address[4])
{
	uint8_t fields[sizeof(things->bytes)] = { [16] = 17, [18] = 4 << 1, [30] = 0x12, 0xb7 };

	memcpy(fields + 44, address, 4);
	memcpy(fields + 60, address, 4);
	for (uint32_t priority = 0; priority < ROOT_PRIORITIES && !lacks("loopback-steering");) {
		struct thing *flow = find_flow(type, priority++, fields), *entry;

		if (!flow)
			continue;
		flow->uses[1]->number += flow->uses[1]->kind == KIND_DEVX_COUNTER;
		entry = find_child(find_child(flow->uses[flow->use_count - 1]));
		if (entry->use_count == 1 || lacks("working-anchors"))
			return false;
		priority = entry->uses[1]->number;
	}
	return true;
}

static void sniff(const uint8_t address[4], uint32_t qp)
{
	uint8_t frame[80] = { [12] = 0x08, [14] = 0x45, [23] = 17, [36] = 0x12, 0xb7, [42] = 0x64 };
	__be32 qp_word = htobe32(qp);

	memcpy(frame + 26, address, 4);
	memcpy(frame + 30, address, 4);
	memcpy(frame + 46, &qp_word, sizeof(qp_word));
	for (struct thing *flow = things; flow; flow = flow->next)
		if (flow->kind == KIND_FLOW && flow->type == IBV_FLOW_ATTR_SNIFFER)
			deliver(&flow->uses[0]->qp, frame, 0, sizeof(frame));
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused UNUSED)
{
	const uint8_t *address = thing_of(wr->wr.ud.ah, KIND_AH)->bytes + 12;

	RULE(qp->qp_type == IBV_QPT_UD && qp->state == IBV_QPS_RTS && wr->sg_list->lkey == LKEY);
	RULE(!wr->next && wr->opcode == IBV_WR_SEND && wr->wr.ud.remote_qpn == qp->qp_num);
	has_sent_frames = true;
	complete(qp->send_cq, (struct ibv_wc){ .opcode = IBV_WC_SEND });
	if (!passes(MLX5DV_FLOW_TABLE_TYPE_RDMA_TX, address))
		return 0;
	sniff(address, qp->qp_num);
	if (passes(MLX5DV_FLOW_TABLE_TYPE_RDMA_RX, address))
		deliver(qp, (void *)wr->sg_list->addr, GRH_SIZE, wr->sg_list->length);
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused UNUSED)
{
	struct queue *queue = queue_of(qp);

	RULE(qp->state != IBV_QPS_RESET && !wr->next && wr->sg_list->lkey == LKEY);
	RULE(queue->added - queue->taken < thing_of(qp, KIND_QP)->number);
	queue->buffers[queue->added % DEPTH] = *wr->sg_list;
	queue->completions[queue->added++ % DEPTH].wr_id = wr->wr_id;
	return 0;
}

static int poll_cq(struct ibv_cq *cq, int count UNUSED, struct ibv_wc *completion)
{
	struct queue *queue = queue_of(cq);

	if (queue->taken == queue->added)
		return 0;
	*completion = queue->completions[queue->taken++ % DEPTH];
	return 1;
}

static int notify(struct ibv_cq *cq UNUSED, int solicited_only UNUSED)
{
	return 0;
}

const struct ibv_context_ops traffic_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.poll_cq = poll_cq,
	.req_notify_cq = notify,
};

int ibv_query_device(struct ibv_context *context UNUSED, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){ .max_qp_wr = DEPTH, .max_cqe = DEPTH };
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct thing *thing = thing_make(KIND_CHANNEL, thing_of(context, KIND_CONTEXT), "channel");

	if (thing)
		thing->channel.fd = eventfd(0, EFD_CLOEXEC);
	return (struct ibv_comp_channel *)thing;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	return thing_destroy(channel, KIND_CHANNEL);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel UNUSED, struct ibv_cq **cq UNUSED,
		     void **cq_context UNUSED)
{
	errno = EAGAIN;
	return -1;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr UNUSED, size_t length UNUSED, int access)
{
	struct thing *thing = thing_make(KIND_MR, thing_of(pd, KIND_PD), "mr");

	RULE(access == IBV_ACCESS_LOCAL_WRITE);
	if (thing)
		thing->mr.lkey = LKEY;
	return (struct ibv_mr *)thing;
}

/* The header's macro calls this one where the compiler does not optimise. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova UNUSED,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return thing_destroy(mr, KIND_MR);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct thing *thing = thing_make(KIND_AH, thing_of(pd, KIND_PD), "ah");

	RULE(attr->is_global && attr->port_num == 1);
	if (!thing)
		return NULL;
	memcpy(thing->bytes, attr->grh.dgid.raw, sizeof(attr->grh.dgid));
	log_number("gid_index", attr->grh.sgid_index);
	log_bytes("to", thing->bytes, sizeof(attr->grh.dgid));
	return (struct ibv_ah *)thing;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return thing_destroy(ah, KIND_AH);
}
