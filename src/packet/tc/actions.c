/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Converts a rule's actions to the kernel's tc actions. */

#include <arpa/inet.h>
#include <linux/pkt_sched.h>
#include <linux/tc_act/tc_csum.h>
#include <linux/tc_act/tc_gact.h>
#include <linux/tc_act/tc_mirred.h>
#include <linux/tc_act/tc_pedit.h>
#include <linux/tc_act/tc_sample.h>
#include <linux/tc_act/tc_skbedit.h>
#include <linux/tc_act/tc_tunnel_key.h>
#include <linux/tc_act/tc_vlan.h>
#include <string.h>

#include "src/packet/tc/tc.h"

#define NS_PER_TICK 64
#define RATE_TABLE_SIZE 1024
#define RATE_CELL_LOG 3
#define PSAMPLE "psample"

struct builder {
	struct nlmsghdr *message;
	struct packet_site *site;
	const struct packet_entry *entry;
	const struct cookie *cookie; /* If this is NULL, no action gets a cookie. */
	const char *name; /* This is the part of the rule's name that is in no cookie yet. */
	uint32_t chain_base;
	uint16_t count;
	bool decapsulated;
	struct nlattr *action;
	struct nlattr *options;
};

#define REFUSE(builder, ...) packet_refuse((builder)->site, (builder)->entry->rule, __VA_ARGS__)
#define PUT(builder, type, object) mnl_attr_put((builder)->message, type, sizeof(object), &(object))

static void begin(struct builder *builder, const char *kind)
{
	struct nlmsghdr *message = builder->message;
	size_t piece = strnlen(builder->name, TC_COOKIE_MAX_SIZE);

	builder->action = mnl_attr_nest_start(message, ++builder->count);
	mnl_attr_put_strz(message, TCA_ACT_KIND, kind);
	if (builder->cookie && builder->count == 1) {
		PUT(builder, TCA_ACT_COOKIE, *builder->cookie);
	} else if (piece) {
		mnl_attr_put(message, TCA_ACT_COOKIE, piece, builder->name);
		builder->name += piece;
	}
	builder->options = mnl_attr_nest_start(message, TCA_ACT_OPTIONS);
}

static bool end(struct builder *builder)
{
	mnl_attr_nest_end(builder->message, builder->options);
	mnl_attr_nest_end(builder->message, builder->action);
	return builder->count <= TCA_ACT_MAX_PRIO ||
	       REFUSE(builder, "it takes more than the kernel's %d actions", TCA_ACT_MAX_PRIO);
}

static bool add_verdict(struct builder *builder, int verdict)
{
	struct tc_gact gact = { .action = verdict };

	begin(builder, "gact");
	PUT(builder, TCA_GACT_PARMS, gact);
	return end(builder);
}

/* On egress a frame is stolen and not dropped, or Soft-RoCE would resend it at once, for ever. */
static int discard(const struct builder *builder)
{
	return builder->site->direction == DIRECTION_EGRESS ? TC_ACT_STOLEN : TC_ACT_SHOT;
}

static bool add_goto(struct builder *builder, const char *table)
{
	uint32_t level = rule_domain_table(builder->site->domain, table)->level;

	return add_verdict(builder, (int)(TC_ACT_GOTO_CHAIN | (builder->chain_base + level)));
}

static bool add_mark(struct builder *builder, uint32_t mark)
{
	struct tc_skbedit skbedit = { .action = TC_ACT_PIPE };

	begin(builder, "skbedit");
	PUT(builder, TCA_SKBEDIT_PARMS, skbedit);
	PUT(builder, TCA_SKBEDIT_MARK, mark);
	return end(builder);
}

static void begin_vlan(struct builder *builder, int operation)
{
	struct tc_vlan vlan = { .action = TC_ACT_PIPE, .v_action = operation };

	begin(builder, "vlan");
	PUT(builder, TCA_VLAN_PARMS, vlan);
}

static bool add_push_vlan(struct builder *builder, const struct rule_action *action)
{
	begin_vlan(builder, TCA_VLAN_ACT_PUSH);
	mnl_attr_put_u16(builder->message, TCA_VLAN_PUSH_VLAN_ID, action->vlan.id);
	mnl_attr_put_u16(builder->message, TCA_VLAN_PUSH_VLAN_PROTOCOL,
			 htons(action->vlan.ethertype));
	mnl_attr_put_u8(builder->message, TCA_VLAN_PUSH_VLAN_PRIORITY, action->vlan.prio);
	return end(builder);
}

