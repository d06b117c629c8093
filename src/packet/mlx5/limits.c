/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks rules against the device's limits, before any object is created. */

#include <linux/capability.h>

#include "src/packet/mlx5/mlx5.h"

/* The C library defines this, but no header declares it. */
int capget(cap_user_header_t header, cap_user_data_t data);

/* The e-switch builds a rule once for frames from the wire, and once for those from vports. */
enum domain { NIC_RX, NIC_TX, FDB_RX, FDB_TX };

#define IN(domain) (1U << (domain))
#define IN_FDB (IN(FDB_RX) | IN(FDB_TX))

static const struct {
	unsigned int never;
	unsigned int not_before_connectx6_dx;
} action_limits[ACTION_KINDS] = {
	[ACTION_TAG] = { IN(NIC_TX) | IN_FDB, 0 },
	/*
	 * A mirrored copy passes through firmware tables, where a ConnectX-5 loses its source port.
	 */
	[ACTION_MIRROR] = { IN(NIC_TX), IN_FDB },
	[ACTION_SAMPLE] = { IN(NIC_TX), IN_FDB },
	[ACTION_DECAP] = { IN(NIC_TX) | IN(FDB_TX), 0 },
	[ACTION_ENCAP] = { IN(NIC_RX), IN(FDB_RX) },
	[ACTION_POP_VLAN] = { 0, IN(NIC_TX) | IN(FDB_TX) },
	[ACTION_PUSH_VLAN] = { 0, IN(NIC_RX) | IN(FDB_RX) },
};

static enum domain domain_of(const struct packet_site *site)
{
	if (site->domain->place->fdb)
		return site_is_egress(site) ? FDB_TX : FDB_RX;
	return site_is_egress(site) ? NIC_TX : NIC_RX;
}

static bool check_domain(struct packet_site *site, const struct rule *rule, const char *what,
			 unsigned int never)
{
	static const char *const names[] = { [NIC_RX] = "NIC RX domain",
					     [NIC_TX] = "NIC TX domain",
					     [FDB_RX] = "FDB domain",
					     [FDB_TX] = "FDB domain on egress" };

	return !(never & IN(domain_of(site))) ||
	       packet_refuse(site, rule, "'%s' is not valid in the %s", what,
			     names[domain_of(site)]);
}

static bool check_encap(struct packet_site *site, const struct rule *rule,
			const struct rule_encap *encap)
{
	if (encap->kind == ENCAP_VXLAN && !bits_get(encap->eth_dst, 0, 48))
		return packet_refuse(site, rule,
				     "the device does not resolve MAC addresses, so "
				     "'encap vxlan' needs eth.dst= and eth.src=");
	return check_domain(site, rule, "encap", action_limits[ACTION_ENCAP].never);
}

static bool refuse_uplink(struct packet_site *site, const struct rule *rule, const char *kind,
			  uint64_t number)
{
	return packet_refuse(site, rule,
			     "%s=%llu is the uplink, and the switch drops what goes from the "
			     "wire back to it",
			     kind, (unsigned long long)number);
}

static bool check_dest(struct packet_site *site, const struct rule *rule,
		       const struct rule_dest *dest)
{
	if (dest->encap && !check_encap(site, rule, dest->encap))
		return false;
	if (dest->kind == DEST_OBJECT)
		return check_domain(site, rule, "@object", ~IN(NIC_RX));
	if (dest->kind == DEST_VPORT && dest->number == WIRE_VPORT && domain_of(site) == FDB_RX)
		return refuse_uplink(site, rule, "vport", dest->number);
	if (dest->kind == DEST_VPORT || dest->kind == DEST_IB_PORT)
		return check_domain(site, rule, dest->kind == DEST_VPORT ? "vport" : "ibport",
				    ~IN_FDB);
	return dest->kind == DEST_TABLE ||
	       packet_refuse(site, rule,
			     "a destination here is vport=N, ibport=N, table=T or @object");
}

static bool check_sample(struct packet_site *site, const struct rule *rule,
			 const struct rule_action *action)
{
	const struct rule_action *sampled = action->sampled;

	if (!action->share.some || action->share.of % action->share.some)
		return packet_refuse(site, rule, "a sample here is one frame in N");
	if (sampled->kind != ACTION_MIRROR || sampled->dest_count != 1 || sampled->dests->encap ||
	    sampled->dests->kind == DEST_TABLE)
		return packet_refuse(site, rule,
				     "the sampler works on a copy, so it can only "
				     "'mirror' to one port or object");
	return check_dest(site, rule, sampled->dests);
}

static bool check_action(struct packet_site *site, const struct rule *rule,
			 const struct rule_action *action)
{
	if (!check_domain(site, rule, rule_actions[action->kind].name,
			  action_limits[action->kind].never))
		return false;
	if (action->kind == ACTION_SAMPLE)
		return check_sample(site, rule, action);
	if (action->kind == ACTION_ENCAP)
		return check_encap(site, rule, action->encap);
	if (action->kind == ACTION_METER && !action->meter->counts_bytes && !action->meter->off)
		return packet_refuse(site, rule, "a meter here counts bytes, not frames");
	if (action_has_dests(action) && action->dest_count > DESTS_MAX)
		return packet_refuse(site, rule, "it may have up to %d destinations", DESTS_MAX);
	for (size_t i = 0; action_has_dests(action) && i < action->dest_count; i++)
		if (!check_dest(site, rule, &action->dests[i]))
			return false;
	return true;
}

