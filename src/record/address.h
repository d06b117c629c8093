/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ADDRESS_H
#define SRC_RECORD_ADDRESS_H

/* Fabric addresses, less all that differs between fi_getname() and fi_av_lookup(). */

#include "src/base/base.h"

enum address_reach {
	ADDRESS_UNKNOWN, /* the provider would not tell */
	ADDRESS_GLOBAL,
	ADDRESS_LOCAL, /* loopback or shared memory: means something else on each host */
	ADDRESS_WILDCARD, /* a port on every interface of its host */
};

struct address {
	uint64_t hash;
	uint16_t port; /* 0 unless it is an IP address */
	enum address_reach reach;
	char text[64]; /* printable */
};

struct address address_parse(uint32_t addr_format, const void *bytes, size_t len);

#endif
