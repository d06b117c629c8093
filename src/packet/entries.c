/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Converts a rule to the entries (struct packet_entry in backend.h) that a back end installs, with
 * the checks common to all back ends.
 */

#include <net/ethernet.h>
#include <string.h>

#include "src/packet/rules.h"

enum { IPV4 = 1 << 0, IPV6 = 1 << 1, NOT_IP = 1 << 2 };

static bool is_in_bth(enum rule_field field)
{
	return field == FIELD_BTH_OPCODE || field == FIELD_BTH_QP;
}

/* Notes that frames must have this field, and returns the kinds of frame that do. */
static unsigned int require(struct packet_match *match, enum rule_field field)
{
	enum frame_layer layer = frame_position_of(field, 0).layer;

	match->tagged |= layer == LAYER_VLAN;
	match->udp |= layer == LAYER_UDP;
	if (rule_fields[field].type == TYPE_IPV4)
		return IPV4;
	if (rule_fields[field].type == TYPE_IPV6)
		return IPV6;
	return layer >= LAYER_IP ? IPV4 | IPV6 : IPV4 | IPV6 | NOT_IP;
}

/* Returns the kinds of frame that the rule can match, or 0 if its terms contradict each other. */
static unsigned int read_terms(struct packet_match *match, const struct rule *rule)
{
	struct masked *port = &match->fields[FIELD_UDP_DPORT];
	unsigned int kinds = IPV4 | IPV6 | NOT_IP;
	bool roce = match->own_qps = rule->place->own_qps;

	for (const struct rule_term *term = rule->terms; term < rule->terms + rule->term_count;
	     term++) {
		match->fields[term->field] = masked_of(term);
		kinds &= require(match, term->field);
		roce |= is_in_bth(term->field);
	}
	if (roce && !port->mask) {
		*port = (struct masked){ ROCE_PORT, UINT16_MAX };
		kinds &= require(match, FIELD_UDP_DPORT);
	}
	/* After a decap, a field to be set is in a header that the terms do not see. */
	for (size_t i = 0; i < rule->action_count && rule->actions[i].kind != ACTION_DECAP; i++) {
		const struct rule_action *action = action_unwrapped(&rule->actions[i]);

		if (action->kind == ACTION_SET && action->set->field != FIELD_VLAN_ID)
			kinds &= require(match, action->set->field);
	}
	if (!masked_admits(match->fields[FIELD_ETH_TYPE], ETHERTYPE_IP))
		kinds &= ~IPV4;
	if (!masked_admits(match->fields[FIELD_ETH_TYPE], ETHERTYPE_IPV6))
		kinds &= ~IPV6;
	return kinds;
}

/* The invariant CRC leaves out Ethernet, the traffic class, the hop limit and the checksums. */
static bool is_under_icrc(enum rule_field field)
{
	return frame_position_of(field, 0).layer >= LAYER_IP && field != FIELD_DSCP &&
	       field != FIELD_ECN && field != FIELD_TTL;
}

static bool use_objects(struct packet_site *site, const struct rule *rule,
			const struct rule_action *action)
{
	for (const struct rule_dest *dest = action->dests;
	     dest < action->dests + action->dest_count; dest++) {
		const struct packet_object *object;

		if (dest->kind != DEST_OBJECT || site->kind == BACKEND_TC)
			continue;
		object = packet_find_object(site->owner, dest->name);
		if (!object)
			return packet_refuse(site, rule, "the application has named no object @%s",
					     dest->name);
		if (site->context && site->context != object->context)
			return packet_refuse(site, rule,
					     "@%s is not of the same ibv_context as the others",
					     dest->name);
		site->context = object->context;
	}
	return true;
}

