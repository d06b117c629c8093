/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's objects and log, and its verbs. */

#include "fabtests/packet/standin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_VIOLATION 99

enum { MLX5, MLX4, OTHER, INFINIBAND };

struct thing *things;
bool has_sent_frames;
static struct ibv_device devices[] = { [MLX5] = { .name = "mlx5_standin" },
				       [MLX4] = { .name = "mlx4_standin" },
				       [OTHER] = { .name = "other_standin" },
				       [INFINIBAND] = { .name = "mlx5_ib" } };
static FILE *log_file; /* in memory, since the program may close any descriptor */
static char line[4096];
static const struct thing *logged; /* the line is open, for the objects that it uses */

void violation(const char *function, const char *rule)
{
	fprintf(stderr, "stand-in: %s: it must be that %s\n", function, rule);
	_exit(EXIT_VIOLATION);
}

bool lacks(const char *what)
{
	const char *list = getenv("STANDIN_LACKS");

	for (size_t len; list && *list; list += len + !!list[len]) {
		len = strcspn(list, ",");
		if (len == strlen(what) && !strncmp(list, what, len))
			return true;
	}
	return false;
}

int capget(cap_user_header_t header, cap_user_data_t data);

int capget(cap_user_header_t header UNUSED, cap_user_data_t data)
{
	data->effective = ~((uint32_t)lacks("CAP_NET_RAW") << CAP_NET_RAW |
			    (uint32_t)lacks("CAP_NET_ADMIN") << CAP_NET_ADMIN |
			    (uint32_t)lacks("CAP_SYS_RAWIO") << CAP_SYS_RAWIO);
	return 0;
}

