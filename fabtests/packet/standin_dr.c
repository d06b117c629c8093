/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's direct rules and firmware commands. */

#include <string.h>

#include "fabtests/packet/standin.h"

#define CREATE_TIR 0x900
#define ALLOC_FLOW_COUNTER 0x939
#define QUERY_FLOW_COUNTER 0x93b
#define QUERY_HCA_CAP 0x100
#define METER_REGISTERS 0x28 /* reg_c_3 and reg_c_5 */
#define MATCH_PART 64

enum {
	RX = 1 << MLX5DV_DR_DOMAIN_TYPE_NIC_RX,
	TX = 1 << MLX5DV_DR_DOMAIN_TYPE_NIC_TX,
	FDB = 1 << MLX5DV_DR_DOMAIN_TYPE_FDB,
	ANY = RX | TX | FDB,
};

/* Those from DECAP to ENCAP change the frame and come in this order; the rest after end a rule. */
enum action {
	COUNTER,
	TAG,
	DECAP,
	POP,
	MODIFY,
	PUSH,
	ENCAP,
	DROP,
	MISS,
	TABLE,
	ROOT,
	QUEUE,
	PORT,
	ARRAY,
	METER,
	SAMPLER,
};

static const unsigned int valid_in[] = {
	[COUNTER] = ANY, [TAG] = RX,	     [DECAP] = RX | FDB, [POP] = ANY,
	[MODIFY] = ANY,	 [PUSH] = ANY,	     [ENCAP] = TX | FDB, [DROP] = ANY,
	[MISS] = ANY,	 [TABLE] = ANY,	     [ROOT] = ANY,	 [QUEUE] = RX,
	[PORT] = FDB,	 [ARRAY] = RX | FDB, [METER] = ANY,	 [SAMPLER] = RX | FDB,
};

static struct thing *devx_context(struct ibv_context *context)
{
	struct thing *thing = thing_of(context, KIND_CONTEXT);

	RULE(thing->type & MLX5DV_CONTEXT_FLAGS_DEVX);
	return thing;
}

static uint32_t word(const void *command, size_t index)
{
	return be32toh(((const __be32 *)command)[index]);
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t inlen, void *out, size_t outlen)
{
	bool tir = word(in, 0) == CREATE_TIR << 16;
	struct thing *thing = thing_make(tir ? KIND_TIR : KIND_DEVX_COUNTER, devx_context(context),
					 tir ? "tir" : "devx_counter");

	RULE(inlen == 16 && outlen == 16 && (tir || word(in, 0) == ALLOC_FLOW_COUNTER << 16));
	RULE(!word(in, 1) && !word(in, 2) && !word(in, 3));
	if (thing)
		((__be32 *)out)[2] = htobe32(thing->id);
	return (struct mlx5dv_devx_obj *)thing;
}

/* Every counter has seen 7 frames of 100 bytes. */
int mlx5dv_devx_obj_query(struct mlx5dv_devx_obj *obj, const void *in, size_t inlen, void *out,
			  size_t outlen)
{
	RULE(inlen == 32 && outlen == 32 && word(in, 0) == QUERY_FLOW_COUNTER << 16);
	RULE(!word(in, 6) && word(in, 7) == thing_of(obj, KIND_DEVX_COUNTER)->id);
	memcpy(out, (__be64[]){ 0, 0, htobe64(7), htobe64(700) }, outlen);
	return 0;
}

int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *obj)
{
	return thing_destroy(obj, ((struct thing *)obj)->kind == KIND_TIR ? KIND_TIR :
									    KIND_DEVX_COUNTER);
}

int mlx5dv_devx_general_cmd(struct ibv_context *context, const void *in, size_t inlen, void *out,
			    size_t outlen)
{
	RULE(devx_context(context) && inlen == 16 && outlen == 16 + 4096);
	RULE(word(in, 0) == QUERY_HCA_CAP << 16 && word(in, 1) == 0x19);
	((__be32 *)out)[4] = htobe32(METER_REGISTERS);
	return 0;
}

