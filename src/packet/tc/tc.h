/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_TC_TC_H
#define SRC_PACKET_TC_TC_H

/*
 * Each entry is one filter at a priority of its own. Everything that we need to know of a filter
 * later is in the cookies of its actions, so any process can read, change or remove it.
 */

#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>

#include "src/netlink/netlink.h"
#include "src/packet/backend.h"

#define COOKIE_MAGIC "fisc"
#define FILTER_HANDLE 1

enum cookie_flag {
	COOKIE_OUR_QDISC = 1 << 0, /* some fiscope made the qdisc, so the last one removes it */
	COOKIE_REPEATS_RULE = 1 << 1,
};

/* On the first action, which sees every hit. The cookies of the others spell the rule's name. */
struct cookie {
	char magic[4];
	struct packet_id id;
	uint16_t entry;
	uint8_t site;
	uint8_t flags;
};

struct filter_address {
	unsigned int ifindex;
	enum rule_direction direction;
	uint32_t chain;
	uint32_t priority;
	uint16_t protocol; /* in network order */
};

struct filter {
	struct filter_address address;
	bool ours; /* else the rest is unset */
	struct cookie cookie;
	struct packet_trace trace;
	uint32_t police_index;
	struct nlattr *actions; /* as the kernel describes them, if asked for */
};

struct filters {
	struct filter *list;
	size_t count;
	bool keeps_actions;
	bool failed;
};

/* Start from NULL. */
static inline bool filters_next(const struct filters *filters, const struct filter **filter)
{
	*filter = *filter ? *filter + 1 : filters->list;
	return filters->count && *filter < filters->list + filters->count;
}

enum qdisc { QDISC_NONE, QDISC_INGRESS, QDISC_CLSACT };

/* filters.c; these return a negative errno on failure. */

struct nlmsghdr *filter_start(struct netlink *netlink, uint16_t type, uint16_t flags,
			      const struct filter_address *address);
int qdisc_find(struct netlink *netlink, unsigned int ifindex);
int qdisc_change(struct netlink *netlink, uint16_t type, unsigned int ifindex);
/* Everyone's, in both directions. */
int filters_read(struct netlink *netlink, unsigned int ifindex, struct filters *filters);
void filters_free(struct filters *filters);
bool filters_made_qdisc(const struct filters *filters);
/* Removes those of ours that visit picks, and then the qdisc if it is ours and empty. */
int filters_sweep(struct netlink *netlink, unsigned int ifindex, bool made_qdisc,
		  bool (*visit)(const struct filter *filter, void *arg), void *arg);

/* classify.c; these add a classifier's options, but for its actions. */

void put_bpf(struct nlmsghdr *message, const struct packet_match *match,
	     const struct packet_qps *qps);
void put_flower(struct nlmsghdr *message, const struct packet_match *match);

/* actions.c */

bool put_actions(struct nlmsghdr *message, struct packet_site *site,
		 const struct packet_entry *entry, const struct cookie *cookie,
		 uint32_t chain_base);
/* One action, to replace the policer of that index. */
bool put_police(struct nlmsghdr *message, struct packet_site *site,
		const struct packet_entry *entry, const struct rule_meter *meter, uint32_t index);

#endif
