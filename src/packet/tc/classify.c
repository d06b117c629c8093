/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Converts a match to a classifier. Only BPF sees both the VLAN tag, which the kernel keeps beside
 * the frame, and the base transport header. Only flower can be offloaded.
 */

#include <arpa/inet.h>
#include <linux/filter.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "src/packet/tc/tc.h"

#define TERM_INSTRUCTIONS_MAX 160
#define MATCH UINT32_MAX
#define NO_MATCH 0

struct program {
	uint16_t len;
	struct sock_filter code[TERM_INSTRUCTIONS_MAX + 2 * PACKET_QPS_MAX];
};

static void emit(struct program *program, uint16_t code, uint32_t operand)
{
	program->code[program->len++] = (struct sock_filter)BPF_STMT(code, operand);
}

static void return_if(struct program *program, bool equal, uint32_t value, uint32_t result)
{
	program->code[program->len++] =
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, !equal, equal);
	emit(program, BPF_RET | BPF_K, result);
}

static void demand(struct program *program, uint16_t load, uint32_t offset, uint32_t mask,
		   uint32_t value)
{
	emit(program, BPF_LD | load, offset);
	emit(program, BPF_ALU | BPF_AND | BPF_K, mask);
	return_if(program, false, value, NO_MATCH);
}

/* Leaves the length of the IP header in the index register. Later fragments have no ports. */
static void demand_udp(struct program *program, unsigned int ip_version)
{
	if (ip_version == 6) {
		demand(program, BPF_B | BPF_ABS, ETHER_HDR_LEN + offsetof(struct ip6_hdr, ip6_nxt),
		       UINT8_MAX, IPPROTO_UDP);
		emit(program, BPF_LDX | BPF_IMM, IPV6_HEADER_SIZE);
		return;
	}
	demand(program, BPF_B | BPF_ABS, ETHER_HDR_LEN + offsetof(struct ip, ip_p), UINT8_MAX,
	       IPPROTO_UDP);
	demand(program, BPF_H | BPF_ABS, ETHER_HDR_LEN + offsetof(struct ip, ip_off), IP_OFFMASK,
	       0);
	emit(program, BPF_LDX | BPF_B | BPF_MSH, ETHER_HDR_LEN);
}

static void demand_field(struct program *program, const struct packet_match *match,
			 enum rule_field field)
{
	enum frame_layer layer = frame_position_of(field, match->ip_version).layer;
	struct frame_words words = frame_words_of(field, match->ip_version, match->fields[field]);
	uint32_t start = layer == LAYER_ETHERNET ? 0 : ETHER_HDR_LEN;

	if (layer == LAYER_VLAN)
		start = (uint32_t)(SKF_AD_OFF + SKF_AD_VLAN_TAG);
	for (unsigned int i = 0; i < words.count; i++)
		if (words.mask[i])
			demand(program, BPF_W | (layer == LAYER_UDP ? BPF_IND : BPF_ABS),
			       start + words.offset + 4 * i, words.mask[i], words.value[i]);
}

static void demand_one_of(struct program *program, const struct packet_qps *qps)
{
	struct masked any = { 0, all_bits_of(FIELD_BTH_QP) };
	struct frame_words words = frame_words_of(FIELD_BTH_QP, 0, any);

	emit(program, BPF_LD | BPF_W | BPF_IND, ETHER_HDR_LEN + words.offset);
	emit(program, BPF_ALU | BPF_AND | BPF_K, words.mask[0]);
	for (size_t i = 0; qps && i < qps->count; i++)
		return_if(program, true, qps->numbers[i], MATCH);
}

