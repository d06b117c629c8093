/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The mlx5 back end installs rules through libmlx5's direct rules and DEVX. */

#include "src/packet/mlx5/mlx5.h"

#include <errno.h>
#include <stdlib.h>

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

	site->state = steering;
	if (!steering)
		return packet_refuse(site, NULL, "out of memory");
	steering->entry_count = site->entry_count;
	steering->meter_reg_c = -1;
	return context_open(&steering->device, site, open_with_devx) && read_caps(&maker) &&
	       check_device(&maker) && install_direct_rules(&maker) && install_roce_rules(&maker);
}

static int destroy_qp_rules(struct own_qp *qp)
{
	int error = qp->rule ? mlx5dv_dr_rule_destroy(qp->rule) : 0;

	if (error)
		return error;
	qp->rule = NULL;
	return qp->flow ? ibv_destroy_flow(qp->flow) : 0;
}

static bool remove_site(struct packet_site *site)
{
	struct steering *steering = site->state;
	bool usable;
	int error;

	if (!steering)
		return true;
	usable = context_is_usable(&steering->device);
	for (size_t i = 0; i < steering->entry_count; i++) {
		for (size_t j = 0; usable && j < steering->entries[i].qp_count; j++)
			destroy_qp_rules(&steering->entries[i].qps[j]);
		free(steering->entries[i].qps);
	}
	error = usable ? destroy_objects(steering) : 0;
	release_priorities(site, &steering->direct_priorities);
	release_priorities(site, &steering->roce_priorities);
	context_close(&steering->device);
	free(steering->objects);
	free(steering->tables);
	free(steering);
	site->state = NULL;
	return !error || call_failed(site, NULL, "removing the rules", error);
}

static bool is_in_force(const struct packet_site *site)
{
	return context_is_usable(&((const struct steering *)site->state)->device);
}

static bool read_totals(struct packet_site *site)
{
	const struct steering *steering = site->state;

	for (size_t i = 0; i < site->entry_count; i++) {
		struct packet_count total = { 0 };
		int error = add_counter(&steering->entries[i].direct.counter, &total);

		error = error ? error : add_counter(&steering->entries[i].roce.counter, &total);
		if (error)
			return call_failed(site, site->entries[i].rule, "mlx5dv_devx_obj_query",
					   error);
		site->entries[i].total = total;
	}
	return true;
}

static void forget_closed_qps(struct installed_entry *kept, const struct packet_qps *qps)
{
	for (size_t i = kept->qp_count; i-- > 0;) {
		size_t found = 0;

		while (found < qps->count && qps->numbers[found] != kept->qps[i].number)
			found++;
		if (found == qps->count && !destroy_qp_rules(&kept->qps[i]))
			kept->qps[i] = kept->qps[--kept->qp_count];
	}
}

static bool add_qp(struct packet_site *site, size_t index, uint32_t number)
{
	struct installed_entry *kept = &((struct steering *)site->state)->entries[index];
	const struct packet_entry *entry = &site->entries[index];
	struct own_qp *qp;

	for (size_t i = 0; i < kept->qp_count; i++)
		if (kept->qps[i].number == number)
			return true;
	if (!masked_admits(entry->match.fields[FIELD_BTH_QP], number) ||
	    kept->qp_count == PACKET_QPS_MAX)
		return true;
	if (!kept->qps && !(kept->qps = calloc(PACKET_QPS_MAX, sizeof(*kept->qps))))
		return packet_refuse(site, entry->rule, "out of memory");
	qp = &kept->qps[kept->qp_count++];
	*qp = (struct own_qp){ .number = number };
	if (kept->direct.matcher && !(qp->rule = create_rule_for_qp(site, index, number)))
		return false;
	return !kept->roce.matcher || (qp->flow = create_flow_for_qp(site, index, number));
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
	return sync_direct_rules(site);
}

const struct packet_backend fiscope_packet_backend = {
	.action_words = {
		[ACTION_COUNT] = "flow counter",
		[ACTION_TAG] = "tag",
		[ACTION_DROP] = "drop",
		[ACTION_MISS] = "next root priority",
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
	.check = check_entries,
	.install = install,
	.remove = remove_site,
	.is_in_force = is_in_force,
	.read = read_totals,
	.change_meter = change_meter,
	.limit = limit,
};
