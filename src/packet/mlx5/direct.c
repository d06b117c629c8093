/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Installs mlx5 direct rules (mlx5dv_dr). One rule in the root table sends every frame to our
 * tables. A frame that leaves them with no verdict (such as drop or to) goes to an exit table,
 * which returns it to the root table's next priority; see mlx5.h.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/packet/mlx5/mlx5.h"
#include "src/system/system.h"

#define LEVELS_PER_TABLE (1U << 19)
#define SYNC_ALL (MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW | MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW)

_Static_assert(2 * PACKET_RULES_MAX * LEVELS_PER_STEP < LEVELS_PER_TABLE, "levels would meet");

/*
 * This builds one table of the rule language. A frame hits at most one rule of a device table, so
 * if a matcher's rules may give it no verdict, the next matcher goes in another device table.
 */
struct table_builder {
	struct dr_table table;
	struct dr_table onward;
	/* This is the latest matcher, or NULL if no more rules may join it. */
	struct mlx5dv_dr_matcher *matcher;
	struct device_match mask;
	size_t first; /* This is the index in site->entries of the matcher's first rule. */
	uint16_t priority;
};

static bool changes_headers(const struct rule *rule)
{
	static const enum action_kind kinds[] = { ACTION_SET, ACTION_PUSH_VLAN, ACTION_POP_VLAN,
						  ACTION_ENCAP, ACTION_DECAP };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (rule_find_action(rule, kinds[i]))
			return true;
	return false;
}

static bool may_join(const struct packet_site *site, const struct table_builder *builder,
		     size_t index, const struct device_match *match)
{
	const struct packet_match *wanted = &site->entries[index].match;

	if (!builder->matcher || wanted->own_qps ||
	    memcmp(match->mask, builder->mask.mask, MATCH_SIZE) != 0)
		return false;
	for (size_t i = builder->first; i < index; i++)
		if (is_direct_rule(site, &site->entries[i]) &&
		    matches_overlap(&site->entries[i].match, wanted))
			return false;
	return true;
}

static bool go_onward(const struct maker *maker, struct table_builder *builder)
{
	if (!builder->onward.handle)
		return true;
	if (!make_default(maker, &builder->table,
			  MAKE_ACTION(maker, dest_table, builder->onward.handle)))
		return false;
	*builder = (struct table_builder){ .table = builder->onward };
	return true;
}

static struct device_match match_of(const struct packet_entry *entry, uint32_t qp)
{
	struct device_match match = { 0 };

	encode_match(&match, &entry->match, ENCODE_FOR_DIRECT_RULES);
	if (entry->match.own_qps)
		encode_qp(&match, qp);
	return match;
}

static bool add_entry(const struct maker *maker, struct table_builder *builder, size_t index)
{
	const struct packet_entry *entry = &maker->site->entries[index];
	struct dr_entry *kept = &maker->steering->entries[index].direct;
	struct device_match match = match_of(entry, 0);

	if (!may_join(maker->site, builder, index, &match)) {
		if (!go_onward(maker, builder))
			return false;
		builder->matcher =
			make_matcher(maker, &builder->table, builder->priority++, &match);
		builder->mask = match;
		builder->first = index;
	}
	kept->matcher = builder->matcher;
	if (!kept->matcher || !make_actions(maker, index, &builder->table, &builder->onward))
		return false;
	/* Once changed, a frame may match a later rule that it did not before. */
	if (entry->match.own_qps || (!packet_verdict(entry->rule) && changes_headers(entry->rule)))
		builder->matcher = NULL;
	return entry->match.own_qps ||
	       keep(maker, OBJECT_RULE,
		    create_rule(maker->site, kept->matcher, &match, &kept->actions),
		    "mlx5dv_dr_rule_create");
}

static bool fill_tables(struct maker *maker)
{
	const struct packet_site *site = maker->site;
	struct steering *steering = maker->steering;
	size_t index = 0;

	for (uint32_t level = 0; level < site->domain->table_count; level++) {
		struct table_builder builder = { .table = steering->tables[level] };

		for (; index < site->entry_count && site->entries[index].table == level; index++) {
			uint64_t start = clock_ns(CLOCK_MONOTONIC);

			if (!is_direct_rule(site, &site->entries[index]))
				continue;
			maker->rule = site->entries[index].rule;
			if (!add_entry(maker, &builder, index))
				return false;
			site->entries[index].status->install_ns +=
				clock_ns(CLOCK_MONOTONIC) - start;
		}
		if (!go_onward(maker, &builder) ||
		    !make_default(maker, &builder.table,
				  MAKE_ACTION(maker, dest_table, steering->exit.handle)))
			return false;
	}
	return true;
}

