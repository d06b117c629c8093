/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Installs rules in the RDMA tables, which the NIC's own RoCE frames pass; see mlx5.h. A frame hits
 * at most one flow at each root priority, and goes to the next priority if it hits none. So entries
 * that no frame can both match share a priority, called a step. A flow cannot name a priority as
 * its destination, so it names a table of ours that leads there.
 */

#include <errno.h>
#include <stdlib.h>

#include "src/packet/mlx5/mlx5.h"
#include "src/system/system.h"

struct layout {
	size_t step_count;
	size_t *entry_steps;
	/* This has each table's first step, and then the step after the last. */
	size_t *table_starts;
	struct mlx5dv_devx_obj *to_step[ROOT_PRIORITIES];
	struct mlx5dv_devx_obj *to_drop;
};

static bool meets_any(const struct packet_site *site, size_t first, size_t index)
{
	for (const struct packet_entry *other = site->entries + first;
	     other < site->entries + index; other++)
		if (is_in_roce_tables(site, other) &&
		    matches_overlap(&other->match, &site->entries[index].match))
			return true;
	return false;
}

/*
 * Assigns a step to each entry. The rule language's tables lie one after another, so each but the
 * last ends with a step that makes all frames skip the later tables.
 */
static void lay_out(const struct packet_site *site, struct layout *layout)
{
	size_t table = 0, first = 0;
	bool open = false;

	for (size_t i = 0; i < site->entry_count; i++) {
		const struct packet_entry *entry = &site->entries[i];

		if (!is_in_roce_tables(site, entry))
			continue;
		if (entry->table != table) {
			layout->step_count++;
			while (table < entry->table)
				layout->table_starts[++table] = layout->step_count;
			open = false;
		}
		if (!open || meets_any(site, first, i)) {
			layout->step_count++;
			first = i;
		}
		layout->entry_steps[i] = layout->step_count - 1;
		/* Once changed, a frame may match a later rule that it did not before. */
		open = packet_verdict(entry->rule) || !rule_find_action(entry->rule, ACTION_SET);
	}
	while (table < site->domain->table_count)
		layout->table_starts[++table] = layout->step_count;
}

static struct mlx5dv_devx_obj *table_to_step(const struct maker *maker, struct layout *layout,
					     size_t step)
{
	const struct priorities *priorities = &maker->steering->roce_priorities;
	struct mlx5dv_steering_anchor_attr attr = { .ft_type = priorities->type,
						    .priority = priorities->first + step };
	struct mlx5dv_steering_anchor *anchor;

	if (layout->to_step[step])
		return layout->to_step[step];
	anchor = keep_anchor(maker, OBJECT_ANCHOR,
			     mlx5dv_create_steering_anchor(maker->steering->device.context, &attr),
			     "mlx5dv_create_steering_anchor");
	return layout->to_step[step] = anchor ? make_roce_table(maker, anchor) : NULL;
}

static struct mlx5dv_devx_obj *destination(const struct maker *maker, struct layout *layout,
					   size_t index)
{
	const struct rule_action *verdict = packet_verdict(maker->rule);
	size_t step = verdict ? layout->step_count : layout->entry_steps[index] + 1;

	if (verdict && verdict->kind == ACTION_DROP) {
		if (!layout->to_drop)
			layout->to_drop = make_roce_table(maker, NULL);
		return layout->to_drop;
	}
	if (verdict && verdict->kind == ACTION_GOTO) {
		uint32_t table = rule_domain_table(maker->site->domain, verdict->table)->level;

		/* A table with nothing for RoCE shares its start with the next. */
		if (layout->table_starts[table] != layout->table_starts[table + 1])
			step = layout->table_starts[table];
	}
	return table_to_step(maker, layout, step);
}

static struct ibv_flow_action *make_rewrite(const struct maker *maker, unsigned int ip_version)
{
	const struct rule *rule = maker->rule;
	struct device_rewrites rewrites = { 0 };

	for (size_t i = 0; i < rule->action_count; i++) {
		if (rule->actions[i].kind == ACTION_SET &&
		    !encode_set(&rewrites, rule->actions[i].set, ip_version)) {
			packet_add_error(
				maker->site, rule,
				"its 'set' actions need more than the device's %d rewrites",
				REWRITES_MAX);
			return NULL;
		}
	}
	return MAKE(maker, OBJECT_FLOW_ACTION, mlx5dv_create_flow_action_modify_header,
		    maker->steering->device.context, rewrites.count * sizeof(*rewrites.list),
		    rewrites.list, maker->steering->roce_priorities.type);
}

static struct mlx5dv_flow_matcher *make_flow_matcher(const struct maker *maker, size_t step,
						     const struct device_match *match)
{
	const struct priorities *priorities = &maker->steering->roce_priorities;
	union match_parameters mask;
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = priorities->first + step,
		.match_criteria_enable = match->criteria,
		.match_mask = match_parameters(&mask, match->mask),
		.comp_mask = MLX5DV_FLOW_MATCHER_MASK_FT_TYPE,
		.ft_type = priorities->type,
	};

	return MAKE(maker, OBJECT_FLOW_MATCHER, mlx5dv_create_flow_matcher,
		    maker->steering->device.context, &attr);
}

