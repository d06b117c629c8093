/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's firmware commands, and the flows that the kernel makes in the RDMA tables. */

#include <errno.h>
#include <string.h>

#include "fabtests/packet/standin.h"

#define QUERY_HCA_CAP 0x100
#define CREATE_TIR 0x900
#define CREATE_FLOW_TABLE 0x930
#define CREATE_FLOW_GROUP 0x933
#define SET_FLOW_TABLE_ENTRY 0x936
#define ALLOC_FLOW_COUNTER 0x939
#define QUERY_FLOW_COUNTER 0x93b

#define LEVELS 200
#define KERNEL_LEVELS 32 /* which the root priorities have */
#define DROP 2
#define FORWARD 4
#define UPLINK_IB_PORT 1

static uint32_t word(const void *command, size_t index)
{
	return be32toh(((const __be32 *)command)[index]);
}

static struct thing *thing_numbered(uint32_t id, enum kind kind)
{
	struct thing *thing = things;

	while (thing && thing->id != id)
		thing = thing->next;
	RULE(thing && thing->kind == kind);
	return thing;
}

static size_t count_words_set(const void *in, size_t inlen)
{
	size_t count = 0;

	for (size_t i = 0; i < inlen / 4; i++)
		count += !!word(in, i);
	return count;
}

static struct thing *create_table(struct thing *context, const void *in, size_t inlen)
{
	struct thing *table = thing_make(KIND_DEVX_TABLE, context, "devx_table");
	uint32_t type = word(in, 4) >> 24;

	RULE(inlen == 64 && count_words_set(in, inlen) == 3 && (type == 7 || type == 8));
	RULE(!lacks("roce") && !(word(in, 6) & ~0xff0000) && word(in, 6) >> 16 < LEVELS);
	if (table) {
		table->type =
			type == 7 ? MLX5DV_FLOW_TABLE_TYPE_RDMA_RX : MLX5DV_FLOW_TABLE_TYPE_RDMA_TX;
		table->number = word(in, 6) >> 16;
	}
	return table;
}

static struct thing *table_named(const void *in)
{
	struct thing *table = thing_numbered(word(in, 5), KIND_DEVX_TABLE);

	RULE(word(in, 4) >> 24 == (table->type == MLX5DV_FLOW_TABLE_TYPE_RDMA_RX ? 7 : 8));
	return table;
}

/* An anchor's level is lower than that of any table which a root priority can lead to. */
static struct thing *create_entry(const void *in, size_t inlen)
{
	struct thing *group = thing_numbered(word(in, 17), KIND_DEVX_GROUP);
	struct thing *entry = thing_make(KIND_DEVX_ENTRY, group, "devx_entry"), *anchor;
	bool forwards = word(in, 19) == FORWARD;

	RULE(group->uses[0] == table_named(in) && (forwards || word(in, 19) == DROP));
	RULE(inlen == 832U + 8 * forwards && count_words_set(in, inlen) == 5U + 3 * forwards);
	if (!entry || !forwards)
		return entry;
	RULE(word(in, 6) == 1U << 31 && word(in, 20) == 1 && word(in, 208) >> 24 == 1);
	anchor = thing_numbered(word(in, 208) & 0xffffff, KIND_ANCHOR);
	RULE(anchor->type == group->uses[0]->type);
	thing_use(entry, anchor);
	return entry;
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t inlen, void *out, size_t outlen)
{
	struct thing *parent = devx_context(context), *thing;
	uint32_t opcode = word(in, 0) >> 16;

	RULE(outlen == 16 && !(word(in, 0) & 0xffff));
	if (opcode == CREATE_FLOW_TABLE) {
		thing = create_table(parent, in, inlen);
	} else if (opcode == CREATE_FLOW_GROUP) {
		RULE(inlen == 1024 && count_words_set(in, inlen) == 3);
		thing = thing_make(KIND_DEVX_GROUP, table_named(in), "devx_group");
	} else if (opcode == SET_FLOW_TABLE_ENTRY) {
		thing = create_entry(in, inlen);
	} else {
		RULE(inlen == 16 && count_words_set(in, inlen) == 1);
		RULE(opcode == CREATE_TIR || opcode == ALLOC_FLOW_COUNTER);
		thing = opcode == CREATE_TIR ?
				thing_make(KIND_TIR, parent, "tir") :
				thing_make(KIND_DEVX_COUNTER, parent, "devx_counter");
	}
	if (thing)
		((__be32 *)out)[2] = htobe32(thing->id);
	return (struct mlx5dv_devx_obj *)thing;
}