static bool add_set_vlan(struct builder *builder, struct masked id)
{
	if (id.mask != all_bits_of(FIELD_VLAN_ID))
		return REFUSE(builder, "vlan.id can only be set whole, with no mask");
	begin_vlan(builder, TCA_VLAN_ACT_MODIFY);
	mnl_attr_put_u16(builder->message, TCA_VLAN_PUSH_VLAN_ID, (uint16_t)id.value);
	return end(builder);
}

static bool add_pedit(struct builder *builder, uint16_t header, const struct frame_words *words)
{
	struct nlmsghdr *message = builder->message;
	_Alignas(struct tc_pedit_sel) char
		bytes[sizeof(struct tc_pedit_sel) + 4 * sizeof(struct tc_pedit_key)] = { 0 };
	struct tc_pedit_sel *edit = (struct tc_pedit_sel *)bytes;
	struct tc_pedit_key *keys = (struct tc_pedit_key *)(edit + 1);
	struct nlattr *list;

	edit->action = TC_ACT_PIPE;
	edit->nkeys = (unsigned char)words->count;
	begin(builder, "pedit");
	list = mnl_attr_nest_start(message, TCA_PEDIT_KEYS_EX);
	for (unsigned int i = 0; i < words->count; i++) {
		struct nlattr *key = mnl_attr_nest_start(message, TCA_PEDIT_KEY_EX);

		mnl_attr_put_u16(message, TCA_PEDIT_KEY_EX_HTYPE, header);
		mnl_attr_put_u16(message, TCA_PEDIT_KEY_EX_CMD, TCA_PEDIT_KEY_EX_CMD_SET);
		mnl_attr_nest_end(message, key);
		keys[i] = (struct tc_pedit_key){ .mask = htonl(~words->mask[i]),
						 .val = htonl(words->value[i]),
						 .off = words->offset + 4 * i };
	}
	mnl_attr_nest_end(message, list);
	mnl_attr_put(message, TCA_PEDIT_PARMS_EX, sizeof(*edit) + words->count * sizeof(*keys),
		     edit);
	return end(builder);
}

static bool add_csum(struct builder *builder, uint32_t sums)
{
	struct tc_csum csum = { .action = TC_ACT_PIPE, .update_flags = sums };

	begin(builder, "csum");
	PUT(builder, TCA_CSUM_PARMS, csum);
	return end(builder);
}

static bool add_set(struct builder *builder, const struct rule_term *term)
{
	unsigned int version = builder->entry->match.ip_version;
	enum frame_layer layer = frame_position_of(term->field, version).layer;
	struct frame_words words = frame_words_of(term->field, version, masked_of(term));
	uint16_t ip = version == 6 ? TCA_PEDIT_KEY_EX_HDR_TYPE_IP6 : TCA_PEDIT_KEY_EX_HDR_TYPE_IP4;
	uint32_t sums = version == 4 ? TCA_CSUM_UPDATE_FLAG_IPV4HDR : 0;

	if (layer == LAYER_VLAN)
		return add_set_vlan(builder, masked_of(term));
	if (layer == LAYER_ETHERNET)
		return add_pedit(builder, TCA_PEDIT_KEY_EX_HDR_TYPE_ETH, &words);
	if (builder->decapsulated)
		return REFUSE(builder,
			      "put 'set %s' before 'decap': the tunnel device has "
			      "already taken the outer headers off",
			      rule_fields[term->field].name);
	if (layer == LAYER_UDP)
		return add_pedit(builder, TCA_PEDIT_KEY_EX_HDR_TYPE_UDP, &words) &&
		       add_csum(builder, TCA_CSUM_UPDATE_FLAG_UDP);
	/* The addresses are part of the transport's checksum too. */
	if (rule_fields[term->field].type != TYPE_NUMBER)
		sums |= TCA_CSUM_UPDATE_FLAG_UDP | TCA_CSUM_UPDATE_FLAG_TCP |
			TCA_CSUM_UPDATE_FLAG_ICMP;
	return add_pedit(builder, ip, &words) && (!sums || add_csum(builder, sums));
}

static void begin_tunnel_key(struct builder *builder, int operation)
{
	struct tc_tunnel_key key = { .action = TC_ACT_PIPE, .t_action = operation };

	begin(builder, "tunnel_key");
	PUT(builder, TCA_TUNNEL_KEY_PARMS, key);
}

