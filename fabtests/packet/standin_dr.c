/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in's direct rules. */

#include <errno.h>
#include <string.h>

#include "fabtests/packet/standin.h"

#define MATCH_PART 64

/* The switch builds a rule for each direction that its source port allows. */
enum {
	RX = 1 << MLX5DV_DR_DOMAIN_TYPE_NIC_RX,
	TX = 1 << MLX5DV_DR_DOMAIN_TYPE_NIC_TX,
	FDB_RX = 1 << MLX5DV_DR_DOMAIN_TYPE_FDB,
	FDB_TX = FDB_RX << 1,
	FDB = FDB_RX | FDB_TX,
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
	[COUNTER] = ANY, [TAG] = RX,	     [DECAP] = RX | FDB_RX, [POP] = ANY,
	[MODIFY] = ANY,	 [PUSH] = ANY,	     [ENCAP] = TX | FDB,    [DROP] = ANY,
	[MISS] = ANY,	 [TABLE] = ANY,	     [ROOT] = ANY,	    [QUEUE] = RX,
	[PORT] = FDB,	 [ARRAY] = RX | FDB, [METER] = ANY,	    [SAMPLER] = RX | FDB,
};

static const unsigned int not_on_connectx5[SAMPLER + 1] = {
	[POP] = TX | FDB_TX,
	[PUSH] = RX | FDB_RX,
	[ENCAP] = RX | FDB_RX,
	/* These lose the frame's source port, which we would have to restore. */
	[ARRAY] = FDB,
	[SAMPLER] = FDB,
};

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
	/* The kernel's EPERM is lost on the way. */
	if (level && lacks("CAP_SYS_RAWIO")) {
		errno = ENOMEM;
		return NULL;
	}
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

void take_mask(struct thing *matcher, const struct mlx5dv_flow_match_parameters *mask,
	       uint8_t criteria)
{
	const uint8_t *misc = matcher->bytes + MATCH_PART;

	take_bytes(matcher, "mask", mask);
	for (size_t i = 0; i < matcher->size; i++)
		RULE(!matcher->bytes[i] || criteria & 1 << i / MATCH_PART);
	/* The BTH's opcode and queue pair. */
	RULE(!lacks("connectx6dx") || !(misc[23] | misc[41] | misc[42] | misc[43]));
}

void take_value(struct thing *rule, const struct mlx5dv_flow_match_parameters *value)
{
	const struct thing *matcher = rule->uses[0];

	take_bytes(rule, "value", value);
	for (size_t i = 0; i < rule->size; i++)
		RULE(!(rule->bytes[i] & ~matcher->bytes[i]));
	for (const struct thing *other = rule->next; other; other = other->next)
		RULE(other->kind != rule->kind || other->uses[0] != matcher ||
		     memcmp(other->bytes, rule->bytes, sizeof(rule->bytes)) != 0);
}

static unsigned int source_port(const struct thing *thing)
{
	return (unsigned int)thing->bytes[MATCH_PART + 6] << 8 | thing->bytes[MATCH_PART + 7];
}

static unsigned int directions_of(const struct thing *rule)
{
	const struct thing *matcher = rule->uses[0], *domain = matcher->uses[0]->uses[0];

	if (domain->number != MLX5DV_DR_DOMAIN_TYPE_FDB)
		return 1U << domain->number;
	if (!source_port(matcher))
		return FDB;
	return source_port(rule) == UPLINK_VPORT ? FDB_RX : FDB_TX;
}

unsigned int ip_version(const struct thing *thing)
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
	take_mask(thing, mask, criteria);
	RULE(parent->number || priority < ROOT_PRIORITIES);
	RULE(!ip_version(thing) || ip_version(thing) == 4 || ip_version(thing) == 6);
	return (struct mlx5dv_dr_matcher *)thing;
}

int mlx5dv_dr_matcher_destroy(struct mlx5dv_dr_matcher *matcher)
{
	return thing_destroy(matcher, KIND_MATCHER);
}

static void check_reach(const struct thing *action, const struct thing *table,
			unsigned int directions)
{
	const struct thing *domain = table->uses[0];

	RULE(!(directions & ~valid_in[action->type]));
	RULE(!lacks("connectx6dx") || !(directions & not_on_connectx5[action->type]));
	/* The library would turn this into a drop. */
	RULE(action->type != PORT || action->number != UPLINK_VPORT || !(directions & FDB_RX));
	for (size_t i = 0; i < action->use_count; i++) {
		const struct thing *used = action->uses[i];

		if (used->kind == KIND_ACTION)
			check_reach(used, table, directions);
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

		check_reach(action, table, directions_of(rule));
		/* Actions for the root table must be made with a flag, and most cannot be. */
		RULE(table->number || action->type == TABLE);
		RULE(latest < DROP && (action->type < DECAP || action->type > latest));
		RULE((action->type != DROP && action->type != MISS) || latest < DECAP);
		RULE(action->type != PUSH || latest != POP ||
		     !(directions_of(rule) & (RX | FDB_RX)));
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
	take_value(thing, value);
	RULE(ip_version(thing) == ip_version(parent));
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
	RULE(thing_of(table, KIND_TABLE)->number == 0 && priority < ROOT_PRIORITIES);
	if (lacks("anchors")) {
		errno = EPROTONOSUPPORT;
		return NULL;
	}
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
	struct thing *thing =
		numbered(action(PORT, "to_ib_port", thing_of(domain, KIND_DOMAIN)), "number", port);

	if (thing && port == 1)
		thing->number = UPLINK_VPORT;
	return (struct mlx5dv_dr_action *)thing;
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
