/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The tc back end installs rules as filters on a clsact qdisc. A site is one direction of one
 * device, with its rules; see backend.h.
 */

#include "src/packet/tc/tc.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <stdlib.h>
#include <string.h>

#include "src/netlink/qps.h"
#include "src/system/system.h"

/* The kernel numbers filters from 49152 down, so other users' filters always come first. */
#define FIRST_PRIORITY 49153
#define FIRST_CHAIN 0x0f15c000
/* After more jumps between chains than this, some kernels drop the frame. */
#define HOPS_MAX 4

/* A session holds a site's device, and the filters that it had when the session began. */
struct session {
	struct packet_site *site;
	struct netlink *netlink;
	unsigned int ifindex;
	struct filters filters;
};

static bool fail(const struct session *session, const struct rule *rule, const char *doing,
		 int error)
{
	const char *explanation = session->netlink ? session->netlink->explanation : "";

	return packet_refuse(session->site, rule, "cannot %s: %s%s%s", doing,
			     error == -EPERM ? "no CAP_NET_ADMIN (EPERM)" : packet_strerror(-error),
			     *explanation ? "; the kernel says: " : "", explanation);
}

static bool session_open(struct session *session)
{
	int error;

	session->ifindex = if_nametoindex(session->site->netdev);
	if (session->ifindex)
		session->netlink = netlink_open(NETLINK_ROUTE);
	error = session->netlink ?
			filters_read(session->netlink, session->ifindex, &session->filters) :
			-errno;
	return !error || fail(session, NULL, "read the device's filters", error);
}

static bool session_close(struct session *session, bool succeeded)
{
	filters_free(&session->filters);
	netlink_close(session->netlink);
	return succeeded;
}

static bool is_of_site(const struct filter *filter, void *arg)
{
	const struct packet_site *site = arg;
	const struct cookie *cookie = &filter->cookie;

	return filter->ours && cookie->id.job == site->id.job && cookie->id.set == site->id.set &&
	       cookie->site == site->number && cookie->entry < site->entry_count;
}

/* flower sees a tagged frame as having the protocol 802.1Q. */
static uint16_t protocol_of(const struct packet_entry *entry)
{
	const struct masked *type = &entry->match.fields[FIELD_ETH_TYPE];

	if (!entry->rule->place->offload)
		return htons(ETH_P_ALL);
	if (entry->match.tagged)
		return htons(ETH_P_8021Q);
	return htons(type->mask ? (uint16_t)type->value : ETH_P_ALL);
}

static bool put_filter(struct nlmsghdr *message, struct packet_site *site, size_t index,
		       uint8_t flags, uint32_t chain_base)
{
	const struct packet_entry *entry = &site->entries[index];
	struct cookie cookie = { COOKIE_MAGIC, site->id, (uint16_t)index, site->number, flags };
	bool flower = entry->rule->place->offload;
	struct nlattr *options, *actions;

	if (index && entry[-1].rule == entry->rule)
		cookie.flags |= COOKIE_REPEATS_RULE;
	mnl_attr_put_strz(message, TCA_KIND, flower ? "flower" : "bpf");
	options = mnl_attr_nest_start(message, TCA_OPTIONS);
	if (flower)
		put_flower(message, &entry->match);
	else
		put_bpf(message, &entry->match, NULL);
	actions = mnl_attr_nest_start(message, flower ? TCA_FLOWER_ACT : TCA_BPF_ACT);
	if (!put_actions(message, site, entry, &cookie, chain_base))
		return false;
	mnl_attr_nest_end(message, actions);
	mnl_attr_nest_end(message, options);
	return true;
}

static bool check_offload(struct packet_site *site, const struct packet_entry *entry)
{
	static const enum rule_field whole[] = { FIELD_ETH_TYPE, FIELD_VLAN_ID, FIELD_VLAN_PRIO };
	const struct masked *fields = entry->match.fields;

	if (fields[FIELD_BTH_QP].mask || fields[FIELD_BTH_OPCODE].mask)
		return packet_refuse(site, entry->rule,
				     "an offloaded filter cannot match bth fields; use 'via mlx5'");
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		if (fields[whole[i]].mask && fields[whole[i]].mask != all_bits_of(whole[i]))
			return packet_refuse(site, entry->rule,
					     "an offloaded filter takes no mask on %s",
					     rule_fields[whole[i]].name);
	return true;
}