static bool add_encap(struct builder *builder, const struct rule_encap *encap)
{
	struct nlmsghdr *message = builder->message;
	size_t size = encap->ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);

	if (encap->kind != ENCAP_VXLAN || bits_get(encap->eth_src, 0, 48) ||
	    bits_get(encap->eth_dst, 0, 48))
		return REFUSE(builder, "the tunnel device builds the headers, so only "
				       "'encap vxlan' with no eth.src or eth.dst will do");
	begin_tunnel_key(builder, TCA_TUNNEL_KEY_ACT_SET);
	mnl_attr_put(message,
		     encap->ipv6 ? TCA_TUNNEL_KEY_ENC_IPV6_SRC : TCA_TUNNEL_KEY_ENC_IPV4_SRC, size,
		     encap->src);
	mnl_attr_put(message,
		     encap->ipv6 ? TCA_TUNNEL_KEY_ENC_IPV6_DST : TCA_TUNNEL_KEY_ENC_IPV4_DST, size,
		     encap->dst);
	mnl_attr_put_u32(message, TCA_TUNNEL_KEY_ENC_KEY_ID, htonl(encap->id));
	mnl_attr_put_u16(message, TCA_TUNNEL_KEY_ENC_DST_PORT, htons(encap->port));
	mnl_attr_put_u8(message, TCA_TUNNEL_KEY_ENC_TTL, encap->ttl);
	return end(builder);
}

static bool add_decap(struct builder *builder, const struct rule_encap *header)
{
	if (header)
		return REFUSE(builder, "'decap' cannot add a header with this back end");
	builder->decapsulated = true;
	begin_tunnel_key(builder, TCA_TUNNEL_KEY_ACT_RELEASE);
	return end(builder);
}

static bool is_psample(const struct rule_dest *dest)
{
	return dest->kind == DEST_DEVICE && !strcmp(dest->name, PSAMPLE);
}

static bool add_psample(struct builder *builder, uint32_t one_in)
{
	struct tc_sample sample = { .action = TC_ACT_PIPE };

	begin(builder, "sample");
	PUT(builder, TCA_SAMPLE_PARMS, sample);
	PUT(builder, TCA_SAMPLE_RATE, one_in);
	mnl_attr_put_u32(builder->message, TCA_SAMPLE_PSAMPLE_GROUP, 1);
	return end(builder);
}

static bool add_mirred(struct builder *builder, const struct rule_dest *dest, bool redirects)
{
	struct tc_mirred mirred = { .action = redirects ? TC_ACT_STOLEN : TC_ACT_PIPE,
				    .eaction = redirects ? TCA_EGRESS_REDIR : TCA_EGRESS_MIRROR };

	if (dest->kind != DEST_DEVICE)
		return REFUSE(builder, "a destination here is a network device");
	mirred.ifindex = if_nametoindex(dest->name);
	if (!mirred.ifindex)
		return REFUSE(builder, "there is no network device %s to send to", dest->name);
	if (builder->site->direction == DIRECTION_EGRESS &&
	    !strcmp(dest->name, builder->site->netdev))
		return REFUSE(builder, "a frame sent to %s would meet this rule again", dest->name);
	if (dest->encap && !add_encap(builder, dest->encap))
		return false;
	begin(builder, "mirred");
	PUT(builder, TCA_MIRRED_PARMS, mirred);
	return end(builder);
}

static bool add_mirror(struct builder *builder, const struct rule_action *action)
{
	for (const struct rule_dest *dest = action->dests;
	     dest < action->dests + action->dest_count; dest++) {
		if (!(is_psample(dest) ? add_psample(builder, 1) :
					 add_mirred(builder, dest, false)))
			return false;
		/* The tunnel key was meant only for that copy, so it is released. */
		if (dest->encap) {
			begin_tunnel_key(builder, TCA_TUNNEL_KEY_ACT_RELEASE);
			if (!end(builder))
				return false;
		}
	}
	return true;
}

/* A redirect to a device that is down counts as a drop, which an egress rule must not risk. */
static bool add_to(struct builder *builder, const struct rule_action *action)
{
	if (builder->site->direction == DIRECTION_INGRESS && !is_psample(action->dests))
		return add_mirred(builder, action->dests, true);
	return add_mirror(builder, action) && add_verdict(builder, TC_ACT_STOLEN);
}

static bool add_police(struct builder *builder, const struct rule_meter *meter, uint32_t index)
{
	static const char unused_table[RATE_TABLE_SIZE];
	uint64_t rate = max_u64(meter_top_rate(meter), 1);
	field_bits ticks =
		((field_bits)meter_top_burst(meter) * NS_PER_S / rate + NS_PER_TICK - 1) /
		NS_PER_TICK;
	bool drops = !meter->off && !meter->passes_red;
	struct tc_police police = { .index = index,
				    .action = drops ? discard(builder) : TC_ACT_PIPE,
				    .mtu = UINT32_MAX };

	if (drops && ticks > UINT32_MAX)
		return REFUSE(builder, "the burst is more than 274 s at the meter's rate");
	begin(builder, "police");
	if (meter->counts_bytes) {
		police.burst = (uint32_t)ticks;
		police.rate = (struct tc_ratespec){ .cell_log = RATE_CELL_LOG,
						    .linklayer = TC_LINKLAYER_ETHERNET,
						    .rate = (uint32_t)min_u64(rate, UINT32_MAX) };
		PUT(builder, TCA_POLICE_RATE, unused_table);
		PUT(builder, TCA_POLICE_RATE64, rate);
	} else {
		PUT(builder, TCA_POLICE_PKTRATE64, rate);
		mnl_attr_put_u64(builder->message, TCA_POLICE_PKTBURST64, (uint64_t)ticks);
	}
	PUT(builder, TCA_POLICE_TBF, police);
	mnl_attr_put_u32(builder->message, TCA_POLICE_RESULT, TC_ACT_PIPE);
	return end(builder);
}

