/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_SETUP_PARTS_H
#define PROV_PERF_SETUP_PARTS_H

/* This header declares the parts of perf that write the blocks of src/record/setup.h. */

#include "prov/perf/parts.h"
#include "src/record/setup.h"

/* setup.c passes perf's events to the other parts. */

/*
 * This runs when libfabric or fiscope's LD_PRELOAD library loads the hook. libfabric then holds its
 * own lock.
 */
void setup_loaded(void);
void setup_start(void);
void setup_opened(const struct fiscope_obj *obj, const struct fiscope_op *op);
void setup_closed(const struct fiscope_obj *obj);
void setup_transfer_ends(struct fiscope_op *op);
void setup_tick(uint64_t now);
void setup_forked(void);

/* variables.c */
/* asks_libfabric may be true only once libfabric has finished loading its providers. */
void variables_record(bool asks_libfabric);

/* limits.c */
void limits_opened(const struct fiscope_obj *obj, const struct fiscope_op *op);
void limits_closed(const struct fiscope_obj *obj);

/* peaks.c */
void peaks_add_ring(const struct record_transfer *entries, size_t count);
void peaks_transfer_ends(struct fiscope_op *op);
void peaks_tick(uint64_t now);
void peaks_forked(void);

/* startup.c */
void startup_libfabric_begins(void);
void startup_record(void);
void startup_opened(const struct fiscope_obj *obj);
void startup_transferred(void);
void startup_forked(void);
/* Appends a line to the file that START_LOG_VARIABLE names, if the process has no record yet. */
void startup_log(const char *format, ...) PRINTF(1, 2);

/* warnings.c */
void warnings_intercept(void);
/* Moves the warnings that were kept so far into the record, once there is one. */
void warnings_record(void);
void warnings_forked(void);

#endif
