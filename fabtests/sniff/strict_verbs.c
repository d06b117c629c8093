/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded in place of libibverbs: one NIC, mlx5_0, that has a sniffer. It aborts on any call
 * that the manual pages forbid, and on objects that are left at exit.
 *
 *   VERBS_FRAMES=FILE   what the port carries, a frame to a line, in hex; each batch, up to an
 *                       empty line, comes only after the CQ has been armed
 *   VERBS_FAILS=CALL    that call fails, with VERBS_ERRNO
 *   VERBS_COUNTER=FILE  gets the count of frames that found no buffer
 */

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <infiniband/verbs.h>

#undef ibv_reg_mr

#define DEPTH 8
#define PORT 1
#define LKEY 0x1234

#define REQUIRE(condition)       \
	((condition) ? (void)0 : \
		       (fprintf(stderr, "strict verbs: %s: %s\n", __func__, #condition), abort()))

static struct ibv_device device = { .name = "mlx5_0" };
static struct verbs_context nic;
static struct ibv_pd pd;
static struct ibv_comp_channel channel;
static struct ibv_cq cq;
static struct ibv_qp qp;
static struct ibv_mr mr;
static struct ibv_flow flow;
static struct {
	bool list, context, pd, channel, cq, qp, mr, flow;
} live;

static struct ibv_sge buffers[DEPTH];
static struct ibv_wc completions[DEPTH];
static size_t depth, posted, filled, polled, starved, unacknowledged;
static int events[2];
static FILE *wire;

static int failure_of(const char *call)
{
	const char *failing = getenv("VERBS_FAILS"), *error = getenv("VERBS_ERRNO");

	return failing && error && !strcmp(failing, call) ? errno = (int)strtol(error, NULL, 10) :
							    0;
}

#define CREATE(object)                    \
	do {                              \
		REQUIRE(!live.object);    \
		if (failure_of(__func__)) \
			return NULL;      \
		live.object = true;       \
	} while (0)

#define DESTROY(object, given) (REQUIRE(live.object && (given) == &object), live.object = false, 0)

static void deliver(const char *hex)
{
	struct ibv_wc *completion = &completions[filled % DEPTH];
	const struct ibv_sge *buffer = &buffers[filled % DEPTH];
	size_t len = strcspn(hex, "\n") / 2;

	if (filled == posted) {
		starved++;
		return;
	}
	completion->status = len > buffer->length ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
	completion->opcode = IBV_WC_RECV;
	completion->byte_len = (uint32_t)len;
	for (size_t i = 0; !completion->status && i < len; i++)
		((uint8_t *)buffer->addr)[i] =
			(uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	filled++;
}

static void publish_counter(void)
{
	const char *path = getenv("VERBS_COUNTER");
	FILE *counter = path && starved ? fopen(path, "w") : NULL;

	if (counter) {
		fprintf(counter, "%zu\n", 1000 + starved);
		fclose(counter);
	}
}

static int notify(struct ibv_cq *given, int solicited_only)
{
	size_t size = 0, before = filled;
	char *line = NULL;

	REQUIRE(given == &cq && live.cq && !solicited_only);
	while (wire && getline(&line, &size, wire) > 1)
		deliver(line);
	free(line);
	publish_counter();
	REQUIRE(filled == before || write(events[1], "", 1) == 1);
	return 0;
}

static int poll_cq(struct ibv_cq *given, int count, struct ibv_wc *completion)
{
	REQUIRE(given == &cq && live.cq && count > 0);
	if (polled == filled)
		return 0;
	*completion = completions[polled++ % DEPTH];
	return 1;
}

static int post_recv(struct ibv_qp *given, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
	const struct ibv_sge *piece = wr->sg_list;

	REQUIRE(given == &qp && live.qp && qp.state != IBV_QPS_RESET && refused);
	REQUIRE(!wr->next && wr->num_sge == 1 && posted - polled < depth);
	REQUIRE(live.mr && piece->lkey == LKEY && piece->addr >= (uintptr_t)mr.addr &&
		piece->addr + piece->length <= (uintptr_t)mr.addr + mr.length);
	/* The buffer is the NIC's from now on. */
	memset((void *)piece->addr, 0xee, piece->length);
	buffers[posted % DEPTH] = *piece;
	completions[posted++ % DEPTH].wr_id = wr->wr_id;
	return 0;
}

static struct ibv_flow *create_flow(struct ibv_qp *given, struct ibv_flow_attr *attr)
{
	const char *path = getenv("VERBS_FRAMES");

	REQUIRE(given == &qp && qp.state == IBV_QPS_RTR && posted);
	REQUIRE(attr->type == IBV_FLOW_ATTR_SNIFFER && attr->size == sizeof(*attr));
	REQUIRE(attr->port == PORT && !attr->num_of_specs && !attr->flags && !attr->comp_mask);
	CREATE(flow);
	flow.context = &nic.context;
	wire = path ? fopen(path, "r") : NULL;
	return &flow;
}

static int destroy_flow(struct ibv_flow *given)
{
	if (wire)
		fclose(wire);
	wire = NULL;
	return DESTROY(flow, given);
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device other = { .name = "mlx5_00" };
	static struct ibv_device *list[] = { &other, &device, NULL };

	CREATE(list);
	if (count)
		*count = 2;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	REQUIRE(live.list && list[1] == &device);
	live.list = false;
}

const char *ibv_get_device_name(struct ibv_device *given)
{
	REQUIRE(live.list);
	return given->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *given)
{
	REQUIRE(live.list && given == &device);
	CREATE(context);
	nic = (struct verbs_context){
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.sz = sizeof(nic),
		.context = { .ops = { .poll_cq = poll_cq,
				      .req_notify_cq = notify,
				      .post_recv = post_recv },
			     .abi_compat = __VERBS_ABI_IS_EXTENDED },
	};
	return &nic.context;
}

int ibv_close_device(struct ibv_context *context)
{
	REQUIRE(context == &nic.context && live.context && !live.pd && !live.cq && !live.channel);
	live.context = false;
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	REQUIRE(context == &nic.context);
	*attr = (struct ibv_device_attr){ .max_qp_wr = DEPTH, .max_cqe = 2 * DEPTH };
	return failure_of(__func__);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	REQUIRE(context == &nic.context);
	CREATE(pd);
	return &pd;
}

int ibv_dealloc_pd(struct ibv_pd *given)
{
	REQUIRE(!live.qp && !live.mr);
	return DESTROY(pd, given);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	REQUIRE(context == &nic.context && !pipe(events));
	CREATE(channel);
	channel.fd = events[0];
	return &channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *given)
{
	REQUIRE(!live.cq);
	return DESTROY(channel, given);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context,
			     struct ibv_comp_channel *given, int vector)
{
	REQUIRE(size > 0 && size <= 2 * DEPTH && given == &channel && !vector);
	CREATE(cq);
	cq = (struct ibv_cq){ .context = context, .cq_context = cq_context, .cqe = size };
	return &cq;
}

int ibv_destroy_cq(struct ibv_cq *given)
{
	REQUIRE(!live.qp && !unacknowledged);
	return DESTROY(cq, given);
}

int ibv_get_cq_event(struct ibv_comp_channel *given, struct ibv_cq **found, void **cq_context)
{
	char event;

	if (read(given->fd, &event, 1) != 1)
		return -1;
	unacknowledged++;
	*found = &cq;
	*cq_context = cq.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *given, unsigned int count)
{
	REQUIRE(given == &cq && count <= unacknowledged);
	unacknowledged -= count;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *given, struct ibv_qp_init_attr *attr)
{
	depth = attr->cap.max_recv_wr;
	REQUIRE(given == &pd && attr->qp_type == IBV_QPT_RAW_PACKET && attr->cap.max_recv_sge);
	REQUIRE(attr->recv_cq == &cq && attr->send_cq && depth <= DEPTH && depth <= (size_t)cq.cqe);
	CREATE(qp);
	qp = (struct ibv_qp){ .context = &nic.context, .state = IBV_QPS_RESET };
	return &qp;
}

int ibv_modify_qp(struct ibv_qp *given, struct ibv_qp_attr *attr, int mask)
{
	REQUIRE(given == &qp && attr->qp_state == qp.state + 1);
	if (attr->qp_state == IBV_QPS_INIT)
		REQUIRE(mask == (IBV_QP_STATE | IBV_QP_PORT) && attr->port_num == PORT);
	else
		REQUIRE(mask == IBV_QP_STATE);
	qp.state = attr->qp_state;
	return failure_of(__func__);
}

int ibv_destroy_qp(struct ibv_qp *given)
{
	REQUIRE(!live.flow);
	return DESTROY(qp, given);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *given, void *addr, size_t length, int access)
{
	REQUIRE(given == &pd && access == IBV_ACCESS_LOCAL_WRITE);
	CREATE(mr);
	mr = (struct ibv_mr){ .addr = addr, .length = length, .lkey = LKEY };
	return &mr;
}

/* The header's macro calls this one where the compiler does not optimise. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *given, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	REQUIRE(iova == (uintptr_t)addr);
	return ibv_reg_mr(given, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *given)
{
	REQUIRE(!live.qp);
	return DESTROY(mr, given);
}

__attribute__((destructor)) static void check_leaks(void)
{
	REQUIRE(!live.list && !live.context);
}
