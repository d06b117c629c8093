/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's objects and log, and its verbs. */

#include "fabtests/packet/standin.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_VIOLATION 99

struct thing *things;
static FILE *log_file;
static const struct thing *logged; /* the line is open, for the objects that it uses */
static bool line_is_open;

void violation(const char *function, const char *rule)
{
	fprintf(stderr, "stand-in: %s: it must be that %s\n", function, rule);
	_exit(EXIT_VIOLATION);
}

static void end_line(void)
{
	if (!line_is_open)
		return;
	fputs(", \"uses\": [", log_file);
	for (size_t i = 0; logged && i < logged->use_count; i++)
		fprintf(log_file, "%s%u", i ? ", " : "", logged->uses[i]->id);
	fputs("]}\n", log_file);
	fflush(log_file);
	line_is_open = false;
}

void log_call(const char *call, const struct thing *thing)
{
	const char *path = getenv("STANDIN_LOG");

	if (!log_file)
		log_file = fopen(path ? path : "/dev/null", "ae");
	RULE(log_file);
	end_line();
	fprintf(log_file, "{\"call\": \"%s\", \"pid\": %d, \"id\": %u", call, getpid(),
		thing ? thing->id : 0);
	logged = thing;
	line_is_open = true;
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

static void check_nothing_is_left(int status UNUSED, void *arg UNUSED)
{
	end_line();
	RULE(!things);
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
	log_call("destroy", thing);
	end_line();
	while (*link != thing)
		link = &(*link)->next;
	*link = thing->next;
	for (size_t i = 0; i < thing->use_count; i++)
		thing->uses[i]->users--;
	free(thing);
	return 0;
}

static struct ibv_device devices[] = { { .name = "mlx5_standin" }, { .name = "other_standin" } };

/* libfabric's own providers must not find these. */
struct ibv_device **(ibv_get_device_list)(int *count)
{
	struct ibv_device **list = calloc(ARRAY_SIZE(devices) + 1, sizeof(*list));
	Dl_info caller;
	int found = 0;

	RULE(list && dladdr(__builtin_return_address(0), &caller));
	if (strstr(caller.dli_fname, "/packet-") || strstr(caller.dli_fname, "holder"))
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
	return device == devices;
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	struct thing *thing =
		thing_make(KIND_COUNTERS, thing_of(context, KIND_CONTEXT), "counters");

	RULE(!attr->comp_mask);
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
	struct thing *thing = thing_of(counters, KIND_COUNTERS);

	RULE(thing->users && count <= ARRAY_SIZE(thing->points) && !flags);
	for (uint32_t i = 0; i < count; i++)
		values[i] = !thing->points[i]			      ? 0 :
			    thing->points[i] == IBV_COUNTER_BYTES + 1 ? 500 :
									5;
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

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct thing *thing = thing_make(KIND_FLOW, thing_of(qp, KIND_QP), "flow");
	size_t size = sizeof(*attr);

	RULE(qp->qp_type == IBV_QPT_RAW_PACKET && qp->state != IBV_QPS_RESET);
	RULE(!attr->comp_mask && attr->type == IBV_FLOW_ATTR_NORMAL && attr->port == 1);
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
		if (spec.hdr.type == IBV_FLOW_SPEC_ACTION_COUNT)
			thing_use(thing, thing_of(spec.flow_count.counters, KIND_COUNTERS));
	}
	RULE(size == attr->size);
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

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct thing *thing = thing_make(KIND_CONTEXT, NULL, "context");

	if (!thing)
		return NULL;
	thing->context = (struct verbs_context){
		.create_counters = create_counters,
		.attach_counters_point_flow = attach_point,
		.read_counters = read_counters,
		.destroy_counters = destroy_counters,
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.sz = sizeof(struct verbs_context),
		.context = { .device = device, .abi_compat = __VERBS_ABI_IS_EXTENDED },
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
	RULE(size > 0);
	return (struct ibv_cq *)thing_make(KIND_CQ, thing_of(context, KIND_CONTEXT), "cq");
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
	return &thing->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	RULE(thing_of(qp, KIND_QP)->qp.state == IBV_QPS_RESET && attr->qp_state == IBV_QPS_INIT);
	RULE(mask == (IBV_QP_STATE | IBV_QP_PORT) && attr->port_num == 1);
	qp->state = attr->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return thing_destroy(qp, KIND_QP);
}
