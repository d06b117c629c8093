/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/frame.h"

#include <net/ethernet.h>

struct frame_position frame_position_of(enum rule_field field, unsigned int ip_version)
{
	static const struct {
		enum frame_layer layer;
		unsigned int bit;
		unsigned int bit_in_ipv6; /* This is 0 unless IPv6 differs. */
	} positions[FIELD_COUNT] = {
		[FIELD_ETH_DST] = { LAYER_ETHERNET, 0, 0 },
		[FIELD_ETH_SRC] = { LAYER_ETHERNET, 48, 0 },
		[FIELD_ETH_TYPE] = { LAYER_ETHERNET, 96, 0 },
		[FIELD_VLAN_PRIO] = { LAYER_VLAN, 16, 0 },
		[FIELD_VLAN_ID] = { LAYER_VLAN, 20, 0 },
		[FIELD_DSCP] = { LAYER_IP, 8, 4 },
		[FIELD_ECN] = { LAYER_IP, 14, 10 },
		[FIELD_TTL] = { LAYER_IP, 64, 56 },
		[FIELD_IPV4_SRC] = { LAYER_IP, 96, 0 },
		[FIELD_IPV4_DST] = { LAYER_IP, 128, 0 },
		[FIELD_IPV6_SRC] = { LAYER_IP, 64, 0 },
		[FIELD_IPV6_DST] = { LAYER_IP, 192, 0 },
		[FIELD_UDP_SPORT] = { LAYER_UDP, 0, 0 },
		[FIELD_UDP_DPORT] = { LAYER_UDP, 16, 0 },
		[FIELD_BTH_OPCODE] = { LAYER_UDP, 64, 0 },
		[FIELD_BTH_QP] = { LAYER_UDP, 104, 0 },
	};
	bool moves = ip_version == 6 && positions[field].bit_in_ipv6;

	return (struct frame_position){ positions[field].layer,
					moves ? positions[field].bit_in_ipv6 :
						positions[field].bit };
}

field_bits all_bits_of(enum rule_field field)
{
	return ~(field_bits)0 >> (128 - rule_fields[field].bits);
}

struct masked masked_of(const struct rule_term *term)
{
	const struct field_info *info = &rule_fields[term->field];

	if (info->type == TYPE_NUMBER)
		return (struct masked){ term->value.min,
					term->value.mask & all_bits_of(term->field) };
	return (struct masked){ bits_get(term->value.address, 0, info->bits),
				bits_get(term->value.address_mask, 0, info->bits) };
}

void bits_put(void *bytes, unsigned int bit, unsigned int width, field_bits value)
{
	for (unsigned int at = bit + width; at-- > bit; value >>= 1) {
		uint8_t *byte = (uint8_t *)bytes + at / 8, one = 0x80 >> at % 8;

		*byte = value & 1 ? *byte | one : *byte & ~one;
	}
}

field_bits bits_get(const void *bytes, unsigned int bit, unsigned int width)
{
	field_bits value = 0;

	for (unsigned int at = bit; at < bit + width; at++)
		value = value << 1 | (((const uint8_t *)bytes)[at / 8] >> (7 - at % 8) & 1);
	return value;
}

struct frame_words frame_words_of(enum rule_field field, unsigned int ip_version,
				  struct masked masked)
{
	unsigned int bit = frame_position_of(field, ip_version).bit,
		     width = rule_fields[field].bits;
	struct frame_words words = { .offset = bit / 32 * 4,
				     .count = (bit % 32 + width + 31) / 32 };
	unsigned int below = words.count * 32 - bit % 32 - width;

	for (unsigned int i = 0; i < words.count; i++) {
		unsigned int shift = (words.count - 1 - i) * 32;

		words.mask[i] = (uint32_t)(masked.mask << below >> shift);
		words.value[i] = (uint32_t)(masked.value << below >> shift) & words.mask[i];
	}
	return words;
}

bool masked_admits(struct masked masked, uint64_t value)
{
	return (value & masked.mask) == masked.value;
}

bool match_admits_roce(const struct packet_match *match)
{
	struct masked type = match->fields[FIELD_ETH_TYPE];

	if (masked_admits(type, ETHERTYPE_IP) || masked_admits(type, ETHERTYPE_IPV6))
		return masked_admits(match->fields[FIELD_UDP_DPORT], ROCE_PORT);
	return masked_admits(type, ETHERTYPE_ROCE_V1);
}

static bool is_exactly(struct masked masked, uint16_t value)
{
	return masked.mask == UINT16_MAX && masked.value == value;
}

bool match_is_only_roce(const struct packet_match *match)
{
	return is_exactly(match->fields[FIELD_UDP_DPORT], ROCE_PORT) ||
	       is_exactly(match->fields[FIELD_ETH_TYPE], ETHERTYPE_ROCE_V1);
}

bool matches_overlap(const struct packet_match *a, const struct packet_match *b)
{
	for (enum rule_field field = FIELD_OPS_COUNT; field < FIELD_COUNT; field++) {
		const struct masked *x = &a->fields[field], *y = &b->fields[field];

		if ((x->value ^ y->value) & x->mask & y->mask)
			return false;
	}
	return true;
}
