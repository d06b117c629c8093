/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_FRAME_H
#define SRC_PACKET_FRAME_H

/* Represents the fields of a frame as numbers, and knows where they lie in it. */

#include "src/rules/rule.h"

#define ROCE_PORT 4791
#define ETHERTYPE_ROCE_V1 0x8915
#define UDP_HEADER_SIZE 8
#define IPV6_HEADER_SIZE 40

typedef unsigned __int128 field_bits;

struct masked {
	field_bits value;
	field_bits mask; /* The mask is 0 for a field that is not matched. */
};

/* A match holds a rule's terms, and all that they imply. */
struct packet_match {
	struct masked fields[FIELD_COUNT];
	unsigned int ip_version; /* The version is 0 if the frame need not be IP. */
	bool udp;
	bool tagged;
	bool own_qps;
};

enum frame_layer { LAYER_ETHERNET, LAYER_VLAN, LAYER_IP, LAYER_UDP };

struct frame_position {
	enum frame_layer layer;
	unsigned int bit; /* Bits count from the start of the layer. */
};

struct frame_position frame_position_of(enum rule_field field, unsigned int ip_version);
struct masked masked_of(const struct rule_term *term);
field_bits all_bits_of(enum rule_field field);
bool masked_admits(struct masked masked, uint64_t value);
/* These return whether some matching frames are RoCE, and whether all are. */
bool match_admits_roce(const struct packet_match *match);
bool match_is_only_roce(const struct packet_match *match);
/* Returns whether some frame may match both. */
bool matches_overlap(const struct packet_match *a, const struct packet_match *b);

/* Bits count from the top of the first byte, as on the wire and in device specifications. */
void bits_put(void *bytes, unsigned int bit, unsigned int width, field_bits value);
field_bits bits_get(const void *bytes, unsigned int bit, unsigned int width);

/* These are the 32-bit words of a header that a field lies in, in host order. */
struct frame_words {
	unsigned int offset; /* The first word is this many bytes into the layer. */
	unsigned int count;
	uint32_t value[4];
	uint32_t mask[4];
};

struct frame_words frame_words_of(enum rule_field field, unsigned int ip_version,
				  struct masked masked);

#endif
