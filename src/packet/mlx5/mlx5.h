/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_MLX5_MLX5_H
#define SRC_PACKET_MLX5_MLX5_H

/*
 * A site is a domain. The root table sends every frame to the tables of ours, and what comes out
 * of those undecided goes to an exit table, which gives it back.
 */

#include <infiniband/mlx5dv.h>

#include "src/packet/mlx5/encode.h"
#include "src/packet/verbs/context.h"
#include "src/rules/syntax.h"

/* A frame only goes up in level. Each action of a rule may need one. */
#define LEVELS_PER_STEP (RULE_ACTIONS_MAX + 2)
#define LAST_PRIORITY UINT16_MAX

enum object_kind {
	OBJECT_DOMAIN,
	OBJECT_TABLE,
	OBJECT_MATCHER,
	OBJECT_RULE,
	OBJECT_ACTION,
	OBJECT_COUNTER
};

struct object {
	enum object_kind kind;
	void *handle;
};

struct dr_table {
	struct mlx5dv_dr_table *handle; /* NULL until it is made */
	uint32_t level;
};

struct dr_actions {
	size_t count;
	struct mlx5dv_dr_action *list[RULE_ACTIONS_MAX + 2];
};

struct own_qp {
	uint32_t number;
	struct mlx5dv_dr_rule *rule;
};

/* What stays of an entry. */
struct dr_entry {
	struct mlx5dv_devx_obj *counter;
	uint32_t counter_id;
	struct mlx5dv_dr_action *meter;
	struct mlx5dv_dr_table *after_meter;
	/* For an entry that has a rule for each of the job's queue pairs. */
	struct mlx5dv_dr_matcher *matcher;
	struct dr_actions actions;
	struct own_qp *qps;
	size_t qp_count;
};

struct steering {
	struct ibv_context *context;
	bool owns_context;
	struct mlx5dv_dr_domain *domain;
	uint16_t root_priority;
	int meter_reg_c; /* -1 until the device is asked */
	/* Each was made after all that it depends on, so they are destroyed from the last. */
	struct object *objects;
	size_t object_count;
	size_t object_room;
	struct dr_table *tables; /* the first of each of the domain's */
	struct dr_table exit;
	size_t entry_count;
	struct dr_entry entries[];
};

/* The rule that objects are being made for, and that a failure is blamed on. */
struct maker {
	struct packet_site *site;
	struct steering *steering;
	const struct rule *rule;
};

enum mlx5dv_dr_domain_type domain_type_of(const struct packet_site *site);

/* objects.c; these refuse the rule if they return NULL or false. */

/* Takes charge of what the call returned, which may be NULL with errno. */
void *keep(const struct maker *maker, enum object_kind kind, void *handle, const char *call);
#define MAKE(maker, kind, function, ...) keep(maker, kind, function(__VA_ARGS__), #function)
#define MAKE_ACTION(maker, name, ...) \
	MAKE(maker, OBJECT_ACTION, mlx5dv_dr_action_create_##name, __VA_ARGS__)

bool make_table(const struct maker *maker, struct dr_table *table, uint32_t level);
struct mlx5dv_dr_matcher *make_matcher(const struct maker *maker, const struct dr_table *table,
				       uint16_t priority, const struct dr_match *match);
/* The caller keeps it. NULL, with errno, on failure. */
struct mlx5dv_dr_rule *create_rule(struct mlx5dv_dr_matcher *matcher, const struct dr_match *match,
				   struct dr_actions *actions);
/* A matcher with one rule. */
bool make_lone_rule(const struct maker *maker, const struct dr_table *table, uint16_t priority,
		    const struct dr_match *match, struct dr_actions *actions);
/* What the table does with a frame that matches nothing else. The action may be NULL, for failure. */
bool make_default(const struct maker *maker, const struct dr_table *table,
		  struct mlx5dv_dr_action *action);
bool make_counter(const struct maker *maker, struct dr_entry *entry);
bool find_meter_register(const struct maker *maker);
/* These return 0 or a positive errno. */
int read_counter(const struct dr_entry *entry, struct packet_count *count);
int destroy_objects(struct steering *steering);

/* actions.c */

bool check_actions(struct packet_site *site, const struct rule *rule);
/* For a rule in that table. A frame that it does not decide on goes onward, which it may make. */
bool make_actions(const struct maker *maker, size_t entry, const struct dr_table *table,
		  struct dr_table *onward, struct dr_actions *actions);
bool change_meter(struct packet_site *site, size_t entry, const struct rule_meter *meter);

#endif
