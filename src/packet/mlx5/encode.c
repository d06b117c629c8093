/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/mlx5/encode.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

/* A match has parts of 512 bits, and each part has a bit in the criteria. */
#define PART_BITS 512
#define MISC(bit) (PART_BITS + (bit))
#define MISC2(bit) (3 * PART_BITS + (bit))

#define IP_PROTOCOL_BIT 128
#define CVLAN_TAG_BIT 144
#define IP_VERSION_BIT 147
#define SOURCE_PORT_BIT MISC(48)
#define REG_C_BIT(index) MISC2(128 + (7 - (index)) * 32)
#define COLOUR_MASK 0xff
#define DEVICE_RED 0
#define DEVICE_GREEN 2

#define REWRITE_SET 1
#define IPV6_HOP_LIMIT 0x47
#define MANTISSA_MAX 255
#define EXPONENT_MAX 31
#define IPV4_HEADER_SIZE 20
#define VXLAN_HAS_ID 0x08

/* A rewrite sets up to 32 bits. A wider field's pieces have consecutive numbers, high bits first. */
static const struct {
	unsigned int match_bit;
	unsigned int rewrite;
} device_fields[FIELD_COUNT] = {
	[FIELD_ETH_SRC] = { 0, 0x01 },	       [FIELD_ETH_TYPE] = { 48, 0 },
	[FIELD_ETH_DST] = { 64, 0x04 },	       [FIELD_VLAN_PRIO] = { 112, 0 },
	[FIELD_VLAN_ID] = { 116, 0x17 },       [FIELD_DSCP] = { 136, 0x06 },
	[FIELD_ECN] = { 142, 0x73 },	       [FIELD_TTL] = { 216, 0x0a },
	[FIELD_UDP_SPORT] = { 224, 0x0b },     [FIELD_UDP_DPORT] = { 240, 0x0c },
	[FIELD_IPV6_SRC] = { 256, 0x0d },      [FIELD_IPV4_SRC] = { 352, 0x15 },
	[FIELD_IPV6_DST] = { 384, 0x11 },      [FIELD_IPV4_DST] = { 480, 0x16 },
	[FIELD_BTH_OPCODE] = { MISC(184), 0 }, [FIELD_BTH_QP] = { MISC(328), 0 },
};

static void demand(struct device_match *match, unsigned int bit, unsigned int width,
		   field_bits value, field_bits mask)
{
	if (!mask)
		return;
	match->criteria |= 1U << bit / PART_BITS;
	bits_put(match->mask, bit, width, mask);
	bits_put(match->value, bit, width, value);
}

void encode_match(struct device_match *match, const struct packet_match *from,
		  enum match_reader reader)
{
	for (enum rule_field field = FIELD_OPS_COUNT; field < FIELD_COUNT; field++)
		if (field != FIELD_ETH_TYPE || !from->ip_version)
			demand(match, device_fields[field].match_bit, rule_fields[field].bits,
			       from->fields[field].value, from->fields[field].mask);
	/* For direct rules, the mask of the IP version must equal the version. */
	demand(match, IP_VERSION_BIT, 4, from->ip_version,
	       from->ip_version && reader == ENCODE_FOR_FIRMWARE ? 0xf : from->ip_version);
	demand(match, CVLAN_TAG_BIT, 1, 1, from->tagged);
	demand(match, IP_PROTOCOL_BIT, 8, IPPROTO_UDP, from->udp ? UINT8_MAX : 0);
}

void encode_qp(struct device_match *match, uint32_t qp)
{
	demand(match, device_fields[FIELD_BTH_QP].match_bit, rule_fields[FIELD_BTH_QP].bits, qp,
	       all_bits_of(FIELD_BTH_QP));
}

void encode_source_port(struct device_match *match, uint16_t vport)
{
	demand(match, SOURCE_PORT_BIT, 16, vport, UINT16_MAX);
}

void encode_red(struct device_match *match, unsigned int reg_c)
{
	demand(match, REG_C_BIT(reg_c), 32, DEVICE_RED, COLOUR_MASK);
}

/* Adds one rewrite for each run of bits in the mask. */
static bool add_rewrites(struct device_rewrites *rewrites, unsigned int field, uint64_t value,
			 uint64_t mask)
{
	while (mask) {
		unsigned int offset = (unsigned int)__builtin_ctzll(mask);
		unsigned int length = (unsigned int)__builtin_ctzll(~(mask >> offset));
		uint64_t run = (1ULL << length) - 1, *rewrite;

		if (rewrites->count == REWRITES_MAX)
			return false;
		rewrite = &rewrites->list[rewrites->count++];
		*rewrite = 0;
		bits_put(rewrite, 0, 4, REWRITE_SET);
		bits_put(rewrite, 4, 12, field);
		bits_put(rewrite, 19, 5, offset);
		bits_put(rewrite, 27, 5, length); /* A length of 32 is written as 0. */
		bits_put(rewrite, 32, 32, value >> offset & run);
		mask &= ~(run << offset);
	}
	return true;
}

