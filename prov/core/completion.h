/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_COMPLETION_H
#define PROV_CORE_COMPLETION_H

/*
 * This is the full path (see full_path.h) of CQ entries. It matches each to its pending transfer,
 * times it and tells the hooks.
 */

#include "prov/core/cq.h"

/* Completes the entries that a read returned, from index first on. */
void complete_entries(struct cq *cq, struct fiscope_op *read, size_t first);
void complete_error(struct cq *cq, struct fiscope_op *read);
/* Retires the transfers that are pending on an endpoint which has closed. */
void abandon_transfers(struct pending_table *table, bool receives, struct fiscope_op *close);

#endif