/* The tables are in topological order, so one pass finds the longest path. */
static bool check_hops(struct packet_site *site, const struct packet_entry *entry, uint8_t *hops)
{
	for (size_t i = 0; i < entry->rule->action_count; i++) {
		const struct rule_action *action = action_unwrapped(&entry->rule->actions[i]);
		uint32_t level;

		if (action->kind != ACTION_GOTO)
			continue;
		if (hops[entry->table] == HOPS_MAX)
			return packet_refuse(site, entry->rule, "a frame may take up to %d gotos",
					     HOPS_MAX);
		level = rule_domain_table(site->domain, action->table)->level;
		hops[level] = (uint8_t)max_u64(hops[level], hops[entry->table] + 1U);
	}
	return true;
}

static bool check(struct packet_site *site)
{
	uint8_t hops[PACKET_RULES_MAX + 1] = { 0 };
	void *scratch = malloc(NETLINK_MESSAGE_MAX);
	bool is_valid = scratch || packet_refuse(site, NULL, "out of memory");

	for (size_t i = 0; is_valid && i < site->entry_count; i++) {
		const struct packet_entry *entry = &site->entries[i];

		is_valid = check_hops(site, entry, hops) &&
			   (!entry->rule->place->offload || check_offload(site, entry)) &&
			   put_filter(mnl_nlmsg_put_header(scratch), site, i, 0, FIRST_CHAIN);
	}
	free(scratch);
	return is_valid;
}

/* This tracks the chains and priorities at which the site's filters collide with no others. */
struct free_slots {
	uint32_t chain_base; /* Table N is chain_base + N, but the root is chain 0. */
	uint32_t priority;
	bool taken[UINT16_MAX + 1];
};

static void find_free_slots(const struct session *session, struct free_slots *free_slots)
{
	free_slots->chain_base = FIRST_CHAIN;
	free_slots->priority = FIRST_PRIORITY;
	for (const struct filter *filter = NULL; filters_next(&session->filters, &filter);) {
		const struct filter_address *address = &filter->address;

		if (address->direction != session->site->direction)
			continue;
		if (address->chain > free_slots->chain_base &&
		    address->chain < FIRST_CHAIN + (1 << 23))
			free_slots->chain_base = address->chain;
		if (address->chain)
			continue;
		free_slots->taken[address->priority] = true;
		if (!filter->ours && address->priority >= free_slots->priority &&
		    address->priority + session->site->entry_count < UINT16_MAX)
			free_slots->priority = address->priority + 1;
	}
}

static bool add_entry(struct session *session, struct free_slots *free_slots, size_t index,
		      uint8_t flags)
{
	struct packet_site *site = session->site;
	const struct packet_entry *entry = &site->entries[index];
	struct filter_address address = { session->ifindex, site->direction,
					  free_slots->chain_base + entry->table,
					  (uint32_t)index + 1, protocol_of(entry) };
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	int error;

	if (!entry->table) {
		while (free_slots->priority <= UINT16_MAX &&
		       free_slots->taken[free_slots->priority])
			free_slots->priority++;
		if (free_slots->priority > UINT16_MAX)
			return packet_refuse(site, entry->rule, "no filter priority is free");
		address.chain = 0;
		address.priority = free_slots->priority++;
	}
	if (!put_filter(filter_start(session->netlink, RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_EXCL,
				     &address),
			site, index, flags, free_slots->chain_base))
		return false;
	error = netlink_ask(session->netlink, NULL, NULL);
	entry->status->install_ns += clock_ns(CLOCK_MONOTONIC) - start;
	return !error || fail(session, entry->rule, "add the filter", error);
}

static bool add_entries(struct session *session, uint8_t flags)
{
	const struct packet_site *site = session->site;
	struct free_slots *free_slots = calloc(1, sizeof(*free_slots));
	bool added = true;

	if (!free_slots)
		return packet_refuse(site, NULL, "out of memory");
	find_free_slots(session, free_slots);
	/* The root table is installed last, so that no frame is sent to a half-installed table. */
	for (int roots = 0; roots < 2; roots++)
		for (size_t i = 0; added && i < site->entry_count; i++)
			if ((site->entries[i].table == 0) == roots)
				added = add_entry(session, free_slots, i, flags);
	free(free_slots);
	return added;
}