static void end_line(void)
{
	const char *path = getenv("STANDIN_LOG");
	int fd;

	if (!log_file)
		return;
	fputs(", \"uses\": [", log_file);
	for (size_t i = 0; logged && i < logged->use_count; i++)
		fprintf(log_file, "%s%u", i ? ", " : "", logged->uses[i]->id);
	fputs("]}\n", log_file);
	fclose(log_file);
	log_file = NULL;
	fd = open(path ? path : "/dev/null", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	RULE(write(fd, line, strlen(line)) > 0 && !close(fd));
}

void log_call(const char *call, const struct thing *thing)
{
	end_line();
	log_file = fmemopen(line, sizeof(line), "w");
	RULE(log_file);
	fprintf(log_file, "{\"call\": \"%s\", \"pid\": %d, \"id\": %u", call, getpid(),
		thing ? thing->id : 0);
	logged = thing;
}

void log_number(const char *key, uint64_t value)
{
	fprintf(log_file, ", \"%s\": %llu", key, (unsigned long long)value);
}

void log_bytes(const char *key, const void *bytes, size_t size)
{
	fprintf(log_file, ", \"%s\": \"", key);
	for (size_t i = 0; i < size; i++)
		fprintf(log_file, "%02x", ((const uint8_t *)bytes)[i]);
	putc('"', log_file);
}

static const struct thing *context_of(const struct thing *thing)
{
	while (thing->use_count)
		thing = thing->uses[0];
	return thing->kind == KIND_CONTEXT ? thing : NULL;
}

static bool has_descriptors(const struct thing *context)
{
	struct stat commands, events;

	return !fstat(context->context.context.cmd_fd, &commands) &&
	       !fstat(context->context.context.async_fd, &events) &&
	       commands.st_ino == context->inode && events.st_ino == context->inode;
}

void check_descriptors(const struct thing *thing)
{
	RULE(!context_of(thing) || has_descriptors(context_of(thing)));
}

/* What belongs to a context whose descriptors were closed has gone with them. */
static void check_nothing_is_left(int status UNUSED, void *arg UNUSED)
{
	bool lost_any = false;

	end_line();
	for (const struct thing *thing = things; thing; thing = thing->next) {
		RULE(!context_of(thing) || !has_descriptors(context_of(thing)));
		lost_any |= !!context_of(thing);
	}
	RULE(!things || lost_any);
}

/* Registered this early, it runs after every library's destructor. */
__attribute__((constructor)) static void start(void)
{
	on_exit(check_nothing_is_left, NULL);
}

struct thing *thing_make(enum kind kind, struct thing *parent, const char *call)
{
	const char *fail = getenv("STANDIN_FAIL");
	static unsigned int made;
	struct thing *thing;

	if (parent)
		check_descriptors(parent);
	if (++made == (fail ? strtoul(fail, NULL, 10) : 0)) {
		log_call("failure", NULL);
		errno = ENOMEM;
		return NULL;
	}
	thing = calloc(1, sizeof(*thing));
	RULE(thing);
	thing->kind = kind;
	thing->id = made;
	thing->next = things;
	things = thing;
	if (parent)
		thing_use(thing, parent);
	log_call(call, thing);
	return thing;
}

struct thing *thing_of(const void *handle, enum kind kind)
{
	struct thing *thing = things;

	while (thing && handle != (kind == KIND_CONTEXT ? &thing->context.context : (void *)thing))
		thing = thing->next;
	RULE(thing && thing->kind == kind);
	return thing;
}

void thing_use(struct thing *thing, struct thing *used)
{
	RULE(thing->use_count < USES_MAX);
	thing->uses[thing->use_count++] = used;
	used->users++;
}

int thing_destroy(const void *handle, enum kind kind)
{
	struct thing *thing = thing_of(handle, kind), **link = &things;

	RULE(!thing->users);
	check_descriptors(thing);
	log_call("destroy", thing);
	end_line();
	while (*link != thing)
		link = &(*link)->next;
	*link = thing->next;
	for (size_t i = 0; i < thing->use_count; i++)
		thing->uses[i]->users--;
	if (kind == KIND_CONTEXT)
		RULE(!close(thing->context.context.cmd_fd) &&
		     !close(thing->context.context.async_fd));
	free(thing);
	return 0;
}

struct thing *devx_context(struct ibv_context *context)
{
	struct thing *thing = thing_of(context, KIND_CONTEXT);

	RULE(thing->type & MLX5DV_CONTEXT_FLAGS_DEVX);
	return thing;
}

/* libfabric's own providers must not find these. */
struct ibv_device **(ibv_get_device_list)(int *count)
{
	struct ibv_device **list = calloc(ARRAY_SIZE(devices) + 1, sizeof(*list));
	Dl_info caller;
	int found = 0;

	RULE(list && dladdr(__builtin_return_address(0), &caller));
	if (!strstr(basename(caller.dli_fname), "libfabric") &&
	    !strstr(caller.dli_fname, "/libpsm") && !strstr(caller.dli_fname, "/librdmacm"))
		for (; found < (int)ARRAY_SIZE(devices); found++)
			list[found] = &devices[found];
	if (count)
		*count = found;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

bool mlx5dv_is_supported(struct ibv_device *device)
{
	return device == &devices[MLX5] || device == &devices[INFINIBAND];
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	struct thing *thing;

	RULE(!attr->comp_mask);
	if (context->device != &devices[MLX5]) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	thing = thing_make(KIND_COUNTERS, thing_of(context, KIND_CONTEXT), "counters");
	if (thing)
		thing->counters.context = context;
	return (struct ibv_counters *)thing;
}

static int attach_point(struct ibv_counters *counters, struct ibv_counter_attach_attr *attr,
			struct ibv_flow *flow)
{
	struct thing *thing = thing_of(counters, KIND_COUNTERS);

	RULE(!flow && !thing->users && !attr->comp_mask && attr->index < ARRAY_SIZE(thing->points));
	thing->points[attr->index] = attr->counter_desc + 1;
	return 0;
}

/* Every counter has seen 5 frames of 100 bytes. */
static int read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags)
{
	static uint64_t frames = 5;
	static bool has_stalled;
	struct thing *thing = thing_of(counters, KIND_COUNTERS);
	const char *stall = getenv("STANDIN_STALL");

	check_descriptors(thing);
	RULE(thing->users && count <= ARRAY_SIZE(thing->points) && !flags);
	for (uint32_t i = 0; i < count; i++)
		values[i] = !thing->points[i]			      ? 0 :
			    thing->points[i] == IBV_COUNTER_BYTES + 1 ? 100 * frames :
									frames;
	if (stall && !has_stalled && gettid() != getpid()) {
		sleep((unsigned)strtoul(stall, NULL, 10));
		has_stalled = true;
		frames++;
	}
	return 0;
}

static int destroy_counters(struct ibv_counters *counters)
{
	return thing_destroy(counters, KIND_COUNTERS);
}

static size_t size_of_spec(enum ibv_flow_spec_type type)
{
	switch (type) {
	case IBV_FLOW_SPEC_ETH:
		return sizeof(struct ibv_flow_spec_eth);
	case IBV_FLOW_SPEC_IPV4_EXT:
		return sizeof(struct ibv_flow_spec_ipv4_ext);
	case IBV_FLOW_SPEC_IPV6:
		return sizeof(struct ibv_flow_spec_ipv6);
	case IBV_FLOW_SPEC_UDP:
		return sizeof(struct ibv_flow_spec_tcp_udp);
	case IBV_FLOW_SPEC_ACTION_TAG:
		return sizeof(struct ibv_flow_spec_action_tag);
	case IBV_FLOW_SPEC_ACTION_DROP:
		return sizeof(struct ibv_flow_spec_action_drop);
	case IBV_FLOW_SPEC_ACTION_COUNT:
		return sizeof(struct ibv_flow_spec_counter_action);
	default:
		return 0;
	}
}

static void check_mlx4_spec(const struct ibv_flow_spec *spec)
{
	static const uint8_t none[6];

	if (spec->hdr.type == IBV_FLOW_SPEC_ETH)
		RULE(!memcmp(spec->eth.mask.src_mac, none, sizeof(none)) &&
		     (!spec->eth.mask.ether_type || spec->eth.val.ether_type == htobe16(0x0800)));
	else if (spec->hdr.type == IBV_FLOW_SPEC_IPV4_EXT)
		RULE(!spec->ipv4_ext.mask.tos && !spec->ipv4_ext.mask.ttl);
	else
		RULE(spec->hdr.type == IBV_FLOW_SPEC_UDP);
}

static void check_mlx5_spec(const struct ibv_flow_spec *spec)
{
	RULE(spec->hdr.type != IBV_FLOW_SPEC_IPV4_EXT || !spec->ipv4_ext.mask.ttl);
	RULE(spec->hdr.type != IBV_FLOW_SPEC_IPV6 || !spec->ipv6.mask.hop_limit);
	RULE(spec->hdr.type != IBV_FLOW_SPEC_ACTION_TAG || spec->flow_tag.tag_id < 1 << 24);
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct thing *thing = thing_make(KIND_FLOW, thing_of(qp, KIND_QP), "flow");
	bool is_mlx4 = qp->context->device == &devices[MLX4], drops = false;
	size_t size = sizeof(*attr);

	RULE(is_mlx4 ? !attr->flags :
		       qp->context->device == &devices[MLX5] && attr->priority < ROOT_PRIORITIES);
	RULE(qp->qp_type == IBV_QPT_RAW_PACKET && qp->state != IBV_QPS_RESET);
	RULE(!attr->comp_mask && attr->port == 1);
	RULE(attr->type == (attr->num_of_specs ? IBV_FLOW_ATTR_NORMAL : IBV_FLOW_ATTR_SNIFFER));
	RULE(!attr->flags || attr->flags == IBV_FLOW_ATTR_FLAGS_DONT_TRAP ||
	     attr->flags == IBV_FLOW_ATTR_FLAGS_EGRESS);
	if (!thing)
		return NULL;
	for (int i = 0; i < attr->num_of_specs; i++) {
		struct ibv_flow_spec spec;

		memcpy(&spec, (char *)attr + size, sizeof(spec.hdr));
		RULE(spec.hdr.size && spec.hdr.size == size_of_spec(spec.hdr.type));
		memcpy(&spec, (char *)attr + size, spec.hdr.size);
		size += spec.hdr.size;
		(is_mlx4 ? check_mlx4_spec : check_mlx5_spec)(&spec);
		drops |= spec.hdr.type == IBV_FLOW_SPEC_ACTION_DROP;
		if (spec.hdr.type == IBV_FLOW_SPEC_ACTION_COUNT)
			thing_use(thing, thing_of(spec.flow_count.counters, KIND_COUNTERS));
	}
	RULE(size == attr->size);
	/* Any other frame would go straight to the wire, past IPsec. */
	RULE(attr->flags != IBV_FLOW_ATTR_FLAGS_EGRESS || drops);
	thing->type = attr->type;
	thing->flow.context = qp->context;
	log_number("priority", attr->priority);
	log_number("flags", attr->flags);
	log_bytes("specs", attr + 1, size - sizeof(*attr));
	return &thing->flow;
}

static int destroy_flow(struct ibv_flow *flow)
{
	return thing_destroy(flow, KIND_FLOW);
}

static int destroy_flow_action(struct ibv_flow_action *action)
{
	return thing_destroy(action, KIND_FLOW_ACTION);
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	RULE(port == 1 && size == sizeof(*attr));
	*attr = (struct ibv_port_attr){ .state = IBV_PORT_ACTIVE,
					.link_layer = context->device == &devices[INFINIBAND] ?
							      IBV_LINK_LAYER_INFINIBAND :
							      IBV_LINK_LAYER_ETHERNET };
	return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct thing *thing = thing_make(KIND_CONTEXT, NULL, "context");
	struct stat status;
	int fd;

	if (!thing)
		return NULL;
	fd = memfd_create("uverbs", MFD_CLOEXEC);
	RULE(fd > STDERR_FILENO && !fstat(fd, &status));
	thing->inode = status.st_ino;
	thing->context = (struct verbs_context){
		.query_port = query_port,
		.destroy_flow_action = destroy_flow_action,
		.create_counters = create_counters,
		.attach_counters_point_flow = attach_point,
		.read_counters = read_counters,
		.destroy_counters = destroy_counters,
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.sz = sizeof(struct verbs_context),
		.context = { .device = device,
			     .ops = traffic_ops,
			     .cmd_fd = fd,
			     .async_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
			     .abi_compat = __VERBS_ABI_IS_EXTENDED },
	};
	return &thing->context.context;
}

struct ibv_context *mlx5dv_open_device(struct ibv_device *device, struct mlx5dv_context_attr *attr)
{
	struct ibv_context *context = ibv_open_device(device);

	RULE(mlx5dv_is_supported(device) && !attr->comp_mask);
	if (context)
		thing_of(context, KIND_CONTEXT)->type = attr->flags;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	return thing_destroy(context, KIND_CONTEXT);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return (struct ibv_pd *)thing_make(KIND_PD, thing_of(context, KIND_CONTEXT), "pd");
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return thing_destroy(pd, KIND_PD);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context UNUSED,
			     struct ibv_comp_channel *channel UNUSED, int vector UNUSED)
{
	struct thing *thing = thing_make(KIND_CQ, thing_of(context, KIND_CONTEXT), "cq");

	RULE(size > 0);
	if (thing)
		thing->cq = (struct ibv_cq){ .context = context, .cqe = size };
	return (struct ibv_cq *)thing;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return thing_destroy(cq, KIND_CQ);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct thing *thing = thing_make(KIND_QP, thing_of(pd, KIND_PD), "qp");

	if (!thing)
		return NULL;
	thing_use(thing, thing_of(attr->send_cq, KIND_CQ));
	thing_use(thing, thing_of(attr->recv_cq, KIND_CQ));
	thing->qp.context = &thing->uses[0]->uses[0]->context.context;
	thing->qp.qp_type = attr->qp_type;
	thing->qp.qp_num = thing->id;
	thing->qp.send_cq = attr->send_cq;
	thing->qp.recv_cq = attr->recv_cq;
	thing->number = attr->cap.max_recv_wr;
	return &thing->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	static const int needed[][IBV_QPS_RTS + 1] = {
		[IBV_QPT_RAW_PACKET] = { [IBV_QPS_INIT] = IBV_QP_PORT },
		[IBV_QPT_UD] = { [IBV_QPS_INIT] = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
				 [IBV_QPS_RTS] = IBV_QP_SQ_PSN },
	};

	RULE(attr->qp_state == thing_of(qp, KIND_QP)->qp.state + 1);
	RULE(mask == (IBV_QP_STATE | needed[qp->qp_type][attr->qp_state]));
	RULE(!(mask & IBV_QP_PORT) || attr->port_num == 1);
	qp->state = attr->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return thing_destroy(qp, KIND_QP);
}
