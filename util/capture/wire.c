/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/capture/wire.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

#define ETHERTYPE_ROCE_V1 0x8915
#define ETHERTYPE_QINQ 0x88a8

enum { VLAN_SIZE = 4, IPV4_SIZE = 20, UDP_SIZE = 8, BTH_SIZE = 12, DETH_SIZE = 8 };
/* InfiniBand's global route header has the layout of IPv6's. */
enum { GRH_SIZE = 40 };
enum { TRANSPORT_UD = 3 };

struct cursor {
	const uint8_t *at;
	size_t left;
};

static const uint8_t *take(struct cursor *cursor, size_t len)
{
	if (cursor->left < len)
		return NULL;
	cursor->left -= len;
	cursor->at += len;
	return cursor->at - len;
}

static uint32_t big_endian(const uint8_t *bytes, size_t len)
{
	uint32_t value = 0;

	while (len--)
		value = value << 8 | *bytes++;
	return value;
}

static void set_addresses(struct wire_packet *packet, const uint8_t *from, const uint8_t *to,
			  size_t len)
{
	memcpy(packet->from.bytes, from, len);
	memcpy(packet->to.bytes, to, len);
}

static bool parse_transport(struct wire_packet *packet, struct cursor *cursor)
{
	const uint8_t *bth = take(cursor, BTH_SIZE), *deth;

	if (!bth)
		return false;
	packet->to_qp = big_endian(bth + 5, 3);
	if (bth[0] >> 5 == TRANSPORT_UD && (deth = take(cursor, DETH_SIZE)))
		packet->from_qp = big_endian(deth + 5, 3);
	return true;
}

static bool parse_udp(struct wire_packet *packet, struct cursor *cursor)
{
	const uint8_t *udp = take(cursor, UDP_SIZE);

	return udp && big_endian(udp + 2, 2) == ROCE_UDP_PORT && parse_transport(packet, cursor);
}

static const uint8_t *parse_grh(struct wire_packet *packet, struct cursor *cursor)
{
	const uint8_t *grh = take(cursor, GRH_SIZE);

	if (grh)
		set_addresses(packet, grh + 8, grh + 24, sizeof(struct in6_addr));
	return grh;
}

static bool parse_ipv4(struct wire_packet *packet, struct cursor *cursor)
{
	const uint8_t *ip = take(cursor, IPV4_SIZE);
	size_t size = ip ? (size_t)(ip[0] & 0xf) * 4 : 0;

	if (size < IPV4_SIZE || !take(cursor, size - IPV4_SIZE))
		return false;
	set_addresses(packet, ip + 12, ip + 16, sizeof(struct in_addr));
	/* A later fragment has no UDP header. */
	return ip[9] == IPPROTO_UDP && !(big_endian(ip + 6, 2) & 0x1fff) &&
	       parse_udp(packet, cursor);
}

static bool parse_ethernet(struct wire_packet *packet, struct cursor *cursor)
{
	const uint8_t *grh;

	for (size_t size = ETHER_HDR_LEN; take(cursor, size); size = VLAN_SIZE) {
		switch (big_endian(cursor->at - ETHER_TYPE_LEN, ETHER_TYPE_LEN)) {
		case ETHERTYPE_VLAN:
		case ETHERTYPE_QINQ:
			continue;
		case ETHERTYPE_IP:
			return parse_ipv4(packet, cursor);
		case ETHERTYPE_IPV6:
			grh = parse_grh(packet, cursor);
			return grh && grh[6] == IPPROTO_UDP && parse_udp(packet, cursor);
		case ETHERTYPE_ROCE_V1:
			return parse_grh(packet, cursor) && parse_transport(packet, cursor);
		default:
			return false;
		}
	}
	return false;
}

bool wire_parse(struct wire_packet *packet, const uint8_t *bytes, size_t len)
{
	struct cursor cursor = { bytes, len };

	*packet = (struct wire_packet){ .to_qp = NO_QP, .from_qp = NO_QP };
	return parse_ethernet(packet, &cursor);
}