void put_bpf(struct nlmsghdr *message, const struct packet_match *match,
	     const struct packet_qps *qps)
{
	struct program program;

	program.len = 0;
	if (match->tagged)
		demand(&program, BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT),
		       1, 1);
	if (match->udp)
		demand_udp(&program, match->ip_version);
	for (enum rule_field field = FIELD_OPS_COUNT; field < FIELD_COUNT; field++)
		demand_field(&program, match, field);
	if (match->own_qps)
		demand_one_of(&program, qps);
	emit(&program, BPF_RET | BPF_K, match->own_qps ? NO_MATCH : MATCH);
	mnl_attr_put_u16(message, TCA_BPF_OPS_LEN, program.len);
	mnl_attr_put(message, TCA_BPF_OPS, program.len * sizeof(*program.code), program.code);
	mnl_attr_put_u32(message, TCA_BPF_FLAGS_GEN, TCA_CLS_FLAGS_SKIP_HW);
}

static void put_bits(struct nlmsghdr *message, uint16_t type, unsigned int width, field_bits value)
{
	uint8_t bytes[sizeof(value)] = { 0 };

	bits_put(bytes, 0, width, value);
	mnl_attr_put(message, type, width / 8, bytes);
}

static void put_flower_vlan(struct nlmsghdr *message, const struct masked *fields)
{
	mnl_attr_put_u16(message, TCA_FLOWER_KEY_ETH_TYPE, htons(ETHERTYPE_VLAN));
	if (fields[FIELD_VLAN_ID].mask)
		mnl_attr_put_u16(message, TCA_FLOWER_KEY_VLAN_ID,
				 (uint16_t)fields[FIELD_VLAN_ID].value);
	if (fields[FIELD_VLAN_PRIO].mask)
		mnl_attr_put_u8(message, TCA_FLOWER_KEY_VLAN_PRIO,
				(uint8_t)fields[FIELD_VLAN_PRIO].value);
}

#define KEY(name)                                                   \
	{                                                           \
		TCA_FLOWER_KEY_##name, TCA_FLOWER_KEY_##name##_MASK \
	}

void put_flower(struct nlmsghdr *message, const struct packet_match *match)
{
	static const struct {
		uint16_t value;
		uint16_t mask;
	} keys[FIELD_COUNT] = {
		[FIELD_ETH_SRC] = KEY(ETH_SRC),	  [FIELD_ETH_DST] = KEY(ETH_DST),
		[FIELD_IPV4_SRC] = KEY(IPV4_SRC), [FIELD_IPV4_DST] = KEY(IPV4_DST),
		[FIELD_IPV6_SRC] = KEY(IPV6_SRC), [FIELD_IPV6_DST] = KEY(IPV6_DST),
		[FIELD_TTL] = KEY(IP_TTL),	  [FIELD_UDP_SPORT] = KEY(UDP_SRC),
		[FIELD_UDP_DPORT] = KEY(UDP_DST),
	};
	const struct masked *fields = match->fields, *dscp = &fields[FIELD_DSCP],
			    *ecn = &fields[FIELD_ECN];

	if (match->tagged)
		put_flower_vlan(message, fields);
	if (fields[FIELD_ETH_TYPE].mask)
		put_bits(message,
			 match->tagged ? TCA_FLOWER_KEY_VLAN_ETH_TYPE : TCA_FLOWER_KEY_ETH_TYPE, 16,
			 fields[FIELD_ETH_TYPE].value);
	if (match->udp)
		mnl_attr_put_u8(message, TCA_FLOWER_KEY_IP_PROTO, IPPROTO_UDP);
	if (dscp->mask || ecn->mask) {
		put_bits(message, TCA_FLOWER_KEY_IP_TOS, 8, dscp->value << 2 | ecn->value);
		put_bits(message, TCA_FLOWER_KEY_IP_TOS_MASK, 8, dscp->mask << 2 | ecn->mask);
	}
	for (enum rule_field field = FIELD_OPS_COUNT; field < FIELD_COUNT; field++) {
		if (!keys[field].value || !fields[field].mask)
			continue;
		put_bits(message, keys[field].value, rule_fields[field].bits, fields[field].value);
		put_bits(message, keys[field].mask, rule_fields[field].bits, fields[field].mask);
	}
}