static void *numbered(struct thing *thing, const char *key, uint32_t number)
{
	if (thing) {
		thing->number = number;
		log_number(key, number);
	}
	return thing;
}

struct mlx5dv_dr_domain *mlx5dv_dr_domain_create(struct ibv_context *context,
						 enum mlx5dv_dr_domain_type type)
{
	RULE(type <= MLX5DV_DR_DOMAIN_TYPE_FDB);
	return numbered(thing_make(KIND_DOMAIN, devx_context(context), "domain"), "type", type);
}

int mlx5dv_dr_domain_destroy(struct mlx5dv_dr_domain *domain)
{
	return thing_destroy(domain, KIND_DOMAIN);
}

int mlx5dv_dr_domain_sync(struct mlx5dv_dr_domain *domain, uint32_t flags)
{
	RULE(flags && flags < 8);
	log_call("sync", thing_of(domain, KIND_DOMAIN));
	return 0;
}

struct mlx5dv_dr_table *mlx5dv_dr_table_create(struct mlx5dv_dr_domain *domain, uint32_t level)
{
	return numbered(thing_make(KIND_TABLE, thing_of(domain, KIND_DOMAIN), "table"), "level",
			level);
}

int mlx5dv_dr_table_destroy(struct mlx5dv_dr_table *table)
{
	return thing_destroy(table, KIND_TABLE);
}

static void take_bytes(struct thing *thing, const char *key,
		       const struct mlx5dv_flow_match_parameters *match)
{
	RULE(match->match_sz <= 7 * MATCH_PART && match->match_sz % 4 == 0);
	thing->size = match->match_sz;
	memcpy(thing->bytes, match->match_buf, thing->size);
	log_bytes(key, thing->bytes, thing->size);
}

static unsigned int ip_version(const struct thing *thing)
{
	return thing->bytes[18] >> 1 & 0xf;
}

struct mlx5dv_dr_matcher *mlx5dv_dr_matcher_create(struct mlx5dv_dr_table *table, uint16_t priority,
						   uint8_t criteria,
						   struct mlx5dv_flow_match_parameters *mask)
{
	struct thing *parent = thing_of(table, KIND_TABLE), *thing;

	/* Their order would be undefined. */
	for (const struct thing *other = things; other; other = other->next)
		RULE(other->kind != KIND_MATCHER || other->uses[0] != parent ||
		     other->number != priority);
	thing = numbered(thing_make(KIND_MATCHER, parent, "matcher"), "priority", priority);
	if (!thing)
		return NULL;
	take_bytes(thing, "mask", mask);
	for (size_t i = 0; i < thing->size; i++)
		RULE(!thing->bytes[i] || criteria & 1 << i / MATCH_PART);
	RULE(!ip_version(thing) || ip_version(thing) == 4 || ip_version(thing) == 6);
	return (struct mlx5dv_dr_matcher *)thing;
}

int mlx5dv_dr_matcher_destroy(struct mlx5dv_dr_matcher *matcher)
{
	return thing_destroy(matcher, KIND_MATCHER);
}

static void check_reach(const struct thing *action, const struct thing *table)
{
	const struct thing *domain = table->uses[0];

	RULE(valid_in[action->type] & 1 << domain->number);
	for (size_t i = 0; i < action->use_count; i++) {
		const struct thing *used = action->uses[i];

		if (used->kind == KIND_ACTION)
			check_reach(used, table);
		RULE(used->kind != KIND_DOMAIN || used == domain);
		RULE(used->kind != KIND_TABLE || used->uses[0] == domain);
		RULE(used->kind != KIND_TABLE || action->type == ROOT ||
		     used->number > table->number);
		RULE(used->kind != KIND_QP || used->uses[0]->uses[0] == domain->uses[0]);
	}
}

