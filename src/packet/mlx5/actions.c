/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Converts a rule's actions to the device's. The device runs them in one fixed order, and ends a
 * rule at a meter, a sampler or a destination array, so the rest of a rule may continue in a table
 * of its own.
 */

#include <arpa/inet.h>
#include <stdlib.h>

#include "src/packet/mlx5/mlx5.h"

/* This mask selects the active flag, and the size and rate of both buckets. */
#define ALL_METER_FIELDS 0x1f

/* The device modifies a frame in this order. */
enum stage { STAGE_NONE, STAGE_DECAP, STAGE_POP, STAGE_SET, STAGE_PUSH, STAGE_ENCAP };

static const enum stage stages[ACTION_KINDS] = {
	[ACTION_DECAP] = STAGE_DECAP,	 [ACTION_POP_VLAN] = STAGE_POP, [ACTION_SET] = STAGE_SET,
	[ACTION_PUSH_VLAN] = STAGE_PUSH, [ACTION_ENCAP] = STAGE_ENCAP,
};

/* A chain builds one device rule, starting at some action of a rule. */
struct chain {
	const struct maker *maker;
	size_t entry;
	struct dr_table *onward;
	uint32_t onward_level;
	uint32_t level; /* The device rule is in a table of this level. */
	const struct rule_action *next;
	enum stage stage;
	struct dr_actions *actions;
};

static bool make_chain(struct chain *chain);

static const struct rule_action *actions_end(const struct chain *chain)
{
	return chain->maker->rule->actions + chain->maker->rule->action_count;
}

static bool add(struct chain *chain, struct mlx5dv_dr_action *action)
{
	chain->actions->list[chain->actions->count++] = action;
	return action;
}

static bool make_rest_table(const struct chain *chain, struct dr_table *table)
{
	struct dr_actions actions = { 0 };
	struct chain rest = *chain;

	rest.level++;
	rest.stage = STAGE_NONE;
	rest.actions = &actions;
	return make_table(chain->maker, table, rest.level) && make_chain(&rest) &&
	       make_lone_rule(chain->maker, table, LAST_PRIORITY, &(struct device_match){ 0 },
			      &actions);
}

/*
 * Returns a table that runs the rule's remaining actions or, if there are none, chain->onward,
 * which holds the later rules.
 */
static struct mlx5dv_dr_table *rest_of(const struct chain *chain)
{
	struct dr_table table;

	if (chain->next < actions_end(chain))
		return make_rest_table(chain, &table) ? table.handle : NULL;
	if (!chain->onward->handle)
		make_table(chain->maker, chain->onward, chain->onward_level);
	return chain->onward->handle;
}

static struct mlx5dv_dr_action *make_jump(const struct maker *maker, struct mlx5dv_dr_table *table)
{
	return table ? MAKE_ACTION(maker, dest_table, table) : NULL;
}

static struct mlx5dv_dr_action *make_goto(const struct maker *maker, const char *table)
{
	uint32_t level = rule_domain_table(maker->site->domain, table)->level;

	return make_jump(maker, maker->steering->tables[level].handle);
}

static struct mlx5dv_dr_action *make_dest(const struct maker *maker, const struct rule_dest *dest)
{
	struct mlx5dv_dr_domain *domain = maker->steering->domain;
	const struct packet_object *object;

	if (dest->kind == DEST_TABLE)
		return make_goto(maker, dest->name);
	if (dest->kind == DEST_VPORT)
		return MAKE_ACTION(maker, dest_vport, domain, (uint32_t)dest->number);
	if (dest->kind == DEST_IB_PORT)
		return MAKE_ACTION(maker, dest_ib_port, domain, (uint32_t)dest->number);
	object = packet_find_object(maker->site->owner, dest->name);
	if (object->kind == PACKET_OBJECT_TIR)
		return MAKE_ACTION(maker, dest_devx_tir, object->object);
	return MAKE_ACTION(maker, dest_ibv_qp, object->object);
}

#define REFORMAT(name) MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_##name

static struct mlx5dv_dr_action *make_reformat(const struct maker *maker, bool wraps,
					      const struct rule_encap *encap)
{
	uint8_t header[TUNNEL_HEADER_MAX];
	size_t len = encap ? encode_tunnel(header, encap) : 0;
	enum mlx5dv_flow_action_packet_reformat_type type =
		encap ? REFORMAT(L3_TUNNEL_TO_L2) : REFORMAT(L2_TUNNEL_TO_L2);

	if (wraps && encap)
		type = encap->kind == ENCAP_RAW_L3 ? REFORMAT(L2_TO_L3_TUNNEL) :
						     REFORMAT(L2_TO_L2_TUNNEL);
	return MAKE_ACTION(maker, packet_reformat, maker->steering->domain, 0, type, len,
			   len ? header : NULL);
}

