/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TRANSFER_ENTRIES_H
#define PROV_CORE_TRANSFER_ENTRIES_H

/*
 * These functions go in an endpoint's ops tables. Each transfer has two paths:
 *
 *   fast_     counts and tracks the call and runs no hook, or else hands it to full_
 *   full_     builds a struct fiscope_op, and runs the hooks' callbacks around the call
 *
 * watched_ calls either, or the provider, and then the hooks' posted callbacks.
 */

#include "prov/core/args.h"
#include "prov/core/obj.h"

#define DECLARE_TRANSFER(id, name, table, slot, traits, shape, ...)             \
	ssize_t fast_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)); \
	ssize_t full_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)); \
	ssize_t watched_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__));
FISCOPE_TRANSFERS(DECLARE_TRANSFER)

#endif