static void take_actions(struct thing *rule, size_t count, struct mlx5dv_dr_action **actions)
{
	const struct thing *table = rule->uses[0]->uses[0];
	enum action latest = COUNTER;

	for (size_t i = 0; i < count; i++) {
		struct thing *action = thing_of(actions[i], KIND_ACTION);

		check_reach(action, table);
		/* Actions for the root table must be made with a flag, and most cannot be. */
		RULE(table->number || action->type == TABLE);
		RULE(latest < DROP && (action->type < DECAP || action->type > latest));
		RULE((action->type != DROP && action->type != MISS) || latest < DECAP);
		RULE(action->type != PUSH || latest != POP ||
		     table->uses[0]->number == MLX5DV_DR_DOMAIN_TYPE_NIC_TX);
		if (action->type >= DECAP)
			latest = action->type;
		thing_use(rule, action);
	}
	RULE(latest >= DROP);
}

struct mlx5dv_dr_rule *mlx5dv_dr_rule_create(struct mlx5dv_dr_matcher *matcher,
					     struct mlx5dv_flow_match_parameters *value,
					     size_t count, struct mlx5dv_dr_action *actions[])
{
	struct thing *parent = thing_of(matcher, KIND_MATCHER);
	struct thing *thing = thing_make(KIND_RULE, parent, "rule");

	if (!thing)
		return NULL;
	take_bytes(thing, "value", value);
	for (size_t i = 0; i < thing->size; i++)
		RULE(!(thing->bytes[i] & ~parent->bytes[i]));
	RULE(ip_version(thing) == ip_version(parent));
	for (const struct thing *other = thing->next; other; other = other->next)
		RULE(other->kind != KIND_RULE || other->uses[0] != parent ||
		     memcmp(other->bytes, thing->bytes, sizeof(thing->bytes)) != 0);
	take_actions(thing, count, actions);
	return (struct mlx5dv_dr_rule *)thing;
}

int mlx5dv_dr_rule_destroy(struct mlx5dv_dr_rule *rule)
{
	return thing_destroy(rule, KIND_RULE);
}

static void *action(enum action type, const char *call, struct thing *parent)
{
	struct thing *thing = thing_make(KIND_ACTION, parent, call);

	if (thing)
		thing->type = type;
	return thing;
}

