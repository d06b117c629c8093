/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The mlx5 back end. */

#include "src/packet/mlx5/mlx5.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/system.h"

#define LEVELS_PER_TABLE (1U << 19)
#define OWN_VPORT 0
#define SYNC_ALL (MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW | MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW)

_Static_assert(2 * PACKET_RULES_MAX * LEVELS_PER_STEP < LEVELS_PER_TABLE, "levels would meet");

/* A set is installed before the one that it replaces goes, so they cannot share a priority. */
static struct root_claim {
	char device[sizeof(((struct packet_site *)NULL)->rdma_device)];
	enum mlx5dv_dr_domain_type type;
	const struct steering *steering;
	struct root_claim *next;
} * root_claims;

enum mlx5dv_dr_domain_type domain_type_of(const struct packet_site *site)
{
	if (site->domain->place->fdb)
		return MLX5DV_DR_DOMAIN_TYPE_FDB;
	return site->direction == DIRECTION_EGRESS ? MLX5DV_DR_DOMAIN_TYPE_NIC_TX :
						     MLX5DV_DR_DOMAIN_TYPE_NIC_RX;
}

static bool check(struct packet_site *site)
{
	for (size_t i = 0; i < site->entry_count; i++)
		if (!check_actions(site, site->entries[i].rule))
			return false;
	return true;
}

/*
 * One table of the rule language. A frame hits at most one rule of a device table, so after a
 * matcher whose rules may leave it undecided, the next matcher is in another device table.
 */