bool encode_set(struct device_rewrites *rewrites, const struct rule_term *term,
		unsigned int ip_version)
{
	unsigned int field = device_fields[term->field].rewrite;
	struct masked masked = masked_of(term);

	if (term->field == FIELD_TTL && ip_version == 6)
		field = IPV6_HOP_LIMIT;
	for (unsigned int left = rule_fields[term->field].bits; left; field++) {
		unsigned int width = left < 32 ? left : 32;
		uint64_t piece = (1ULL << width) - 1;

		left -= width;
		if (!add_rewrites(rewrites, field, (uint64_t)(masked.value >> left) & piece,
				  (uint64_t)(masked.mask >> left) & piece))
			return false;
	}
	return true;
}

/* A burst is mantissa << exponent bytes, and a rate mantissa * 10^9 >> exponent bytes a second. */
static void put_bucket(uint8_t *bytes, uint64_t rate, uint64_t burst)
{
	unsigned int exponent = 0;
	field_bits mantissa;

	while (exponent < EXPONENT_MAX && burst > (uint64_t)MANTISSA_MAX << exponent)
		exponent++;
	bytes[0] = (uint8_t)exponent;
	bytes[1] = (uint8_t)min_u64(burst ? ((burst - 1) >> exponent) + 1 : 0, MANTISSA_MAX);
	for (exponent = rate ? EXPONENT_MAX : 0;; exponent--) {
		mantissa = (((field_bits)rate << exponent) + NS_PER_S / 2) / NS_PER_S;
		if (mantissa <= MANTISSA_MAX || !exponent)
			break;
	}
	bytes[2] = (uint8_t)exponent;
	bytes[3] = mantissa > MANTISSA_MAX ? MANTISSA_MAX : (uint8_t)mantissa;
}

void encode_meter(uint8_t bytes[METER_SIZE], const struct rule_meter *meter)
{
	uint8_t *committed = bytes + 8, *excess = bytes + 16;

	memset(bytes, 0, METER_SIZE);
	bits_put(bytes, 0, 1, 1); /* This is the valid bit. */
	bits_put(bytes, 1, 1, 1); /* The committed bucket overflows into the excess bucket. */
	bits_put(bytes, 2, 2, DEVICE_GREEN);
	/*
	 * An inactive meter may write no colour, which reads as red, so it gets an unlimited rate.
	 */
	if (meter->off || meter->passes_red) {
		put_bucket(committed, UINT64_MAX, UINT64_MAX);
		return;
	}
	put_bucket(committed, meter->cir, meter->cbs);
	if (meter->pir)
		put_bucket(excess, meter->pir - meter->cir, elapsed(meter->cbs, meter->pbs));
	else
		put_bucket(excess, 0, meter->ebs);
}

/* The device fills in the lengths, the checksum and the source port. */
size_t encode_tunnel(uint8_t bytes[TUNNEL_HEADER_MAX], const struct rule_encap *encap)
{
	uint8_t *ip = bytes + ETHER_HDR_LEN;
	uint8_t *udp = ip + (encap->ipv6 ? IPV6_HEADER_SIZE : IPV4_HEADER_SIZE);
	uint8_t *vxlan = udp + UDP_HEADER_SIZE;
	size_t size = encap->ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);

	if (encap->kind != ENCAP_VXLAN) {
		memcpy(bytes, encap->header, encap->header_len);
		return encap->header_len;
	}
	memset(bytes, 0, TUNNEL_HEADER_MAX);
	memcpy(bytes, encap->eth_dst, ETHER_ADDR_LEN);
	memcpy(bytes + ETHER_ADDR_LEN, encap->eth_src, ETHER_ADDR_LEN);
	bits_put(bytes, 96, 16, encap->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	ip[0] = encap->ipv6 ? 0x60 : 0x45;
	ip[encap->ipv6 ? 6 : 9] = IPPROTO_UDP;
	ip[encap->ipv6 ? 7 : 8] = encap->ttl;
	memcpy(udp - 2 * size, encap->src, size);
	memcpy(udp - size, encap->dst, size);
	bits_put(udp, 16, 16, encap->port);
	vxlan[0] = VXLAN_HAS_ID;
	bits_put(vxlan, 32, 24, encap->id);
	return (size_t)(vxlan + 8 - bytes);
}