static bool add_action(struct builder *builder, const struct rule_action *action);

/* All but one frame in N jump over the sampled action. */
static bool add_sample(struct builder *builder, const struct rule_action *action)
{
	const struct rule_action *sampled = action->sampled;
	uint32_t one_in = action->share.some ? action->share.of / action->share.some : 0;
	struct tc_gact_p chance = { PGACT_NETRAND, (uint16_t)one_in, TC_ACT_PIPE };
	struct tc_gact *jump;

	if (!one_in || action->share.of % action->share.some || one_in > UINT16_MAX)
		return REFUSE(builder, "a sample here is one frame in N, for N up to %d",
			      UINT16_MAX);
	if (sampled->kind == ACTION_MIRROR && sampled->dest_count == 1 &&
	    is_psample(sampled->dests))
		return add_psample(builder, one_in);
	begin(builder, "gact");
	PUT(builder, TCA_GACT_PROB, chance);
	jump = mnl_attr_get_payload(mnl_nlmsg_get_payload_tail(builder->message));
	PUT(builder, TCA_GACT_PARMS, (struct tc_gact){ 0 });
	if (!end(builder) || !add_action(builder, sampled))
		return false;
	jump->action = TC_ACT_JUMP | builder->count;
	return true;
}

static bool add_action(struct builder *builder, const struct rule_action *action)
{
	switch (action->kind) {
	case ACTION_COUNT:
		return true;
	case ACTION_TAG:
		return add_mark(builder, (uint32_t)action->number);
	case ACTION_DROP:
		return add_verdict(builder, discard(builder));
	case ACTION_MISS:
		return add_verdict(builder, TC_ACT_OK);
	case ACTION_GOTO:
		return add_goto(builder, action->table);
	case ACTION_SET:
		return add_set(builder, action->set);
	case ACTION_TO:
		return add_to(builder, action);
	case ACTION_MIRROR:
		return add_mirror(builder, action);
	case ACTION_SAMPLE:
		return add_sample(builder, action);
	case ACTION_METER:
		return add_police(builder, action->meter, 0);
	case ACTION_PUSH_VLAN:
		return add_push_vlan(builder, action);
	case ACTION_POP_VLAN:
		begin_vlan(builder, TCA_VLAN_ACT_POP);
		return end(builder);
	case ACTION_ENCAP:
		return add_encap(builder, action->encap);
	case ACTION_DECAP:
		return add_decap(builder, action->encap);
	default:
		return REFUSE(builder, "this back end has no '%s'",
			      rule_actions[action->kind].name);
	}
}

bool put_actions(struct nlmsghdr *message, struct packet_site *site,
		 const struct packet_entry *entry, const struct cookie *cookie, uint32_t chain_base)
{
	const struct rule *rule = entry->rule;
	struct builder builder = { .message = message,
				   .site = site,
				   .entry = entry,
				   .cookie = cookie,
				   .name = rule->name,
				   .chain_base = chain_base };

	for (size_t i = 0; i < rule->action_count; i++)
		if (!add_action(&builder, &rule->actions[i]))
			return false;
	/* Hardware cannot continue to the next filter, and rejects an action that does nothing. */
	if (rule->place->offload)
		return packet_verdict(rule) || add_verdict(&builder, TC_ACT_OK);
	if (!packet_verdict(rule) && !add_verdict(&builder, TC_ACT_UNSPEC))
		return false;
	/* No frame reaches these actions. Their cookies hold the rest of the rule's name. */
	while (*builder.name && builder.count < TCA_ACT_MAX_PRIO)
		add_verdict(&builder, TC_ACT_UNSPEC);
	return true;
}

bool put_police(struct nlmsghdr *message, struct packet_site *site,
		const struct packet_entry *entry, const struct rule_meter *meter, uint32_t index)
{
	struct builder builder = { .message = message, .site = site, .entry = entry, .name = "" };

	return add_police(&builder, meter, index);
}