/* This also consumes the set actions that follow. */
static struct mlx5dv_dr_action *make_rewrite(struct chain *chain, const struct rule_action *first)
{
	const struct maker *maker = chain->maker;
	unsigned int ip_version = maker->site->entries[chain->entry].match.ip_version;
	struct device_rewrites rewrites = { 0 };

	for (chain->next = first;
	     chain->next < actions_end(chain) && chain->next->kind == ACTION_SET; chain->next++) {
		if (!encode_set(&rewrites, chain->next->set, ip_version)) {
			packet_add_error(
				maker->site, maker->rule,
				"its 'set' actions need more than the device's %d rewrites",
				REWRITES_MAX);
			return NULL;
		}
	}
	return MAKE_ACTION(maker, modify_header, maker->steering->domain, 0,
			   rewrites.count * sizeof(*rewrites.list), (__be64 *)rewrites.list);
}

static struct mlx5dv_dr_action *make_array(const struct chain *chain,
					   const struct rule_action *mirror)
{
	const struct maker *maker = chain->maker;
	struct mlx5dv_dr_action_dest_reformat wrapped[DESTS_MAX];
	struct mlx5dv_dr_action_dest_attr attrs[DESTS_MAX + 1], *list[DESTS_MAX + 1];
	size_t count = mirror->dest_count;

	for (size_t i = 0; i <= count; i++) {
		const struct rule_dest *dest = &mirror->dests[i];

		list[i] = &attrs[i];
		attrs[i].type = MLX5DV_DR_ACTION_DEST;
		attrs[i].dest =
			i < count ? make_dest(maker, dest) : make_jump(maker, rest_of(chain));
		if (!attrs[i].dest)
			return NULL;
		if (i == count || !dest->encap)
			continue;
		wrapped[i].dest = attrs[i].dest;
		wrapped[i].reformat = make_reformat(maker, true, dest->encap);
		if (!wrapped[i].reformat)
			return NULL;
		attrs[i].type = MLX5DV_DR_ACTION_DEST_REFORMAT;
		attrs[i].dest_reformat = &wrapped[i];
	}
	return MAKE_ACTION(maker, dest_array, maker->steering->domain, count + 1, list);
}

static struct mlx5dv_dr_action *make_sampler(const struct chain *chain,
					     const struct rule_action *sample)
{
	struct mlx5dv_dr_action *dest = make_dest(chain->maker, sample->sampled->dests);
	struct mlx5dv_dr_flow_sampler_attr attr = {
		.sample_ratio = sample->share.of / sample->share.some,
		.default_next_table = dest ? rest_of(chain) : NULL,
		.num_sample_actions = 1,
		.sample_actions = &dest,
	};

	return attr.default_next_table ? MAKE_ACTION(chain->maker, flow_sampler, &attr) : NULL;
}

static struct mlx5dv_dr_flow_meter_attr meter_attr(const struct steering *steering, size_t entry,
						   const struct rule_meter *meter,
						   uint8_t parameters[METER_SIZE])
{
	encode_meter(parameters, meter);
	return (struct mlx5dv_dr_flow_meter_attr){
		.next_table = steering->entries[entry].direct.after_meter,
		.active = 1,
		.reg_c_index = (uint8_t)steering->meter_reg_c,
		.flow_meter_parameter_sz = METER_SIZE,
		.flow_meter_parameter = parameters
	};
}

/* A meter only marks a colour, and the table after it drops what is red. */
static struct mlx5dv_dr_action *make_meter(const struct chain *chain,
					   const struct rule_meter *meter)
{
	const struct maker *maker = chain->maker;
	struct dr_entry *entry = &maker->steering->entries[chain->entry].direct;
	struct mlx5dv_dr_flow_meter_attr attr;
	struct dr_actions drop = { .count = 1 };
	uint8_t parameters[METER_SIZE];
	struct device_match red = { 0 };
	struct dr_table table;

	if (!find_meter_register(maker) || !make_rest_table(chain, &table))
		return NULL;
	encode_red(&red, (unsigned int)maker->steering->meter_reg_c);
	drop.list[0] = MAKE_ACTION(maker, drop, );
	if (!drop.list[0] || !make_lone_rule(maker, &table, 0, &red, &drop))
		return NULL;
	entry->after_meter = table.handle;
	attr = meter_attr(maker->steering, chain->entry, meter, parameters);
	entry->meter = MAKE_ACTION(maker, flow_meter, &attr);
	return entry->meter;
}

