/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The addresses and providers from which a reader works out who talked to whom. */

#include <dlfcn.h>

#include "prov/perf/perf.h"
#include "src/text.h"

/* A process that opens endpoints without end must not grow without end. */
#define MOST_NAMES 4096

static void *add_address(enum block_type type, uint64_t key, const struct fiscope_peer *peer,
			 bool inner)
{
	struct record_peer block = {
		.id = peer->id,
		.addr_format = peer->addr_format,
		.fi_addr = peer->fi_addr,
		.len = (uint32_t)peer->len,
		.inner = inner,
	};

	return writer_intern(key,
			     DRAFT(type, block, .tail = peer->address, .tail_size = peer->len));
}

void identity_peer(const struct fiscope_peer *peer)
{
	add_address(BLOCK_PEER, block_key(BLOCK_PEER, 0, peer->id), peer, false);
}

void identity_name(const struct fiscope_event *event)
{
	static unsigned int names;
	const struct fiscope_peer *name = event->address;
	uint64_t key =
		block_key(BLOCK_NAME, event->obj->inner, hash_bytes(name->address, name->len));

	if (writer_find(key) || LOAD(names) >= MOST_NAMES)
		return;
	ATOMIC_ADD(names, 1);
	add_address(BLOCK_NAME, key, name, event->obj->inner);
}

/* Each lays its tags out in its own way. */
static enum record_mpi mpi_in_process(void)
{
	if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world"))
		return RECORD_OPEN_MPI;
	if (dlsym(RTLD_DEFAULT, "MPIR_Dup_fn"))
		return RECORD_MPICH;
	dlerror();
	return RECORD_MPI_UNKNOWN;
}

static struct record_domain *domain_of(const struct fiscope_obj *obj)
{
	struct record_domain block = { .inner = obj->inner };

	TEXT_COPY(block.provider, obj->provider);
	TEXT_COPY(block.name, obj->domain);
	return writer_intern(block_key(BLOCK_DOMAIN, 0, hash_bytes(&block, sizeof(block))),
			     DRAFT(BLOCK_DOMAIN, block));
}

void identity_domain(const struct fiscope_obj *domain)
{
	STORE(writer_header()->mpi, mpi_in_process());
	domain_of(domain);
}

void identity_carrier(const struct fiscope_obj *ep)
{
	struct record_domain *domain = domain_of(ep);

	if (domain)
		STORE(domain->carried, 1);
}
