/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/layer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "prov/perf/writer.h"
#include "src/system/system.h"

struct layer layer = { .lock = PTHREAD_MUTEX_INITIALIZER };

void layer_open_record(void)
{
	struct record_mpi_layer fresh = { .attachment = layer.attachment, .rank = -1, .size = -1 };

	if (layer.loaded_in_mpi) {
		fresh.flags = LAYER_LOADED_IN_INIT;
		fresh.init_began =
			elapsed(clock_ns(CLOCK_MONOTONIC) - layer.loaded_in_mpi, fiscope_now());
	}
	STORE_RELEASE(layer.record, writer_intern(block_key(BLOCK_MPI_LAYER, 0, 0),
						  NEW_BLOCK(BLOCK_MPI_LAYER, fresh)));
}

void layer_set_flag(enum mpi_layer_flag flag)
{
	__atomic_fetch_or(&layer.record->flags, flag, __ATOMIC_RELAXED);
}

static void *noting_failure(void *memory)
{
	if (!memory)
		layer_set_flag(LAYER_INCOMPLETE);
	return memory;
}

void *layer_allocate(size_t size)
{
	int error = errno;
	void *memory = calloc(1, size);

	if (!memory)
		fiscope_warn("mpi-unrecorded", "out of memory: some MPI calls are not recorded");
	errno = error;
	return noting_failure(memory);
}

void *layer_append(enum block_type type, const void *start, size_t size)
{
	return noting_failure(writer_append(
		&(struct new_block){ .type = type, .fixed = start, .fixed_size = size }));
}

void layer_rewrite(struct block *block, const void *start, size_t size)
{
	uint32_t type = block->type;

	STORE(block->type, BLOCK_NONE);
	RELEASE_FENCE();
	memcpy(block + 1, (const struct block *)start + 1, size - sizeof(*block));
	STORE_RELEASE(block->type, type);
}
