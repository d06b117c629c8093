/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_POLL_H
#define PROV_CORE_POLL_H

/* This is the fast path (see full_path.h) of the calls that applications spin on. */

#include <fiscope/hook.h>

ssize_t fast_CQ_READ(struct fid_cq *self, void *entries, size_t count);
ssize_t fast_CQ_READFROM(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources);
uint64_t fast_CNTR_READ(struct fid_cntr *self);

#endif
