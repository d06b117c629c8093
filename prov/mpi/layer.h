/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_LAYER_H
#define PROV_MPI_LAYER_H

/* This header holds the shared state of the MPI layer, the part of fiscope that wraps MPI calls. */

#include <float.h>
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
	bool has_many_threads; /* More than one thread has called MPI. */
	bool has_world; /* A job that uses only MPI Sessions has no MPI_COMM_WORLD. */
	struct record_mpi_layer *record; /* The record is NULL until the layer is used. */
	uint64_t clock_scale;
	/* The lock guards all of the layer's state but each thread's sites and computing. */
	pthread_mutex_t lock;
	struct dl_phdr_info library;
	enum mpi_attachment attachment;
	uint64_t loaded_in_mpi; /* If an MPI call loaded the layer, this is the monotonic time. */
};

extern struct layer layer __attribute__((visibility("hidden")));

/* Drops the bits that a float cannot hold, since rounding would raise FE_INEXACT in the job. */
static inline float exact_float(uint64_t value)
{
	int excess = 64 - __builtin_clzll(value | 1) - FLT_MANT_DIG;

	return (float)(excess > 0 ? value >> excess << excess : value);
}

/* Adds the layer's block to the record, unless it is there. */
void layer_open_record(void);
void layer_set_flag(enum mpi_layer_flag flag);
/* Allocates zeroed memory, and notes in the record if that fails. */
void *layer_allocate(size_t size);
/* Appends a copy of a block to the record, and notes in the record if that fails. */
void *layer_append(enum block_type type, const void *start, size_t size);
/* Gives a block new contents. A reader skips it meanwhile. */
void layer_rewrite(struct block *block, const void *start, size_t size);

#endif