/* Until the program sends frames of its own, every counter has seen 7 of 100 bytes. */
int mlx5dv_devx_obj_query(struct mlx5dv_devx_obj *obj, const void *in, size_t inlen, void *out,
			  size_t outlen)
{
	const struct thing *counter = thing_of(obj, KIND_DEVX_COUNTER);
	uint64_t hits = has_sent_frames ? counter->number : 7;

	check_descriptors(counter);
	RULE(inlen == 32 && outlen == 32 && word(in, 0) == QUERY_FLOW_COUNTER << 16);
	RULE(!word(in, 6) && word(in, 7) == counter->id);
	memcpy(out, (__be64[]){ 0, 0, htobe64(hits), htobe64(100 * hits) }, outlen);
	return 0;
}

int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *obj)
{
	enum kind kind = ((struct thing *)obj)->kind;

	RULE(kind >= KIND_DEVX_COUNTER && kind <= KIND_DEVX_ENTRY);
	return thing_destroy(obj, kind);
}

static void put_rdma_table_caps(__be32 *properties, uint32_t rewrites)
{
	properties[0] = htobe32(lacks("roce") ? 0 : 1U << 31 | 1U << 29 | 1U << 10);
	properties[1] = htobe32(rewrites << 8 | LEVELS);
}

int mlx5dv_devx_general_cmd(struct ibv_context *context, const void *in, size_t inlen, void *out,
			    size_t outlen)
{
	__be32 *caps = (__be32 *)out + 4;

	RULE(devx_context(context) && inlen == 16 && outlen == 16 + 4096);
	RULE(word(in, 0) == QUERY_HCA_CAP << 16);
	if (word(in, 1) == 0x1) {
		caps[34] = htobe32(lacks("connectx6dx") ? 0 : 1U << 24);
	} else if (word(in, 1) == 0xf) {
		put_rdma_table_caps(caps + 32, 0);
		put_rdma_table_caps(caps + 80, lacks("roce-rewrite") ? 0 : 16);
	} else {
		RULE(word(in, 1) == 0x19);
		caps[0] = htobe32(METER_REGISTERS);
	}
	return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): libmlx5's name */
int _mlx5dv_query_port(struct ibv_context *context, uint32_t port, struct mlx5dv_port *info,
		       size_t size)
{
	RULE(thing_of(context, KIND_CONTEXT) && port && size == sizeof(*info));
	info->flags = MLX5DV_QUERY_PORT_VPORT;
	info->vport = port == UPLINK_IB_PORT ? UPLINK_VPORT : (uint16_t)(port - 1);
	return 0;
}

static bool is_rdma(enum mlx5dv_flow_table_type type)
{
	return type == MLX5DV_FLOW_TABLE_TYPE_RDMA_RX || type == MLX5DV_FLOW_TABLE_TYPE_RDMA_TX;
}

static struct thing *at_priority(struct thing *thing, enum mlx5dv_flow_table_type type,
				 uint16_t priority)
{
	RULE(is_rdma(type) && priority < ROOT_PRIORITIES && !lacks("CAP_NET_RAW"));
	if (thing) {
		thing->type = type;
		thing->number = priority;
		log_number("type", type);
		log_number("priority", priority);
	}
	return thing;
}

