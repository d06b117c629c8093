/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FISCOPE_STEER_H
#define FISCOPE_STEER_H

/*
 * Flow rules from within an application, which links to libfabric alone; see fiscope_steer(3).
 *
 *	struct fiscope_steer_ops *steer;
 *
 *	if (!fi_open_ops(&domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL))
 *		steer->add("rule slow match op=tsend peer=3 then delay 200us", NULL, 0);
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FISCOPE_STEER_OPS "fiscope_steer_v1"

/* The totals count from when the rule was installed or last changed. */
struct fiscope_steer_totals {
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
};

enum fiscope_steer_object {
	FISCOPE_STEER_QP, /* The object is a struct ibv_qp. */
	FISCOPE_STEER_TIR, /* The object is a struct mlx5dv_devx_obj. */
};

/*
 * Each function returns 0 or a negative libfabric error, changes the rules atomically, and may be
 * called from any thread. why may be NULL. New functions are added at the end.
 */
struct fiscope_steer_ops {
	size_t size;
	/* A rule that has the name of an installed one replaces it. */
	int (*add)(const char *rules, char *why, size_t why_size);
	int (*replace)(const char *rules, char *why, size_t why_size);
	int (*remove)(const char *name);
	int (*clear)(void);
	int (*query)(const char *name, struct fiscope_steer_totals *totals);
	/* Makes an object of this ibv_context the destination "@name"; NULL forgets the name. */
	int (*name_object)(const char *name, enum fiscope_steer_object kind, void *object,
			   void *ibv_context);
};

#ifdef __cplusplus
}
#endif

#endif
