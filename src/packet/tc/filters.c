/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads and changes a device's current filters and qdisc. */

#include <errno.h>
#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

#include "src/packet/tc/tc.h"
#include "src/text/text.h"

static struct tcmsg *add_header(struct nlmsghdr *message, unsigned int ifindex, uint32_t parent)
{
	struct tcmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	header->tcm_ifindex = (int)ifindex;
	header->tcm_parent = parent;
	return header;
}

static uint32_t parent_of(enum rule_direction direction)
{
	return TC_H_MAKE(TC_H_CLSACT,
			 direction == DIRECTION_EGRESS ? TC_H_MIN_EGRESS : TC_H_MIN_INGRESS);
}

struct nlmsghdr *filter_start(struct netlink *netlink, uint16_t type, uint16_t flags,
			      const struct filter_address *address)
{
	struct nlmsghdr *message = netlink_start(netlink, type, NLM_F_ACK | flags);
	struct tcmsg *header = add_header(message, address->ifindex, parent_of(address->direction));

	header->tcm_handle = FILTER_HANDLE;
	header->tcm_info = TC_H_MAKE(address->priority << 16, address->protocol);
	mnl_attr_put_u32(message, TCA_CHAIN, address->chain);
	return message;
}

struct qdisc_search {
	unsigned int ifindex;
	enum qdisc found;
};

static void note_qdisc(const struct nlmsghdr *answer, void *arg)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(answer);
	const struct nlattr *kind = netlink_find(answer, sizeof(*header), TCA_KIND);
	struct qdisc_search *search = arg;

	if (header->tcm_ifindex != (int)search->ifindex)
		return;
	if (netlink_string_is(kind, "clsact"))
		search->found = QDISC_CLSACT;
	else if (netlink_string_is(kind, "ingress"))
		search->found = QDISC_INGRESS;
}

int qdisc_find(struct netlink *netlink, unsigned int ifindex)
{
	struct qdisc_search search = { ifindex, QDISC_NONE };
	int error;

	add_header(netlink_start(netlink, RTM_GETQDISC, NLM_F_DUMP), ifindex, 0);
	error = netlink_ask(netlink, note_qdisc, &search);
	return error ? error : (int)search.found;
}

int qdisc_change(struct netlink *netlink, uint16_t type, unsigned int ifindex)
{
	uint16_t flags = type == RTM_NEWQDISC ? NLM_F_CREATE | NLM_F_EXCL : 0;
	struct nlmsghdr *message = netlink_start(netlink, type, NLM_F_ACK | flags);

	add_header(message, ifindex, TC_H_CLSACT)->tcm_handle = TC_H_MAKE(TC_H_CLSACT, 0);
	mnl_attr_put_strz(message, TCA_KIND, "clsact");
	return netlink_ask(netlink, NULL, NULL);
}

static struct packet_count read_count(const struct nlattr *action)
{
	const struct nlattr *stats = netlink_find_in(action, TCA_ACT_STATS);
	const struct nlattr *basic = netlink_find_in(stats, TCA_STATS_BASIC);
	const struct nlattr *wide = netlink_find_in(stats, TCA_STATS_PKT64);
	struct gnet_stats_basic counted = { 0 };

	if (basic)
		memcpy(&counted, mnl_attr_get_payload(basic),
		       min_u64(sizeof(counted), mnl_attr_get_payload_len(basic)));
	return (struct packet_count){ wide ? mnl_attr_get_u64(wide) : counted.packets,
				      counted.bytes };
}

static void read_actions(struct filter *filter, const struct nlattr *actions)
{
	char *name = filter->trace.found.rule;
	const struct nlattr *action;
	size_t len = 0;

	for (uint16_t order = 1; (action = netlink_find_in(actions, order)); order++) {
		const struct nlattr *piece = netlink_find_in(action, TCA_ACT_COOKIE);

		if (order > 1 && piece && len + mnl_attr_get_payload_len(piece) <= RULE_NAME_MAX) {
			memcpy(name + len, mnl_attr_get_payload(piece),
			       mnl_attr_get_payload_len(piece));
			len += mnl_attr_get_payload_len(piece);
		}
		/* The index is the first member of struct tc_police. */
		if (netlink_string_is(netlink_find_in(action, TCA_ACT_KIND), "police"))
			filter->police_index = netlink_u32(netlink_find_in(
				netlink_find_in(action, TCA_ACT_OPTIONS), TCA_POLICE_TBF));
	}
	if (!len)
		snprintf(name, RULE_NAME_MAX, "#%u", filter->cookie.entry + 1);
	text_make_printable(name);
}

