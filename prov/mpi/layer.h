/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_LAYER_H
#define PROV_MPI_LAYER_H

/* The state that the whole MPI layer shares. */

#include <pthread.h>

#include "prov/mpi/abi.h"

enum phase {
	PHASE_WAITING, /* No wrapper has been called. */
	PHASE_STARTING, /* The record is open, but MPI_Init may not have ended. */
	PHASE_RUNNING,
	PHASE_OVER, /* Wrappers only pass calls on. */
};

struct layer {
	enum phase phase;
	bool is_shared; /* More than one thread may call MPI, so the lock is taken. */
	bool has_many_threads; /* More than one has done so. */
	bool has_world; /* A job that uses only MPI Sessions has no MPI_COMM_WORLD. */
	struct record_mpi_layer *record; /* NULL until the layer is used */
	uint64_t clock_scale;
	pthread_mutex_t lock; /* for all but a thread's own call paths */
	struct dl_phdr_info library;
	enum mpi_attachment attachment;
	uint64_t loaded_in_mpi; /* when, on the monotonic clock, if an MPI call loaded the layer */
};

extern struct layer layer __attribute__((visibility("hidden")));

/* Adds the layer's block to the record, unless it is there. */
void layer_open_record(void);
void layer_set_flag(enum mpi_layer_flag flag);
/* Allocates zeroed memory, and notes in the record if there is none. */
void *layer_allocate(size_t size);
/* The same for a block of the record, which starts as a copy of the given one. */
void *layer_append(enum block_type type, const void *start, size_t size);
/* Gives a block new contents. A reader skips it meanwhile. */
void layer_rewrite(struct block *block, const void *start, size_t size);

#endif