struct filling {
	struct dr_table table;
	struct dr_table onward;
	struct mlx5dv_dr_matcher *matcher; /* the latest, if more rules may join it */
	struct dr_match mask;
	size_t first; /* its first entry */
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

static bool may_join(const struct packet_site *site, const struct filling *filling, size_t index,
		     const struct dr_match *match)
{
	const struct packet_match *wanted = &site->entries[index].match;

	if (!filling->matcher || wanted->own_qps ||
	    memcmp(match->mask, filling->mask.mask, MATCH_SIZE) != 0)
		return false;
	for (size_t i = filling->first; i < index; i++)
		if (matches_overlap(&site->entries[i].match, wanted))
			return false;
	return true;
}

static bool go_onward(const struct maker *maker, struct filling *filling)
{
	if (!filling->onward.handle)
		return true;
	if (!make_default(maker, &filling->table,
			  MAKE_ACTION(maker, dest_table, filling->onward.handle)))
		return false;
	*filling = (struct filling){ .table = filling->onward };
	return true;
}

static bool add_entry(const struct maker *maker, struct filling *filling, size_t index)
{
	const struct packet_entry *entry = &maker->site->entries[index];
	struct dr_entry *kept = &maker->steering->entries[index];
	struct dr_match match = { 0 };

	encode_match(&match, &entry->match);
	if (entry->match.own_qps)
		encode_qp(&match, 0);
	if (!may_join(maker->site, filling, index, &match)) {
		if (!go_onward(maker, filling))
			return false;
		filling->matcher =
			make_matcher(maker, &filling->table, filling->priority++, &match);
		filling->mask = match;
		filling->first = index;
	}
	kept->matcher = filling->matcher;
	if (!kept->matcher ||
	    !make_actions(maker, index, &filling->table, &filling->onward, &kept->actions))
		return false;
	/* Once changed, a frame may match a later rule that it did not before. */
	if (entry->match.own_qps || (!packet_verdict(entry->rule) && changes_headers(entry->rule)))
		filling->matcher = NULL;
	return entry->match.own_qps ||
	       keep(maker, OBJECT_RULE, create_rule(kept->matcher, &match, &kept->actions),
		    "mlx5dv_dr_rule_create");
}

static bool fill_tables(struct maker *maker)
{
	const struct packet_site *site = maker->site;
	struct steering *steering = maker->steering;
	size_t index = 0;

	for (uint32_t level = 0; level < site->domain->table_count; level++) {
		struct filling filling = { .table = steering->tables[level] };

		for (; index < site->entry_count && site->entries[index].table == level; index++) {
			uint64_t start = clock_ns(CLOCK_MONOTONIC);

			maker->rule = site->entries[index].rule;
			if (!add_entry(maker, &filling, index))
				return false;
			site->entries[index].status->install_ns +=
				clock_ns(CLOCK_MONOTONIC) - start;
		}
		if (!go_onward(maker, &filling) ||
		    !make_default(maker, &filling.table,
				  MAKE_ACTION(maker, dest_table, steering->exit.handle)))
			return false;
	}
	return true;
}

static bool claim_root_priority(const struct maker *maker)
{
	struct root_claim *claim = calloc(1, sizeof(*claim));
	struct steering *steering = maker->steering;

	if (!claim)
		return packet_refuse(maker->site, NULL, "out of memory");
	memcpy(claim->device, maker->site->rdma_device, sizeof(claim->device));
	claim->type = domain_type_of(maker->site);
	claim->steering = steering;
	for (const struct root_claim *other = root_claims; other;) {
		if (other->type == claim->type && !strcmp(other->device, claim->device) &&
		    other->steering->root_priority == steering->root_priority) {
			steering->root_priority++;
			other = root_claims;
		} else {
			other = other->next;
		}
	}
	claim->next = root_claims;
	root_claims = claim;
	return true;
}

static void release_root_priority(const struct steering *steering)
{
	struct root_claim **link = &root_claims, *claim;

	while (*link && (*link)->steering != steering)
		link = &(*link)->next;
	claim = *link;
	if (claim)
		*link = claim->next;
	free(claim);
}

/* NIC RX drops by default, so there a frame goes back to the root, just after our own rule. */
static struct mlx5dv_dr_action *make_exit(const struct maker *maker, const struct dr_table *root)
{
	if (domain_type_of(maker->site) != MLX5DV_DR_DOMAIN_TYPE_NIC_RX)
		return MAKE_ACTION(maker, default_miss, );
	return MAKE_ACTION(maker, dest_root_table, root->handle,
			   maker->steering->root_priority + 1);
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

static bool sync_domain(const struct packet_site *site)
{
	int error = mlx5dv_dr_domain_sync(((struct steering *)site->state)->domain, SYNC_ALL);

	return !error || call_failed(site, NULL, "mlx5dv_dr_domain_sync", error);
}

/* Until this one rule is in, no frame sees any of the others. */
static bool switch_on(const struct maker *maker, const struct dr_table *root)
{
	struct dr_actions enter = { .count = 1 };
	struct dr_match match = { 0 };

	if (domain_type_of(maker->site) == MLX5DV_DR_DOMAIN_TYPE_FDB)
		encode_source_port(&match, maker->site->direction == DIRECTION_EGRESS ? OWN_VPORT :
											WIRE_VPORT);
	enter.list[0] = MAKE_ACTION(maker, dest_table, maker->steering->tables[0].handle);
	return enter.list[0] && sync_domain(maker->site) &&
	       make_lone_rule(maker, root, maker->steering->root_priority, &match, &enter);
}

static struct ibv_context *open_with_devx(struct ibv_device *device)
{
	if (mlx5dv_is_supported(device))
		return mlx5dv_open_device(device, &(struct mlx5dv_context_attr){
							  .flags = MLX5DV_CONTEXT_FLAGS_DEVX });
	errno = EOPNOTSUPP;
	return NULL;
}

static bool install(struct packet_site *site)
{
	struct steering *steering =
		calloc(1, sizeof(*steering) + site->entry_count * sizeof(*steering->entries));
	struct maker maker = { site, steering, NULL };
	struct dr_table root;

	site->state = steering;
	if (steering)
		steering->tables = calloc(site->domain->table_count, sizeof(*steering->tables));
	if (!steering || !steering->tables)
		return packet_refuse(site, NULL, "out of memory");
	steering->entry_count = site->entry_count;
	steering->meter_reg_c = -1;
	steering->owns_context = !site->context;
	steering->context = site->context ? site->context : context_open(site, open_with_devx);
	if (!steering->context)
		return false;
	steering->domain = MAKE(&maker, OBJECT_DOMAIN, mlx5dv_dr_domain_create, steering->context,
				domain_type_of(site));
	return steering->domain && claim_root_priority(&maker) && make_tables(&maker, &root) &&
	       fill_tables(&maker) && switch_on(&maker, &root);
}

static bool remove_site(struct packet_site *site)
{
	struct steering *steering = site->state;
	int error;

	if (!steering)
		return true;
	for (size_t i = 0; i < steering->entry_count; i++) {
		for (size_t j = 0; j < steering->entries[i].qp_count; j++)
			mlx5dv_dr_rule_destroy(steering->entries[i].qps[j].rule);
		free(steering->entries[i].qps);
	}
	error = destroy_objects(steering);
	release_root_priority(steering);
	if (steering->context && steering->owns_context)
		ibv_close_device(steering->context);
	free(steering->tables);
	free(steering);
	site->state = NULL;
	return !error || call_failed(site, NULL, "removing the rules", error);
}

static bool read_totals(struct packet_site *site)
{
	const struct steering *steering = site->state;

	for (size_t i = 0; i < site->entry_count; i++) {
		int error = read_counter(&steering->entries[i], &site->entries[i].total);

		if (error)
			return call_failed(site, site->entries[i].rule, "mlx5dv_devx_obj_query",
					   error);
	}
	return true;
}

static void forget_closed_qps(struct dr_entry *kept, const struct packet_qps *qps)
{
	for (size_t i = kept->qp_count; i-- > 0;) {
		size_t found = 0;

		while (found < qps->count && qps->numbers[found] != kept->qps[i].number)
			found++;
		if (found == qps->count && !mlx5dv_dr_rule_destroy(kept->qps[i].rule))
			kept->qps[i] = kept->qps[--kept->qp_count];
	}
}

static bool add_qp(struct packet_site *site, size_t index, uint32_t number)
{
	struct dr_entry *kept = &((struct steering *)site->state)->entries[index];
	const struct packet_entry *entry = &site->entries[index];
	struct masked named = entry->match.fields[FIELD_BTH_QP];
	struct dr_match match = { 0 };
	struct mlx5dv_dr_rule *rule;

	for (size_t i = 0; i < kept->qp_count; i++)
		if (kept->qps[i].number == number)
			return true;
	if ((number & named.mask) != named.value || kept->qp_count == PACKET_QPS_MAX)
		return true;
	if (!kept->qps && !(kept->qps = calloc(PACKET_QPS_MAX, sizeof(*kept->qps))))
		return packet_refuse(site, entry->rule, "out of memory");
	encode_match(&match, &entry->match);
	encode_qp(&match, number);
	rule = create_rule(kept->matcher, &match, &kept->actions);
	if (rule)
		kept->qps[kept->qp_count++] = (struct own_qp){ number, rule };
	return rule || call_failed(site, entry->rule, "mlx5dv_dr_rule_create", errno);
}

static bool limit(struct packet_site *site, const struct packet_qps *qps)
{
	for (size_t i = 0; i < site->entry_count; i++) {
		if (!site->entries[i].match.own_qps)
			continue;
		forget_closed_qps(&((struct steering *)site->state)->entries[i], qps);
		for (size_t j = 0; j < qps->count; j++)
			if (!add_qp(site, i, qps->numbers[j]))
				return false;
	}
	return sync_domain(site);
}

const struct packet_backend fiscope_packet_backend = {
	.action_words = {
		[ACTION_COUNT] = "flow counter",
		[ACTION_TAG] = "tag",
		[ACTION_DROP] = "drop",
		[ACTION_MISS] = "default miss",
		[ACTION_GOTO] = "dest table",
		[ACTION_SET] = "modify header",
		[ACTION_TO] = "dest",
		[ACTION_MIRROR] = "dest array",
		[ACTION_SAMPLE] = "flow sampler",
		[ACTION_METER] = "flow meter",
		[ACTION_PUSH_VLAN] = "push VLAN",
		[ACTION_POP_VLAN] = "pop VLAN",
		[ACTION_ENCAP] = "packet reformat",
		[ACTION_DECAP] = "packet reformat",
	},
	.check = check,
	.install = install,
	.remove = remove_site,
	.read = read_totals,
	.change_meter = change_meter,
	.limit = limit,
};
