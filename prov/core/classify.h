/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CLASSIFY_H
#define PROV_CORE_CLASSIFY_H

/* Works out who a transfer is with, and whether and how it will complete. */

#include "prov/core/endpoint.h"

/* From libfabric 1.20: a receive's source is the handle of an authorization key. */
#define AUTH_KEY (1ULL << 57)
/* The flags of a call, but for FI_COMPLETION, that its kind depends on. */
#define UNUSUAL_FLAGS (FI_MULTICAST | FI_MULTI_RECV | FI_PEEK | FI_DISCARD | AUTH_KEY)

/* The key of any transfer's kind; that of a usual one is kind_key(). */
ALWAYS_INLINE uint64_t classify_key(enum fiscope_op_code code, enum fiscope_op_code cause,
				    unsigned int traits, const struct post *post)
{
	uint64_t key = kind_key(code, traits, post), rest;

	if (likely(!(post->flags & UNUSUAL_FLAGS) && !cause && !(post->len >> 62)))
		return key;
	rest = (uint64_t)cause << 6 | post->len >> 62 << 4 | !!(post->flags & FI_MULTICAST) << 3 |
	       !!(post->flags & FI_MULTI_RECV) << 2 |
	       !!(post->flags & (FI_PEEK | FI_DISCARD)) << 1 | !!(post->flags & AUTH_KEY);
	return key + 2 * (rest << VARIANT_UNUSUAL_SHIFT);
}

/* Sets op->peer, and returns all of the transfer's kind but its key and its totals. */
struct kind classify(struct fiscope_op *op);

#endif