static bool install_on(struct session *session)
{
	int qdisc = qdisc_find(session->netlink, session->ifindex), error = qdisc < 0 ? qdisc : 0;
	bool ours = qdisc == QDISC_NONE || filters_made_qdisc(&session->filters);

	if (qdisc == QDISC_INGRESS && session->site->direction == DIRECTION_EGRESS)
		return packet_refuse(
			session->site, NULL,
			"the device has an ingress qdisc, and egress needs a clsact qdisc");
	if (qdisc == QDISC_NONE)
		error = qdisc_change(session->netlink, RTM_NEWQDISC, session->ifindex);
	if (error)
		return fail(session, NULL, "add a clsact qdisc", error);
	if (add_entries(session, ours ? COOKIE_OUR_QDISC : 0))
		return true;
	filters_sweep(session->netlink, session->ifindex, qdisc == QDISC_NONE, is_of_site,
		      session->site);
	return false;
}

static void warn_if_in_software(struct packet_site *site)
{
	struct session session = { .site = site };
	char text[RULE_ERROR_TEXT_SIZE];
	bool offloads = false;

	for (size_t i = 0; i < site->entry_count; i++)
		offloads |= site->entries[i].rule->place->offload;
	if (offloads && session_open(&session)) {
		for (const struct filter *filter = NULL; filters_next(&session.filters, &filter);) {
			const struct rule *rule;

			if (!is_of_site(filter, site) || filter->trace.found.in_hardware)
				continue;
			rule = site->entries[filter->cookie.entry].rule;
			if (!rule->place->offload)
				continue;
			snprintf(text, sizeof(text),
				 "rule %s: the driver of %s did not offload it, so it sees only "
				 "the frames that pass through the kernel",
				 rule->name, site->netdev);
			site->owner->warn("packet-rule-not-offloaded", text);
			break;
		}
	}
	session_close(&session, true);
}

static void warn_if_bypassed(const struct packet_site *site)
{
	char text[RULE_ERROR_TEXT_SIZE];

	for (size_t i = 0; site->bypasses_kernel && i < site->entry_count; i++) {
		const struct packet_entry *entry = &site->entries[i];

		if (entry->rule->place->offload ||
		    entry->match.fields[FIELD_UDP_DPORT].value != ROCE_PORT)
			continue;
		snprintf(
			text, sizeof(text),
			"rule %s: the RoCE frames of %s do not pass through the kernel, so tc will "
			"not see them; write 'on %s'",
			entry->rule->name, site->rdma_device, site->rdma_device);
		site->owner->warn("packet-rule-bypassed", text);
		return;
	}
}

static bool install(struct packet_site *site)
{
	struct session session = { .site = site };

	if (!session_close(&session, session_open(&session) && install_on(&session)))
		return false;
	warn_if_in_software(site);
	warn_if_bypassed(site);
	return true;
}

static bool remove_site(struct packet_site *site)
{
	struct session session = { .site = site, .ifindex = if_nametoindex(site->netdev) };
	int error;

	/* If the device has gone, so have its filters. */
	if (!session.ifindex)
		return true;
	session.netlink = netlink_open(NETLINK_ROUTE);
	error = session.netlink ?
			filters_sweep(session.netlink, session.ifindex, false, is_of_site, site) :
			-errno;
	return session_close(&session, !error || fail(&session, NULL, "remove the filters", error));
}

static bool read_totals(struct packet_site *site)
{
	struct session session = { .site = site };
	size_t found = 0;

	if (!session_open(&session))
		return session_close(&session, false);
	for (const struct filter *filter = NULL; filters_next(&session.filters, &filter);) {
		if (is_of_site(filter, site)) {
			site->entries[filter->cookie.entry].total = filter->trace.found.count;
			found++;
		}
	}
	return session_close(&session,
			     found == site->entry_count ||
				     packet_refuse(site, NULL, "someone else has removed filters"));
}