/* A default miss would drop the frame, or take it past IPsec, or to the switch's manager. */
static struct mlx5dv_dr_action *make_exit(const struct maker *maker, const struct dr_table *root)
{
	uint16_t next = maker->steering->direct_priorities.first + 1;

	return keep_anchor(maker, OBJECT_ACTION,
			   mlx5dv_dr_action_create_dest_root_table(root->handle, next),
			   "mlx5dv_dr_action_create_dest_root_table");
}

static bool make_tables(const struct maker *maker, struct dr_table *root)
{
	uint32_t count = (uint32_t)maker->site->domain->table_count;
	struct steering *steering = maker->steering;

	if (!make_table(maker, root, 0) ||
	    !make_table(maker, &steering->exit, 1 + count * LEVELS_PER_TABLE) ||
	    !make_default(maker, &steering->exit, make_exit(maker, root)))
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (!make_table(maker, &steering->tables[i], 1 + i * LEVELS_PER_TABLE))
			return false;
	return true;
}

bool sync_direct_rules(const struct packet_site *site)
{
	struct mlx5dv_dr_domain *domain = ((struct steering *)site->state)->domain;
	int error = domain ? mlx5dv_dr_domain_sync(domain, SYNC_ALL) : 0;

	return !error || call_failed(site, NULL, "mlx5dv_dr_domain_sync", error);
}

/* Adds the root rule last, so that no frame sees a half-installed set. */
static bool switch_on(const struct maker *maker, const struct dr_table *root)
{
	struct dr_actions enter = { .count = 1 };

	enter.list[0] = MAKE_ACTION(maker, dest_table, maker->steering->tables[0].handle);
	return enter.list[0] && sync_direct_rules(maker->site) &&
	       make_lone_rule(maker, root, maker->steering->direct_priorities.first,
			      &(struct device_match){ 0 }, &enter);
}

static bool make_domain(const struct maker *maker)
{
	enum mlx5dv_dr_domain_type type = MLX5DV_DR_DOMAIN_TYPE_NIC_RX;
	enum mlx5dv_flow_table_type root = MLX5DV_FLOW_TABLE_TYPE_NIC_RX;
	struct steering *steering = maker->steering;

	if (maker->site->domain->place->fdb) {
		type = MLX5DV_DR_DOMAIN_TYPE_FDB;
		root = MLX5DV_FLOW_TABLE_TYPE_FDB;
	} else if (site_is_egress(maker->site)) {
		type = MLX5DV_DR_DOMAIN_TYPE_NIC_TX;
		root = MLX5DV_FLOW_TABLE_TYPE_NIC_TX;
	}
	steering->domain =
		MAKE(maker, OBJECT_DOMAIN, mlx5dv_dr_domain_create, steering->device.context, type);
	return steering->domain && take_priorities(maker, &steering->direct_priorities, root, 1);
}

bool install_direct_rules(struct maker *maker)
{
	const struct packet_site *site = maker->site;
	struct steering *steering = maker->steering;
	struct dr_table root;
	bool any = false;

	for (size_t i = 0; i < site->entry_count; i++)
		any |= is_direct_rule(site, &site->entries[i]);
	if (!any)
		return true;
	steering->tables = calloc(site->domain->table_count, sizeof(*steering->tables));
	if (!steering->tables)
		return packet_refuse(site, NULL, "out of memory");
	return make_domain(maker) && make_tables(maker, &root) && fill_tables(maker) &&
	       switch_on(maker, &root);
}

struct mlx5dv_dr_rule *create_rule_for_qp(struct packet_site *site, size_t entry, uint32_t qp)
{
	struct dr_entry *kept = &((struct steering *)site->state)->entries[entry].direct;
	struct device_match match = match_of(&site->entries[entry], qp);
	struct mlx5dv_dr_rule *rule = create_rule(site, kept->matcher, &match, &kept->actions);

	if (!rule)
		call_failed(site, site->entries[entry].rule, "mlx5dv_dr_rule_create", errno);
	return rule;
}