struct mlx5dv_steering_anchor *
mlx5dv_create_steering_anchor(struct ibv_context *context, struct mlx5dv_steering_anchor_attr *attr)
{
	struct thing *thing;

	RULE(!attr->comp_mask);
	if (lacks("anchors")) {
		errno = EPROTONOSUPPORT;
		return NULL;
	}
	thing = at_priority(thing_make(KIND_ANCHOR, devx_context(context), "anchor"), attr->ft_type,
			    attr->priority);
	if (thing)
		thing->anchor.id = thing->id;
	return (struct mlx5dv_steering_anchor *)thing;
}

int mlx5dv_destroy_steering_anchor(struct mlx5dv_steering_anchor *anchor)
{
	return thing_destroy(anchor, KIND_ANCHOR);
}

struct mlx5dv_flow_matcher *mlx5dv_create_flow_matcher(struct ibv_context *context,
						       struct mlx5dv_flow_matcher_attr *attr)
{
	struct thing *thing =
		at_priority(thing_make(KIND_FLOW_MATCHER, devx_context(context), "flow_matcher"),
			    attr->ft_type, attr->priority);

	RULE(attr->type == IBV_FLOW_ATTR_NORMAL && !attr->flags);
	RULE(attr->comp_mask == MLX5DV_FLOW_MATCHER_MASK_FT_TYPE);
	if (!thing)
		return NULL;
	take_mask(thing, attr->match_mask, attr->match_criteria_enable);
	RULE(!ip_version(thing) || ip_version(thing) == 0xf);
	return (struct mlx5dv_flow_matcher *)thing;
}

int mlx5dv_destroy_flow_matcher(struct mlx5dv_flow_matcher *matcher)
{
	return thing_destroy(matcher, KIND_FLOW_MATCHER);
}

struct ibv_flow_action *mlx5dv_create_flow_action_modify_header(struct ibv_context *context,
								size_t size, uint64_t actions[],
								enum mlx5dv_flow_table_type type)
{
	struct thing *thing = thing_make(KIND_FLOW_ACTION, devx_context(context), "modify");

	RULE(type == MLX5DV_FLOW_TABLE_TYPE_RDMA_TX && !lacks("roce-rewrite") && size);
	if (!thing)
		return NULL;
	thing->flow_action.context = context;
	log_bytes("data", actions, size);
	return &thing->flow_action;
}

static void take_actions(struct thing *flow, size_t count, struct mlx5dv_flow_action_attr actions[])
{
	static const enum kind kinds[] = { [MLX5DV_FLOW_ACTION_COUNTERS_DEVX] = KIND_DEVX_COUNTER,
					   [MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION] = KIND_FLOW_ACTION,
					   [MLX5DV_FLOW_ACTION_DEST_DEVX] = KIND_DEVX_TABLE };
	const struct thing *table;

	for (size_t i = 0; i < count; i++) {
		RULE(actions[i].type < ARRAY_SIZE(kinds));
		thing_use(flow, thing_of(actions[i].obj, kinds[actions[i].type]));
	}
	/* The kernel insists on one for RDMA_RX. On RDMA_TX, no destination would mean the wire. */
	table = flow->uses[flow->use_count - 1];
	RULE(table->kind == KIND_DEVX_TABLE && table->type == flow->uses[0]->type);
	RULE(table->number > KERNEL_LEVELS);
}

struct ibv_flow *mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
				    struct mlx5dv_flow_match_parameters *value, size_t count,
				    struct mlx5dv_flow_action_attr actions[])
{
	struct thing *parent = thing_of(matcher, KIND_FLOW_MATCHER);
	struct thing *thing = thing_make(KIND_FLOW, parent, "roce_flow");

	if (!thing)
		return NULL;
	take_value(thing, value);
	take_actions(thing, count, actions);
	thing->flow.context = &parent->uses[0]->context.context;
	return &thing->flow;
}