int mlx5dv_dr_action_destroy(struct mlx5dv_dr_action *handle)
{
	return thing_destroy(handle, KIND_ACTION);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_drop(void)
{
	return action(DROP, "drop", NULL);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_default_miss(void)
{
	return action(MISS, "default_miss", NULL);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_pop_vlan(void)
{
	return action(POP, "pop_vlan", NULL);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_tag(uint32_t tag)
{
	return numbered(action(TAG, "tag", NULL), "number", tag);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_push_vlan(struct mlx5dv_dr_domain *domain,
							   __be32 header)
{
	RULE(be32toh(header) >> 16 == 0x8100 || be32toh(header) >> 16 == 0x88a8);
	return numbered(action(PUSH, "push_vlan", thing_of(domain, KIND_DOMAIN)), "number",
			be32toh(header));
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_flow_counter(struct mlx5dv_devx_obj *obj,
							      uint32_t offset)
{
	RULE(!offset);
	return action(COUNTER, "count", thing_of(obj, KIND_DEVX_COUNTER));
}

static struct thing *inner_table(struct mlx5dv_dr_table *handle)
{
	struct thing *table = thing_of(handle, KIND_TABLE);

	RULE(table->number > 0);
	return table;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_table(struct mlx5dv_dr_table *table)
{
	return action(TABLE, "to_table", inner_table(table));
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_root_table(struct mlx5dv_dr_table *table,
								 uint16_t priority)
{
	RULE(thing_of(table, KIND_TABLE)->number == 0);
	return numbered(action(ROOT, "to_root", thing_of(table, KIND_TABLE)), "number", priority);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ibv_qp(struct ibv_qp *qp)
{
	RULE(qp->qp_type == IBV_QPT_RAW_PACKET);
	return action(QUEUE, "to_qp", thing_of(qp, KIND_QP));
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_devx_tir(struct mlx5dv_devx_obj *obj)
{
	return action(QUEUE, "to_tir", thing_of(obj, KIND_TIR));
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_vport(struct mlx5dv_dr_domain *domain,
							    uint32_t vport)
{
	RULE(vport <= 0xffff);
	return numbered(action(PORT, "to_vport", thing_of(domain, KIND_DOMAIN)), "number", vport);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ib_port(struct mlx5dv_dr_domain *domain,
							      uint32_t port)
{
	return numbered(action(PORT, "to_ib_port", thing_of(domain, KIND_DOMAIN)), "number", port);
}

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_dest_array(struct mlx5dv_dr_domain *domain, size_t count,
				   struct mlx5dv_dr_action_dest_attr *dests[])
{
	struct thing *thing = action(ARRAY, "array", thing_of(domain, KIND_DOMAIN));

	RULE(count > 1);
	for (size_t i = 0; thing && i < count; i++) {
		bool wrapped = dests[i]->type == MLX5DV_DR_ACTION_DEST_REFORMAT;
		struct thing *dest = thing_of(
			wrapped ? dests[i]->dest_reformat->dest : dests[i]->dest, KIND_ACTION);

		RULE(dest->type == TABLE || dest->type == QUEUE || dest->type == PORT);
		if (wrapped) {
			struct thing *reformat =
				thing_of(dests[i]->dest_reformat->reformat, KIND_ACTION);

			RULE(reformat->type == ENCAP);
			thing_use(thing, reformat);
		}
		thing_use(thing, dest);
	}
	return (struct mlx5dv_dr_action *)thing;
}

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_packet_reformat(struct mlx5dv_dr_domain *domain, uint32_t flags,
					enum mlx5dv_flow_action_packet_reformat_type type,
					size_t size, void *data)
{
	bool wraps = type == MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L2_TUNNEL ||
		     type == MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L3_TUNNEL;
	void *thing =
		numbered(action(wraps ? ENCAP : DECAP, "reformat", thing_of(domain, KIND_DOMAIN)),
			 "number", type);

	RULE(!flags && !size == !data);
	RULE(!size == (type == MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TUNNEL_TO_L2));
	if (thing)
		log_bytes("data", data, size);
	return thing;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_modify_header(struct mlx5dv_dr_domain *domain,
							       uint32_t flags, size_t size,
							       __be64 actions[])
{
	void *thing = action(MODIFY, "modify", thing_of(domain, KIND_DOMAIN));

	RULE(!flags && size && size % sizeof(*actions) == 0);
	if (thing)
		log_bytes("data", actions, size);
	return thing;
}

static void log_meter(const struct mlx5dv_dr_flow_meter_attr *attr)
{
	RULE(attr->flow_meter_parameter_sz == 32 && METER_REGISTERS & 1 << attr->reg_c_index);
	log_number("register", attr->reg_c_index);
	log_number("active", attr->active);
	log_bytes("data", attr->flow_meter_parameter, attr->flow_meter_parameter_sz);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_flow_meter(struct mlx5dv_dr_flow_meter_attr *attr)
{
	void *thing = action(METER, "meter", inner_table(attr->next_table));

	if (thing)
		log_meter(attr);
	return thing;
}

int mlx5dv_dr_action_modify_flow_meter(struct mlx5dv_dr_action *handle,
				       struct mlx5dv_dr_flow_meter_attr *attr, __be64 fields)
{
	struct thing *thing = thing_of(handle, KIND_ACTION);

	RULE(thing->type == METER && thing->uses[0] == inner_table(attr->next_table));
	log_call("modify_meter", thing);
	log_number("fields", be64toh(fields));
	log_meter(attr);
	return 0;
}

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_flow_sampler(struct mlx5dv_dr_flow_sampler_attr *attr)
{
	struct thing *thing =
		numbered(action(SAMPLER, "sampler", inner_table(attr->default_next_table)),
			 "number", attr->sample_ratio);

	RULE(attr->sample_ratio && attr->num_sample_actions && !attr->action);
	for (uint32_t i = 0; thing && i < attr->num_sample_actions; i++) {
		struct thing *sampled = thing_of(attr->sample_actions[i], KIND_ACTION);

		RULE(sampled->type == QUEUE || sampled->type == PORT || sampled->type <= TAG);
		thing_use(thing, sampled);
	}
	return (struct mlx5dv_dr_action *)thing;
}