static struct ibv_flow *create_flow(struct roce_entry *roce, const struct device_match *match)
{
	union match_parameters value;

	return mlx5dv_create_flow(roce->matcher, match_parameters(&value, match->value),
				  roce->action_count, roce->actions);
}

static struct device_match match_of(const struct packet_entry *entry, uint32_t qp)
{
	struct device_match match = { 0 };

	encode_match(&match, &entry->match, ENCODE_FOR_FIRMWARE);
	if (entry->match.own_qps)
		encode_qp(&match, qp);
	return match;
}

static bool add_object(struct roce_entry *roce, enum mlx5dv_flow_action_type type,
		       struct mlx5dv_devx_obj *object)
{
	roce->actions[roce->action_count++] =
		(struct mlx5dv_flow_action_attr){ .type = type, .obj = object };
	return object;
}

static bool add_entry(const struct maker *maker, struct layout *layout, size_t index)
{
	const struct packet_entry *entry = &maker->site->entries[index];
	struct roce_entry *roce = &maker->steering->entries[index].roce;
	struct device_match match = match_of(entry, 0);

	if (!make_counter(maker, &roce->counter))
		return false;
	add_object(roce, MLX5DV_FLOW_ACTION_COUNTERS_DEVX, roce->counter.handle);
	if (rule_find_action(entry->rule, ACTION_SET)) {
		struct mlx5dv_flow_action_attr *set = &roce->actions[roce->action_count++];

		set->type = MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION;
		if (!(set->action = make_rewrite(maker, entry->match.ip_version)))
			return false;
	}
	if (!add_object(roce, MLX5DV_FLOW_ACTION_DEST_DEVX, destination(maker, layout, index)))
		return false;
	roce->matcher = make_flow_matcher(maker, layout->entry_steps[index], &match);
	return roce->matcher &&
	       (entry->match.own_qps ||
		keep(maker, OBJECT_FLOW, create_flow(roce, &match), "mlx5dv_create_flow"));
}

static bool end_table(const struct maker *maker, struct layout *layout, size_t step)
{
	struct device_match all = { 0 };
	struct roce_entry end = { 0 };

	if (!add_object(&end, MLX5DV_FLOW_ACTION_DEST_DEVX,
			table_to_step(maker, layout, layout->step_count)))
		return false;
	end.matcher = make_flow_matcher(maker, step, &all);
	return end.matcher &&
	       keep(maker, OBJECT_FLOW, create_flow(&end, &all), "mlx5dv_create_flow");
}

/*
 * The tables' end steps are installed first and removed last, so that no frame falls through into
 * the next table.
 */
static bool fill_steps(struct maker *maker, struct layout *layout)
{
	const struct packet_site *site = maker->site;
	const size_t *starts = layout->table_starts;

	for (size_t table = 1; table < site->domain->table_count; table++)
		if (starts[table] != starts[table - 1] && starts[table] < layout->step_count &&
		    !end_table(maker, layout, starts[table] - 1))
			return false;
	for (size_t i = 0; i < site->entry_count; i++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		if (!is_in_roce_tables(site, &site->entries[i]))
			continue;
		maker->rule = site->entries[i].rule;
		if (!add_entry(maker, layout, i))
			return false;
		site->entries[i].status->install_ns += clock_ns(CLOCK_MONOTONIC) - start;
	}
	return true;
}

bool install_roce_rules(struct maker *maker)
{
	const struct packet_site *site = maker->site;
	size_t *steps = calloc(site->entry_count + site->domain->table_count + 1, sizeof(*steps));
	struct layout layout = { .entry_steps = steps };
	bool installed;

	if (!steps)
		return packet_refuse(site, NULL, "out of memory");
	layout.table_starts = steps + site->entry_count;
	lay_out(site, &layout);
	maker->rule = NULL;
	installed = !layout.step_count ||
		    (take_priorities(maker, &maker->steering->roce_priorities,
				     site_is_egress(site) ? MLX5DV_FLOW_TABLE_TYPE_RDMA_TX :
							    MLX5DV_FLOW_TABLE_TYPE_RDMA_RX,
				     layout.step_count) &&
		     fill_steps(maker, &layout));
	free(steps);
	return installed;
}

struct ibv_flow *create_flow_for_qp(struct packet_site *site, size_t entry, uint32_t qp)
{
	struct steering *steering = site->state;
	struct device_match match = match_of(&site->entries[entry], qp);
	struct ibv_flow *flow = create_flow(&steering->entries[entry].roce, &match);

	if (!flow)
		call_failed(site, site->entries[entry].rule, "mlx5dv_create_flow", errno);
	return flow;
}