static bool roce_tables_have(const struct packet_site *site, enum action_kind kind)
{
	return kind == ACTION_COUNT || kind == ACTION_DROP || kind == ACTION_MISS ||
	       kind == ACTION_GOTO || (kind == ACTION_SET && site_is_egress(site));
}

static bool check_entry(struct packet_site *site, struct packet_entry *entry)
{
	const struct rule *rule = entry->rule;
	bool fits_roce_tables = true;

	for (size_t i = 0; i < rule->action_count; i++) {
		if (!check_action(site, rule, &rule->actions[i]))
			return false;
		fits_roce_tables &= roce_tables_have(site, rule->actions[i].kind);
	}
	return fits_roce_tables || site->domain->place->fdb ||
	       packet_misses_roce(site, entry,
				  "their tables have only count, drop, miss, goto and, on "
				  "egress, set; 'fdb' has the rest");
}

bool check_entries(struct packet_site *site)
{
	for (size_t i = 0; i < site->entry_count; i++)
		if (!check_entry(site, &site->entries[i]))
			return false;
	return true;
}

static bool check_ib_ports(const struct maker *maker, const struct rule *rule,
			   const struct rule_action *action)
{
	for (size_t i = 0; action_has_dests(action) && i < action->dest_count; i++) {
		const struct rule_dest *dest = &action->dests[i];
		struct mlx5dv_port port = { 0 };
		int error;

		if (dest->kind != DEST_IB_PORT)
			continue;
		error = mlx5dv_query_port(maker->steering->device.context, (uint32_t)dest->number,
					  &port);
		if (error)
			return call_failed(maker->site, rule, "mlx5dv_query_port", error);
		if (port.flags & MLX5DV_QUERY_PORT_VPORT && port.vport == WIRE_VPORT)
			return refuse_uplink(maker->site, rule, "ibport", dest->number);
	}
	return true;
}

/* Returns NULL if a ConnectX-5 or a plain ConnectX-6 supports the whole entry. */
static const char *what_needs_connectx6_dx(const struct packet_site *site,
					   const struct packet_entry *entry)
{
	const struct packet_match *match = &entry->match;

	if (match->own_qps)
		return "own-qps";
	for (enum rule_field field = FIELD_BTH_OPCODE; field <= FIELD_BTH_QP; field++)
		if (match->fields[field].mask)
			return rule_fields[field].name;
	for (size_t i = 0; i < entry->rule->action_count; i++) {
		const struct rule_action *action = &entry->rule->actions[i];
		enum action_kind kind = action->kind == ACTION_TO && action->dests->encap ?
						ACTION_ENCAP :
						action->kind;

		if (action_limits[kind].not_before_connectx6_dx & IN(domain_of(site)))
			return rule_actions[kind].name;
	}
	return NULL;
}

static bool check_entry_on_device(const struct maker *maker, struct packet_entry *entry)
{
	const struct device_caps *caps = &maker->steering->caps;
	struct packet_site *site = maker->site;
	const struct rule *rule = entry->rule;
	const char *lacking =
		caps->before_connectx6_dx ? what_needs_connectx6_dx(site, entry) : NULL;

	if (lacking)
		return packet_refuse(site, rule, "here '%s' needs a ConnectX-6 Dx or later",
				     lacking);
	for (size_t i = 0; domain_of(site) == FDB_RX && i < rule->action_count; i++)
		if (!check_ib_ports(maker, rule, action_unwrapped(&rule->actions[i])))
			return false;
	if (!is_in_roce_tables(site, entry))
		return true;
	if (!caps->has_roce_tables)
		return packet_misses_roce(site, entry,
					  "its firmware offers no RDMA tables that count a frame "
					  "and pass it on");
	return caps->rewrites_roce || !rule_find_action(rule, ACTION_SET) ||
	       packet_misses_roce(site, entry, "its firmware cannot 'set' in their tables");
}

/* libmlx5 would report the lack of CAP_SYS_RAWIO as a lack of memory. */
static bool check_privileges(struct packet_site *site, bool has_direct_rules)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (capget(&header, held))
		return true;
	if (!(held->effective & CAP_TO_MASK(CAP_NET_RAW)))
		return packet_refuse(site, NULL, "it needs CAP_NET_RAW");
	if (site->domain->place->fdb && !(held->effective & CAP_TO_MASK(CAP_NET_ADMIN)))
		return packet_refuse(site, NULL, "'fdb' needs CAP_NET_ADMIN");
	return !has_direct_rules || held->effective & CAP_TO_MASK(CAP_SYS_RAWIO) ||
	       packet_refuse(site, NULL,
			     "direct rules need CAP_SYS_RAWIO; outside 'fdb', rules that match "
			     "'roce' do not");
}

bool check_device(const struct maker *maker)
{
	struct packet_site *site = maker->site;
	bool has_direct_rules = false;

	for (size_t i = 0; i < site->entry_count; i++) {
		if (!check_entry_on_device(maker, &site->entries[i]))
			return false;
		has_direct_rules |= is_direct_rule(site, &site->entries[i]);
	}
	return check_privileges(site, has_direct_rules);
}