bool change_meter(struct packet_site *site, size_t entry, const struct rule_meter *meter)
{
	const struct steering *steering = site->state;
	uint8_t parameters[METER_SIZE];
	struct mlx5dv_dr_flow_meter_attr attr = meter_attr(steering, entry, meter, parameters);
	int error = mlx5dv_dr_action_modify_flow_meter(steering->entries[entry].direct.meter, &attr,
						       htobe64(ALL_METER_FIELDS));

	return !error || call_failed(site, site->entries[entry].rule,
				     "mlx5dv_dr_action_modify_flow_meter", error);
}

static struct mlx5dv_dr_action *make_action(struct chain *chain, const struct rule_action *action)
{
	const struct maker *maker = chain->maker;

	switch (action->kind) {
	case ACTION_TAG:
		return MAKE_ACTION(maker, tag, (uint32_t)action->number);
	case ACTION_DROP:
		return MAKE_ACTION(maker, drop, );
	case ACTION_MISS:
		return make_jump(maker, maker->steering->exit.handle);
	case ACTION_GOTO:
		return make_goto(maker, action->table);
	case ACTION_SET:
		return make_rewrite(chain, action);
	case ACTION_TO:
		if (action->dests->encap &&
		    !add(chain, make_reformat(maker, true, action->dests->encap)))
			return NULL;
		return make_dest(maker, action->dests);
	case ACTION_MIRROR:
		return make_array(chain, action);
	case ACTION_SAMPLE:
		return make_sampler(chain, action);
	case ACTION_METER:
		return make_meter(chain, action->meter);
	case ACTION_PUSH_VLAN:
		return MAKE_ACTION(maker, push_vlan, maker->steering->domain,
				   htonl((uint32_t)action->vlan.ethertype << 16 |
					 (uint32_t)action->vlan.prio << 13 | action->vlan.id));
	case ACTION_POP_VLAN:
		return MAKE_ACTION(maker, pop_vlan, );
	default:
		return make_reformat(maker, action->kind == ACTION_ENCAP, action->encap);
	}
}

static bool may_come_next(const struct chain *chain, const struct rule_action *action)
{
	if (action->kind == ACTION_DROP)
		return chain->stage == STAGE_NONE;
	if (action->kind == ACTION_TO && action->dests->encap)
		return chain->stage < STAGE_ENCAP;
	if (action->kind == ACTION_PUSH_VLAN && chain->stage == STAGE_POP)
		return site_is_egress(chain->maker->site);
	return !stages[action->kind] || stages[action->kind] > chain->stage;
}

static bool ends_device_rule(enum action_kind kind)
{
	return rule_actions[kind].terminates || kind == ACTION_MIRROR || kind == ACTION_SAMPLE ||
	       kind == ACTION_METER;
}

static bool make_chain(struct chain *chain)
{
	while (chain->next < actions_end(chain) && may_come_next(chain, chain->next)) {
		const struct rule_action *action = chain->next++;

		/* make_actions() has already added a counter. */
		if (action->kind == ACTION_COUNT)
			continue;
		if (!add(chain, make_action(chain, action)))
			return false;
		if (ends_device_rule(action->kind))
			return true;
		if (stages[action->kind])
			chain->stage = stages[action->kind];
	}
	return add(chain, make_jump(chain->maker, rest_of(chain)));
}

bool make_actions(const struct maker *maker, size_t entry, const struct dr_table *table,
		  struct dr_table *onward)
{
	struct dr_entry *kept = &maker->steering->entries[entry].direct;
	struct chain chain = { .maker = maker,
			       .entry = entry,
			       .onward = onward,
			       .onward_level = table->level + LEVELS_PER_STEP,
			       .level = table->level,
			       .next = maker->rule->actions,
			       .actions = &kept->actions };

	return make_counter(maker, &kept->counter) &&
	       add(&chain, MAKE_ACTION(maker, flow_counter, kept->counter.handle, 0)) &&
	       make_chain(&chain);
}
