/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_MLX5_ENCODE_H
#define SRC_PACKET_MLX5_ENCODE_H

/* Encodes matches, rewrites, meters and tunnel headers in the device's own formats. */

#include "src/packet/frame.h"

#define MATCH_SIZE 256 /* This covers the outer, misc, inner and misc2 parts. */
#define METER_SIZE 32
#define TUNNEL_HEADER_MAX 128
#define REWRITES_MAX 16
#define WIRE_VPORT 0xffff

struct device_match {
	uint8_t criteria;
	uint8_t mask[MATCH_SIZE];
	uint8_t value[MATCH_SIZE];
};

struct device_rewrites {
	size_t count;
	uint64_t list[REWRITES_MAX];
};

enum match_reader { ENCODE_FOR_DIRECT_RULES, ENCODE_FOR_FIRMWARE };

/* These add to a match that started as zeroes. */
void encode_match(struct device_match *match, const struct packet_match *from,
		  enum match_reader reader);
void encode_qp(struct device_match *match, uint32_t qp);
void encode_source_port(struct device_match *match, uint16_t vport);
void encode_red(struct device_match *match, unsigned int reg_c);

/* Returns false if the list of rewrites is full. */
bool encode_set(struct device_rewrites *rewrites, const struct rule_term *term,
		unsigned int ip_version);
void encode_meter(uint8_t bytes[METER_SIZE], const struct rule_meter *meter);
/* Returns the length. */
size_t encode_tunnel(uint8_t bytes[TUNNEL_HEADER_MAX], const struct rule_encap *encap);

#endif