static void recognise(struct filter *filter, const struct nlmsghdr *answer, struct filters *filters)
{
	const struct nlattr *kind = netlink_find(answer, sizeof(struct tcmsg), TCA_KIND);
	const struct nlattr *options = netlink_find(answer, sizeof(struct tcmsg), TCA_OPTIONS);
	bool flower = netlink_string_is(kind, "flower");
	const struct nlattr *actions =
		netlink_find_in(options, flower ? TCA_FLOWER_ACT : TCA_BPF_ACT);
	struct packet_found *found = &filter->trace.found;
	const struct nlattr *cookie;

	if (!flower && !netlink_string_is(kind, "bpf"))
		return;
	cookie = netlink_find_in(netlink_find_in(actions, 1), TCA_ACT_COOKIE);
	if (!cookie || mnl_attr_get_payload_len(cookie) != sizeof(filter->cookie))
		return;
	memcpy(&filter->cookie, mnl_attr_get_payload(cookie), sizeof(filter->cookie));
	filter->ours = !memcmp(filter->cookie.magic, COOKIE_MAGIC, sizeof(filter->cookie.magic));
	if (!filter->ours)
		return;
	filter->trace.id = filter->cookie.id;
	filter->trace.repeats_rule = filter->cookie.flags & COOKIE_REPEATS_RULE;
	found->direction = filter->address.direction;
	found->in_hardware = flower && netlink_u32(netlink_find_in(options, TCA_FLOWER_FLAGS)) &
					       TCA_CLS_FLAGS_IN_HW;
	found->count = read_count(netlink_find_in(actions, 1));
	/* On ingress the kernel counts bytes after it has removed the Ethernet header. */
	if (found->direction == DIRECTION_INGRESS && !found->in_hardware)
		found->count.bytes += found->count.hits * ETHER_HDR_LEN;
	read_actions(filter, actions);
	if (!filters->keeps_actions)
		return;
	filter->actions = malloc(actions->nla_len);
	if (filter->actions)
		memcpy(filter->actions, actions, actions->nla_len);
	else
		filters->failed = true;
}

struct reading {
	struct filters *filters;
	enum rule_direction direction;
};

static void add_filter(const struct nlmsghdr *answer, void *arg)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(answer);
	const struct reading *reading = arg;
	struct filters *filters = reading->filters;
	struct filter *list = filters->list;

	/* Each priority is announced by a message with no filter in it. */
	if (!header->tcm_handle)
		return;
	if (!(filters->count & (filters->count - 1)))
		list = reallocarray(list, 2 * filters->count + 1, sizeof(*list));
	if (!list) {
		filters->failed = true;
		return;
	}
	filters->list = list;
	list[filters->count] = (struct filter){
		.address = { (unsigned int)header->tcm_ifindex, reading->direction,
			     netlink_u32(netlink_find(answer, sizeof(*header), TCA_CHAIN)),
			     header->tcm_info >> 16, (uint16_t)header->tcm_info },
	};
	recognise(&list[filters->count++], answer, filters);
}

int filters_read(struct netlink *netlink, unsigned int ifindex, struct filters *filters)
{
	int qdisc = qdisc_find(netlink, ifindex), error = qdisc < 0 ? qdisc : 0;

	for (struct reading reading = { filters, DIRECTION_INGRESS }; !error && qdisc != QDISC_NONE;
	     reading.direction = DIRECTION_EGRESS) {
		add_header(netlink_start(netlink, RTM_GETTFILTER, NLM_F_DUMP), ifindex,
			   parent_of(reading.direction));
		error = netlink_ask(netlink, add_filter, &reading);
		if (qdisc == QDISC_INGRESS || reading.direction == DIRECTION_EGRESS)
			break;
	}
	return filters->failed ? -ENOMEM : error;
}

void filters_free(struct filters *filters)
{
	for (size_t i = 0; i < filters->count; i++)
		free(filters->list[i].actions);
	free(filters->list);
}

bool filters_made_qdisc(const struct filters *filters)
{
	for (size_t i = 0; i < filters->count; i++)
		if (filters->list[i].ours && filters->list[i].cookie.flags & COOKIE_OUR_QDISC)
			return true;
	return false;
}

int filters_sweep(struct netlink *netlink, unsigned int ifindex, bool made_qdisc,
		  bool (*visit)(const struct filter *filter, void *arg), void *arg)
{
	struct filters filters = { 0 };
	int error = filters_read(netlink, ifindex, &filters);
	char netdev[IF_NAMESIZE] = "";
	size_t removed = 0;

	if_indextoname(ifindex, netdev);
	for (size_t i = 0; !error && i < filters.count; i++) {
		struct filter *filter = &filters.list[i];

		TEXT_COPY(filter->trace.found.device, netdev);
		if (!filter->ours || !visit(filter, arg))
			continue;
		filter_start(netlink, RTM_DELTFILTER, 0, &filter->address);
		error = netlink_ask(netlink, NULL, NULL);
		removed++;
	}
	if (!error && removed == filters.count && (made_qdisc || filters_made_qdisc(&filters)))
		error = qdisc_change(netlink, RTM_DELQDISC, ifindex);
	filters_free(&filters);
	return error;
}