static bool replace_police(struct session *session, size_t index, const struct rule_meter *meter)
{
	const struct packet_entry *entry = &session->site->entries[index];
	int error = -ENOENT;

	for (const struct filter *filter = NULL; filters_next(&session->filters, &filter);) {
		struct nlmsghdr *message;
		struct nlattr *actions;

		if (!is_of_site(filter, session->site) || filter->cookie.entry != index)
			continue;
		message = netlink_start(session->netlink, RTM_NEWACTION, NLM_F_ACK | NLM_F_REPLACE);
		mnl_nlmsg_put_extra_header(message, sizeof(struct tcamsg));
		actions = mnl_attr_nest_start(message, TCA_ACT_TAB);
		if (!put_police(message, session->site, entry, meter, filter->police_index))
			return false;
		mnl_attr_nest_end(message, actions);
		error = netlink_ask(session->netlink, NULL, NULL);
	}
	return !error || fail(session, entry->rule, "change the meter", error);
}

static bool change_meter(struct packet_site *site, size_t entry, const struct rule_meter *meter)
{
	struct session session = { .site = site };

	return session_close(&session,
			     session_open(&session) && replace_police(&session, entry, meter));
}

/* The actions are given by index, so the new program keeps them and their counters. */
static bool replace_program(struct session *session, const struct filter *filter,
			    const struct packet_qps *qps)
{
	const struct packet_entry *entry = &session->site->entries[filter->cookie.entry];
	struct nlmsghdr *message;
	struct nlattr *options;
	int error;

	if (!entry->match.own_qps)
		return true;
	message = filter_start(session->netlink, RTM_NEWTFILTER, NLM_F_REPLACE, &filter->address);
	mnl_attr_put_strz(message, TCA_KIND, "bpf");
	options = mnl_attr_nest_start(message, TCA_OPTIONS);
	put_bpf(message, &entry->match, qps);
	mnl_attr_put(message, TCA_BPF_ACT, mnl_attr_get_payload_len(filter->actions),
		     mnl_attr_get_payload(filter->actions));
	mnl_attr_nest_end(message, options);
	error = netlink_ask(session->netlink, NULL, NULL);
	return !error || fail(session, entry->rule, "follow the job's queue pairs", error);
}

static bool limit(struct packet_site *site, const struct packet_qps *qps)
{
	struct session session = { .site = site, .filters.keeps_actions = true };
	bool replaced = session_open(&session);

	for (const struct filter *filter = NULL; filters_next(&session.filters, &filter);)
		if (replaced && is_of_site(filter, site))
			replaced = replace_program(&session, filter, qps);
	return session_close(&session, replaced);
}

struct sweeper {
	bool (*visit)(const struct packet_trace *trace, void *arg);
	void *arg;
};

static bool ask_sweeper(const struct filter *filter, void *arg)
{
	const struct sweeper *sweeper = arg;

	return sweeper->visit(&filter->trace, sweeper->arg);
}

static int sweep(bool (*visit)(const struct packet_trace *trace, void *arg), void *arg)
{
	struct netlink *netlink = netlink_open(NETLINK_ROUTE);
	struct if_nameindex *devices = netlink ? if_nameindex() : NULL;
	int error = devices ? 0 : -errno;

	for (size_t i = 0; devices && devices[i].if_index; i++) {
		int failure = filters_sweep(netlink, devices[i].if_index, false, ask_sweeper,
					    &(struct sweeper){ visit, arg });

		error = error ? error : failure;
	}
	if (devices)
		if_freenameindex(devices);
	netlink_close(netlink);
	return error;
}

const struct packet_backend fiscope_packet_backend = {
	.action_words = {
		[ACTION_COUNT] = "statistics",
		[ACTION_TAG] = "skbedit mark",
		[ACTION_DROP] = "drop",
		[ACTION_MISS] = "pass",
		[ACTION_GOTO] = "goto chain",
		[ACTION_SET] = "pedit",
		[ACTION_TO] = "mirred redirect",
		[ACTION_MIRROR] = "mirred mirror",
		[ACTION_SAMPLE] = "sample",
		[ACTION_METER] = "police",
		[ACTION_PUSH_VLAN] = "vlan push",
		[ACTION_POP_VLAN] = "vlan pop",
		[ACTION_ENCAP] = "tunnel_key set",
		[ACTION_DECAP] = "tunnel_key unset",
	},
	.check = check,
	.install = install,
	.remove = remove_site,
	.read = read_totals,
	.change_meter = change_meter,
	.limit = limit,
	.sweep = sweep,
	.each_qp = each_qp,
};