static bool check_actions(struct packet_site *site, const struct rule *rule, bool may_be_roce)
{
	for (size_t i = 0; i < rule->action_count; i++) {
		const struct rule_action *action = action_unwrapped(&rule->actions[i]);

		may_be_roce |= action->kind == ACTION_DECAP;
		if (action->kind == ACTION_SET && may_be_roce && !rule->place->force &&
		    is_under_icrc(action->set->field))
			return packet_refuse(
				site, rule,
				"setting %s breaks RoCE's invariant CRC; match another "
				"udp.dport, or write 'force' before 'match'",
				rule_fields[action->set->field].name);
		if (action_has_dests(action) && !use_objects(site, rule, action))
			return false;
	}
	return true;
}

static bool check_place(struct packet_site *site, const struct rule *rule)
{
	const char *lacking = rule_unsupported(rule, 1U << site->kind), *why;

	if (lacking)
		return packet_refuse(site, rule, "this back end has no '%s'", lacking);
	if (rule->place->fdb && site->kind != BACKEND_MLX5)
		return packet_refuse(site, rule, "'fdb' is for mlx5 alone");
	if (!rule->place->own_qps)
		return true;
	site->follows_qps = true;
	if (site->direction == DIRECTION_EGRESS)
		return packet_refuse(site, rule, "'own-qps' is for ingress alone");
	if (!site->owner->job)
		return packet_refuse(site, rule, "'own-qps' needs a job");
	if (!site->backend->limit || rule->place->offload)
		return packet_refuse(site, rule, "'own-qps' needs bth.qp, which it cannot match");
	if (!*site->rdma_device)
		return packet_refuse(site, rule, "'own-qps' needs an RDMA device, and it has none");
	return backend_load(site->owner->module_dir, BACKEND_TC, &why) ||
	       packet_refuse(site, rule, "'own-qps' needs netlink: %s", why);
}

static void add_entry(struct packet_site *site, const struct packet_entry *common,
		      unsigned int ip_version)
{
	struct packet_entry *entry = &site->entries[site->entry_count++];

	*entry = *common;
	entry->match.ip_version = ip_version;
	if (ip_version)
		entry->match.fields[FIELD_ETH_TYPE] =
			(struct masked){ ip_version == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6,
					 UINT16_MAX };
}

bool site_add_rule(struct packet_site *site, struct packet_status *status, uint32_t table)
{
	struct packet_entry common = { .rule = status->rule, .status = status, .table = table };
	unsigned int kinds = read_terms(&common.match, common.rule);
	bool may_be_roce = masked_admits(common.match.fields[FIELD_UDP_DPORT], ROCE_PORT);

	if (!check_place(site, common.rule) || !check_actions(site, common.rule, may_be_roce))
		return false;
	if (!kinds)
		return packet_refuse(
			site, common.rule,
			"no frame has all its fields: eth.type, IPv4 and IPv6 disagree");
	if (kinds & NOT_IP) {
		add_entry(site, &common, 0);
		return true;
	}
	if (kinds & IPV4)
		add_entry(site, &common, 4);
	if (kinds & IPV6)
		add_entry(site, &common, 6);
	return true;
}

static uint64_t mix(uint64_t digest, const void *bytes, size_t len)
{
	return hash_u64(digest + 1) ^ hash_bytes(bytes, len);
}

/* Hashes the rule's text without its meter's settings, which run from "meter" to the next comma. */
static uint64_t mix_text(uint64_t digest, const struct rule *rule)
{
	const char *meter = NULL, *rest;

	if (rule_find_action(rule, ACTION_METER))
		for (const char *at = rule->text; (at = strcasestr(at, "meter ")); at++)
			meter = at;
	if (!meter)
		return mix(digest, rule->text, strlen(rule->text));
	rest = strchrnul(meter, ',');
	return mix(mix(digest, rule->text, (size_t)(meter - rule->text)), rest, strlen(rest));
}

uint64_t site_digest(const struct packet_site *site)
{
	uint64_t digest = site->kind;

	for (size_t i = 0; i < site->entry_count; i++)
		digest = mix_text(digest, site->entries[i].rule);
	return digest;
}
