/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_TC_TC_H
#define SRC_PACKET_TC_TC_H

/*
 * Each struct packet_entry (see backend.h) is one tc filter at a priority of its own. Everything
 * that we need to know of a filter later is in the cookies of its actions, so any process can read,
 * change or remove it.
 */

#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>

#include "src/netlink/netlink.h"
#include "src/packet/backend.h"

#define COOKIE_MAGIC "fisc"
#define FILTER_HANDLE 1

enum cookie_flag {
	COOKIE_OUR_QDISC = 1 << 0, /* fiscope created the qdisc, so the last to leave removes it. */
	COOKIE_REPEATS_RULE = 1 << 1,
};

/*
 * The first action, which sees every hit, has this cookie. The other actions' cookies hold the
 * rule's name, in pieces.
 */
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
	uint16_t protocol; /* This is in network order. */
};

struct filter {
	struct filter_address address;
	bool ours; /* If this is false, the members below are unset. */
	struct cookie cookie;
	struct packet_trace trace;
	uint32_t police_index;
	struct nlattr *actions; /* These are the kernel's attributes, if keeps_actions was set. */
};

struct filters {
	struct filter *list;
	size_t count;
	bool keeps_actions;
	bool failed;
};

/* Iterates over the filters, starting from NULL. */
static inline bool filters_next(const struct filters *filters, const struct filter **filter)
{
	*filter = *filter ? *filter + 1 : filters->list;
	return filters->count && *filter < filters->list + filters->count;
}

enum qdisc { QDISC_NONE, QDISC_INGRESS, QDISC_CLSACT };

/* filters.c defines these. Those that return int return a negative errno on failure. */

struct nlmsghdr *filter_start(struct netlink *netlink, uint16_t type, uint16_t flags,
			      const struct filter_address *address);
int qdisc_find(struct netlink *netlink, unsigned int ifindex);
int qdisc_change(struct netlink *netlink, uint16_t type, unsigned int ifindex);
/* Reads all of a device's filters, ours or not, in both directions. */
int filters_read(struct netlink *netlink, unsigned int ifindex, struct filters *filters);
void filters_free(struct filters *filters);
bool filters_made_qdisc(const struct filters *filters);
/* Removes our filters for which visit returns true, and then the qdisc if it is ours and empty. */
int filters_sweep(struct netlink *netlink, unsigned int ifindex, bool made_qdisc,
		  bool (*visit)(const struct filter *filter, void *arg), void *arg);

/*
 * classify.c defines put_bpf() and put_flower(), which add a classifier's options other than its
 * actions.
 */

void put_bpf(struct nlmsghdr *message, const struct packet_match *match,
	     const struct packet_qps *qps);
void put_flower(struct nlmsghdr *message, const struct packet_match *match);

/* actions.c */

bool put_actions(struct nlmsghdr *message, struct packet_site *site,
		 const struct packet_entry *entry, const struct cookie *cookie,
		 uint32_t chain_base);
/* Adds one police action, which replaces the policer of that index. */
bool put_police(struct nlmsghdr *message, struct packet_site *site,
		const struct packet_entry *entry, const struct rule_meter *meter, uint32_t index);

#endif
