/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_PACKET_STANDIN_H
#define FABTESTS_PACKET_STANDIN_H

/*
 * Preloaded, this stands in for libibverbs and libmlx5 with two devices, mlx5_standin and
 * other_standin. It ends the program at any call that their manuals or their source forbid, and at
 * an exit that leaves an object behind. It writes each call to STANDIN_LOG as a line of JSON.
 * With STANDIN_FAIL=N, the Nth making of an object fails with ENOMEM.
 */

#include <infiniband/mlx5dv.h>

#include "src/base.h"

#define USES_MAX 40

enum kind {
	KIND_CONTEXT,
	KIND_PD,
	KIND_CQ,
	KIND_QP,
	KIND_COUNTERS,
	KIND_FLOW,
	KIND_DEVX_COUNTER,
	KIND_TIR,
	KIND_DOMAIN,
	KIND_TABLE,
	KIND_MATCHER,
	KIND_RULE,
	KIND_ACTION,
};

/* Any object. The handle that the caller gets points into the union. */
struct thing {
	union {
		struct verbs_context context;
		struct ibv_pd pd;
		struct ibv_cq cq;
		struct ibv_qp qp;
		struct ibv_counters counters;
		struct ibv_flow flow;
	};
	enum kind kind;
	unsigned int id;
	unsigned int users;
	struct thing *uses[USES_MAX]; /* the first is its parent */
	size_t use_count;
	unsigned int type; /* of a domain or an action; a context's flags */
	uint32_t number; /* a table's level, a matcher's priority or criteria, a meter's register */
	uint32_t points[2]; /* what counters hold at each index, plus 1 */
	size_t size;
	uint8_t bytes[512]; /* a matcher's mask, a rule's value */
	struct thing *next;
};

extern struct thing *things;

_Noreturn void violation(const char *function, const char *rule);
#define RULE(condition) ((condition) ? (void)0 : violation(__func__, #condition))

/* NULL, with errno, if this is the call that is to fail. */
struct thing *thing_make(enum kind kind, struct thing *parent, const char *call);
struct thing *thing_of(const void *handle, enum kind kind);
void thing_use(struct thing *thing, struct thing *used);
int thing_destroy(const void *handle, enum kind kind);

/* These add to the line of the latest call. */
void log_call(const char *call, const struct thing *thing);
void log_number(const char *key, uint64_t value);
void log_bytes(const char *key, const void *bytes, size_t size);

#endif
