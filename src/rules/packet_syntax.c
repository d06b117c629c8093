/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the syntax that only rules on packets have. */

#include <arpa/inet.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <string.h>

#include "src/rules/syntax.h"

#define VXLAN_PORT 4789
#define DEFAULT_TTL 64
#define LONGEST_HEADER 128
#define HEX_DIGITS "0123456789abcdefABCDEF"

static bool read_backend(struct parser *parser, struct rule_place *place)
{
	for (place->backend = BACKEND_TC; place->backend <= BACKEND_AUTO; place->backend++)
		if (take_keyword(parser, rule_backend_names[place->backend]))
			return true;
	place->backend = BACKEND_AUTO;
	return parser_expected(parser, "a back end", closest_keyword(parser, "tc|verbs|mlx5").text,
			       "use tc, verbs or mlx5");
}

static bool read_place_options(struct parser *parser, struct rule_place *place)
{
	for (uint64_t port;;) {
		if (take_key(parser, "via")) {
			if (!read_backend(parser, place))
				return false;
		} else if (take_key(parser, "port")) {
			if (!read_number(parser, "a port", UINT8_MAX, &port))
				return false;
			place->port = (uint32_t)port;
		} else if (take_keyword(parser, "fdb")) {
			place->fdb = true;
		} else if (take_keyword(parser, "offload")) {
			place->offload = true;
		} else if (take_keyword(parser, "force")) {
			place->force = true;
		} else if (take_keyword(parser, "own-qps")) {
			place->own_qps = true;
		} else {
			return true;
		}
	}
}

bool read_place(struct parser *parser)
{
	struct rule_place *place = parser_keep(parser, NULL, sizeof(*place));

	if (!place)
		return false;
	place->backend = BACKEND_AUTO;
	parser->rule->place = place;
	if (!read_text(parser, "a device", &place->device))
		return false;
	if (take_keyword(parser, "egress"))
		place->direction = DIRECTION_EGRESS;
	else if (!take_keyword(parser, "ingress") && !peek_keyword(parser, "fdb"))
		return parser_expected(parser, "a direction",
				       closest_keyword(parser, "ingress|egress").text,
				       "write 'on DEVICE ingress' or 'on DEVICE egress'");
	return read_place_options(parser, place);
}

static bool take_address(struct parser *parser, enum field_type type, uint8_t *address)
{
	struct word word = peek_word(parser);
	size_t len = strcspn(word.text, "/");

	word.text[len] = '\0';
	if (type == TYPE_MAC ?
		    !ether_aton_r(word.text, (struct ether_addr *)address) :
		    inet_pton(type == TYPE_IPV4 ? AF_INET : AF_INET6, word.text, address) != 1)
		return false;
	parser->at += len;
	return true;
}

static bool read_one_address(struct parser *parser, enum field_type type, uint8_t *address)
{
	return take_address(parser, type, address) ||
	       parser_expected(parser, "an address", NULL,
			       type == TYPE_MAC	 ? "write it like 02:00:00:00:00:01" :
			       type == TYPE_IPV4 ? "write it like 10.0.0.1" :
						   "write it like fe80::1");
}

bool read_address(struct parser *parser, enum field_type type, union rule_value *value)
{
	uint64_t bits = type == TYPE_MAC ? 48 : type == TYPE_IPV4 ? 32 : 128;

	if (!read_one_address(parser, type, value->address))
		return false;
	if (take_symbol(parser, "/")) {
		if (take_address(parser, type, value->address_mask))
			bits = 0;
		else if (!read_number(parser, "a prefix length", bits, &bits))
			return false;
	}
	for (size_t bit = 0; bit < bits; bit++)
		value->address_mask[bit / 8] |= 0x80 >> bit % 8;
	for (size_t i = 0; i < RULE_ADDRESS_SIZE; i++)
		value->address[i] &= value->address_mask[i];
	return true;
}

static bool read_header(struct parser *parser, struct rule_encap *encap)
{
	const char *start = parser_skip(parser);
	size_t digits = strspn(start, HEX_DIGITS);
	uint8_t header[LONGEST_HEADER];

	if (!digits || digits % 2 || digits / 2 > sizeof(header))
		return parser_expected(parser, "a header", NULL,
				       "give up to 128 bytes, as two hexadecimal digits each");
	for (size_t i = 0; i < digits / 2; i++)
		header[i] =
			(uint8_t)strtoul((char[]){ start[2 * i], start[2 * i + 1], 0 }, NULL, 16);
	parser->at += digits;
	encap->header_len = digits / 2;
	encap->header = parser_keep(parser, header, encap->header_len);
	return encap->header;
}

