/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_PACKET_STANDIN_H
#define FABTESTS_PACKET_STANDIN_H

/*
 * Preloaded, this stands in for libibverbs and libmlx5 with the devices mlx5_standin, mlx4_standin,
 * other_standin and the InfiniBand mlx5_ib. It ends the program at any call that their manuals,
 * their source or the kernel's drivers forbid or would ignore, and at an exit that leaves an object
 * behind. It writes each call to STANDIN_LOG as a line of JSON.
 *
 *   STANDIN_FAIL=N      the Nth making of an object fails with ENOMEM
 *   STANDIN_STALL=N     the first reading of verbs counters outside the main thread takes N seconds,
 *                       and later ones find one more frame
 *   STANDIN_LACKS=A,B   of connectx6dx, anchors, roce, roce-rewrite, a capability such as
 *                       CAP_SYS_RAWIO, or, for a faulty device, loopback-steering, working-anchors
 */

#include <infiniband/mlx5dv.h>

#include "src/base/base.h"

#define USES_MAX 40
#define ROOT_PRIORITIES 16
#define METER_REGISTERS 0x28 /* reg_c_3 and reg_c_5 */
#define UPLINK_VPORT 0xffff

enum kind {
	KIND_CONTEXT,
	KIND_PD,
	KIND_CQ,
	KIND_QP,
	KIND_CHANNEL,
	KIND_MR,
	KIND_AH,
	KIND_COUNTERS,
	KIND_FLOW,
	KIND_DEVX_COUNTER,
	KIND_TIR,
	KIND_DEVX_TABLE,
	KIND_DEVX_GROUP,
	KIND_DEVX_ENTRY,
	KIND_ANCHOR,
	KIND_FLOW_MATCHER,
	KIND_FLOW_ACTION,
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
		struct ibv_comp_channel channel;
		struct ibv_mr mr;
		struct ibv_counters counters;
		struct ibv_flow flow;
		struct ibv_flow_action flow_action;
		struct mlx5dv_steering_anchor anchor;
	};
	enum kind kind;
	unsigned int id;
	unsigned int users;
	struct thing *uses[USES_MAX]; /* the first is its parent */
	size_t use_count;
	unsigned int type; /* of a domain or an action; a context's flags */
	uint32_t number; /* a table's level, a matcher's priority or criteria, a meter's register */
	uint32_t points[2]; /* what counters hold at each index, plus 1 */
	ino_t inode; /* of a context's descriptors */
	size_t size;
	uint8_t bytes[512]; /* a matcher's mask, a rule's value */
	struct thing *next;
};

extern struct thing *things;
extern bool has_sent_frames;
extern const struct ibv_context_ops traffic_ops;

bool lacks(const char *what);

_Noreturn void violation(const char *function, const char *rule);
#define RULE(condition) ((condition) ? (void)0 : violation(__func__, #condition))

/* NULL, with errno, if this is the call that is to fail. */
struct thing *thing_make(enum kind kind, struct thing *parent, const char *call);
struct thing *thing_of(const void *handle, enum kind kind);
void thing_use(struct thing *thing, struct thing *used);
int thing_destroy(const void *handle, enum kind kind);

struct thing *devx_context(struct ibv_context *context);
/* A call on any object writes to its context's descriptor. */
void check_descriptors(const struct thing *thing);

/* For a matcher, and for a rule or flow whose parent that is. */
void take_mask(struct thing *matcher, const struct mlx5dv_flow_match_parameters *mask,
	       uint8_t criteria);
void take_value(struct thing *rule, const struct mlx5dv_flow_match_parameters *value);
unsigned int ip_version(const struct thing *matcher_or_rule);

/* These add to the line of the latest call. */
void log_call(const char *call, const struct thing *thing);
void log_number(const char *key, uint64_t value);
void log_bytes(const char *key, const void *bytes, size_t size);

#endif
