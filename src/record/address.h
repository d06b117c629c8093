/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ADDRESS_H
#define SRC_RECORD_ADDRESS_H

/* Normalises fabric addresses, so that fi_getname() and fi_av_lookup() give equal results. */

#include "src/base/base.h"

enum address_reach {
	ADDRESS_UNKNOWN, /* The provider returned no address. */
	ADDRESS_GLOBAL,
	ADDRESS_LOCAL, /* The address (loopback, shared memory) is unique only within its host. */
	ADDRESS_WILDCARD, /* The address names a port on every interface of its host. */
};

struct address {
	uint64_t hash;
	uint16_t port; /* The port is 0 unless this is an IP address. */
	enum address_reach reach;
	char text[64]; /* The text has only printable characters. */
};

struct address address_parse(uint32_t addr_format, const void *bytes, size_t len);

#endif