static bool read_vxlan(struct parser *parser, struct rule_encap *encap)
{
	uint64_t id = UINT64_MAX, port = VXLAN_PORT, ttl = DEFAULT_TTL;
	const char *start = parser_skip(parser);
	bool good = true, has_src = false, has_dst = false;

	while (good) {
		bool is_src = take_key(parser, "src");

		if (is_src || take_key(parser, "dst")) {
			if (!has_src && !has_dst)
				encap->ipv6 = strchr(peek_word(parser).text, ':');
			*(is_src ? &has_src : &has_dst) = true;
			good = read_one_address(parser, encap->ipv6 ? TYPE_IPV6 : TYPE_IPV4,
						is_src ? encap->src : encap->dst);
		} else if (take_key(parser, "id|vni")) {
			good = read_number(parser, "a tunnel's id", (1 << 24) - 1, &id);
		} else if (take_key(parser, "port")) {
			good = read_number(parser, "a port", UINT16_MAX, &port);
		} else if (take_key(parser, "ttl")) {
			good = read_number(parser, "ttl", UINT8_MAX, &ttl);
		} else if (take_key(parser, "eth.src")) {
			good = read_one_address(parser, TYPE_MAC, encap->eth_src);
		} else if (take_key(parser, "eth.dst")) {
			good = read_one_address(parser, TYPE_MAC, encap->eth_dst);
		} else {
			break;
		}
	}
	if (good && (id == UINT64_MAX || !has_src || !has_dst))
		return parser_fail(parser, start,
				   "a tunnel needs id, src and dst; write it like '%s'",
				   rule_actions[ACTION_ENCAP].usage);
	encap->id = (uint32_t)id;
	encap->port = (uint16_t)port;
	encap->ttl = (uint8_t)ttl;
	return good;
}

static bool read_tunnel(struct parser *parser, const struct rule_encap **kept)
{
	struct rule_encap *encap = parser_keep(parser, NULL, sizeof(*encap));

	*kept = encap;
	if (!encap)
		return false;
	if (take_keyword(parser, "vxlan"))
		return read_vxlan(parser, encap);
	encap->kind = peek_keyword(parser, "l2") ? ENCAP_RAW_L2 : ENCAP_RAW_L3;
	if (take_keyword(parser, "l2|l3"))
		return read_header(parser, encap);
	return parser_expected(parser, "a kind of tunnel", NULL, "use vxlan, l2 or l3");
}

bool read_encap(struct parser *parser, struct rule_action *action)
{
	return read_tunnel(parser, &action->encap);
}

bool read_decap(struct parser *parser, struct rule_action *action)
{
	struct rule_encap encap = { .kind = ENCAP_RAW_L3 };

	if (parser_at_end(parser) || *parser->at == ',' || peek_action(parser))
		return true;
	return read_header(parser, &encap) &&
	       (action->encap = parser_keep(parser, &encap, sizeof(encap)));
}

bool read_packet_dest(struct parser *parser, struct rule_dest *dest)
{
	bool good;

	if (take_key(parser, "vport")) {
		dest->kind = DEST_VPORT;
		good = read_number(parser, "a vport", UINT16_MAX, &dest->number);
	} else if (take_key(parser, "ibport")) {
		dest->kind = DEST_IB_PORT;
		good = read_number(parser, "a port", UINT32_MAX, &dest->number);
	} else if (take_key(parser, "table")) {
		dest->kind = DEST_TABLE;
		good = read_table_name(parser, &dest->name);
	} else {
		dest->kind = take_symbol(parser, "@") ? DEST_OBJECT : DEST_DEVICE;
		good = read_text(parser, "a destination", &dest->name);
	}
	return good && (!take_keyword(parser, "encap") || read_tunnel(parser, &dest->encap));
}

bool read_push_vlan(struct parser *parser, struct rule_action *action)
{
	uint64_t id, prio = 0, ethertype = ETHERTYPE_VLAN;

	if (!read_number(parser, "a VLAN", field_mask(FIELD_VLAN_ID), &id) ||
	    (take_key(parser, "prio|pcp") &&
	     !read_number(parser, "a priority", field_mask(FIELD_VLAN_PRIO), &prio)) ||
	    (take_key(parser, "type") && !read_number(parser, "a type", UINT16_MAX, &ethertype)))
		return false;
	action->vlan.id = (uint16_t)id;
	action->vlan.prio = (uint8_t)prio;
	action->vlan.ethertype = (uint16_t)ethertype;
	return true;
}
