/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the addresses and providers from which a reader works out who talked to whom. */

#include "prov/core/libfabric.h"
#include "prov/perf/parts.h"
#include "src/text/text.h"

/* This bounds the record of a process that keeps opening endpoints. */
#define MAX_NAMES 4096

void identity_name(const struct fiscope_event *event)
{
	static unsigned int names;
	const struct fiscope_peer *name = event->address;
	struct record_peer block = { .addr_format = name->addr_format,
				     .fi_addr = name->fi_addr,
				     .len = (uint32_t)name->len,
				     .inner = event->obj->inner };
	uint64_t key =
		block_key(BLOCK_NAME, event->obj->inner, hash_bytes(name->address, name->len));

	if (writer_find(key) || LOAD(names) >= MAX_NAMES)
		return;
	ATOMIC_ADD(names, 1);
	writer_intern(key,
		      NEW_BLOCK(BLOCK_NAME, block, .tail = name->address, .tail_size = name->len));
}

static struct record_domain *domain_of(const struct fiscope_obj *obj)
{
	struct record_domain block = { .inner = obj->inner };

	TEXT_COPY(block.provider, obj->provider);
	TEXT_COPY(block.name, obj->domain);
	return writer_intern(block_key(BLOCK_DOMAIN, 0, hash_bytes(&block, sizeof(block))),
			     NEW_BLOCK(BLOCK_DOMAIN, block));
}

void identity_domain(const struct fiscope_obj *domain)
{
	STORE(writer_header()->libfabric_version, fiscope_libfabric()->version());
	mpi_describe();
	domain_of(domain);
}

uint32_t identity_carrier(const struct fiscope_obj *ep)
{
	struct record_domain *carrier = domain_of(ep);
	uint32_t number = 0;

	WRITER_EACH (record_domain, domain, BLOCK_DOMAIN) {
		number++;
		if (domain == carrier) {
			STORE(carrier->carried, 1);
			return number;
		}
	}
	return 0;
}
