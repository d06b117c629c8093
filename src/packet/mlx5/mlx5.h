/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_MLX5_MLX5_H
#define SRC_PACKET_MLX5_MLX5_H

/*
 * The NIC's own RoCE frames pass its RDMA tables, and all other frames its NIC tables. The
 * e-switch's tables see both. Direct rules reach all but the RDMA tables, so an entry may be
 * installed in two ways.
 *
 * Each kind of table starts with the kernel's chain of 16 root priorities, after which come the
 * kernel's own tables: IPsec, MACsec, tc and the netdev's queues. We take some of those priorities,
 * and return every frame that no rule drops or redirects to the priority after them.
 *
 * Direct rules are libmlx5's mlx5dv_dr interface. src/packet/backend.h defines sites and entries.
 */

#include <infiniband/mlx5dv.h>

#include "src/packet/mlx5/encode.h"
#include "src/packet/verbs/context.h"
#include "src/rules/syntax.h"

#define ROOT_PRIORITIES 16
/*
 * A frame can only jump to a table of a higher level, and each action of a rule may need a table of
 * its own.
 */
#define LEVELS_PER_STEP (RULE_ACTIONS_MAX + 2)
#define LAST_PRIORITY UINT16_MAX

enum object_kind {
	OBJECT_DOMAIN,
	OBJECT_TABLE,
	OBJECT_MATCHER,
	OBJECT_RULE,
	OBJECT_ACTION,
	OBJECT_DEVX,
	OBJECT_ANCHOR,
	OBJECT_FLOW_MATCHER,
	OBJECT_FLOW_ACTION,
	OBJECT_FLOW,
};

struct object {
	enum object_kind kind;
	void *handle;
};

struct counter {
	struct mlx5dv_devx_obj *handle; /* This is NULL if there is no counter. */
	uint32_t id;
};

struct dr_table {
	struct mlx5dv_dr_table *handle; /* This is NULL until the table is created. */
	uint32_t level;
};

struct dr_actions {
	size_t count;
	struct mlx5dv_dr_action *list[RULE_ACTIONS_MAX + 2];
};

/* These are an entry's objects in the tables of direct rules. */
struct dr_entry {
	struct counter counter;
	struct mlx5dv_dr_action *meter;
	struct mlx5dv_dr_table *after_meter;
	struct mlx5dv_dr_matcher *matcher; /* This is NULL if these tables lack the entry. */
	struct dr_actions actions;
};

/* These are an entry's objects in the RDMA tables. */
struct roce_entry {
	struct counter counter;
	struct mlx5dv_flow_matcher *matcher; /* This is NULL if these tables lack the entry. */
	size_t action_count;
	struct mlx5dv_flow_action_attr actions[3];
};

/* An entry with 'own-qps', which limits it to the job's queue pairs, has these objects for each. */
struct own_qp {
	uint32_t number;
	struct mlx5dv_dr_rule *rule;
	struct ibv_flow *flow;
};

struct installed_entry {
	struct dr_entry direct;
	struct roce_entry roce;
	struct own_qp *qps;
	size_t qp_count;
};

struct device_caps {
	bool before_connectx6_dx;
	/* The device has RDMA tables in the site's direction, with every feature that we use. */
	bool has_roce_tables;
	bool rewrites_roce;
	uint8_t last_roce_level;
};

struct priorities {
	enum mlx5dv_flow_table_type type;
	uint16_t first;
	uint16_t count;
};

struct steering {
	struct device_context device;
	struct device_caps caps;
	struct priorities direct_priorities;
	struct priorities roce_priorities;
	/* Each object was created after those it depends on, so they are destroyed in reverse. */
	struct object *objects;
	size_t object_count;
	size_t object_capacity;
	struct mlx5dv_dr_domain *domain; /* This is NULL if no entry is a direct rule. */
	int meter_reg_c; /* This is -1 until the device is asked. */
	struct dr_table *tables; /* Each table of the rule language starts in one of these. */
	struct dr_table exit;
	size_t entry_count;
	struct installed_entry entries[];
};

/* A maker names the rule whose objects are being created, so that an error can name it. */
struct maker {
	struct packet_site *site;
	struct steering *steering;
	const struct rule *rule;
};

static inline bool is_in_roce_tables(const struct packet_site *site,
				     const struct packet_entry *entry)
{
	return !site->domain->place->fdb && match_admits_roce(&entry->match) && !entry->misses_roce;
}

static inline bool is_direct_rule(const struct packet_site *site, const struct packet_entry *entry)
{
	return !is_in_roce_tables(site, entry) || !match_is_only_roce(&entry->match);
}

/* Unless noted, a function below that returns NULL or false has refused the rule. */

/* objects.c */

/* This is a struct mlx5dv_flow_match_parameters with space for its bytes. */
union match_parameters {
	struct mlx5dv_flow_match_parameters header;
	char bytes[sizeof(struct mlx5dv_flow_match_parameters) + MATCH_SIZE];
};

struct mlx5dv_flow_match_parameters *match_parameters(union match_parameters *parameters,
						      const uint8_t bytes[MATCH_SIZE]);

/* Takes ownership of what the call returned, which may be NULL with errno set. */
void *keep(const struct maker *maker, enum object_kind kind, void *handle, const char *call);
#define MAKE(maker, kind, function, ...) keep(maker, kind, function(__VA_ARGS__), #function)
#define MAKE_ACTION(maker, name, ...) \
	MAKE(maker, OBJECT_ACTION, mlx5dv_dr_action_create_##name, __VA_ARGS__)
/* Works like keep(), for an anchor to a root priority, which an old kernel cannot create. */
void *keep_anchor(const struct maker *maker, enum object_kind kind, void *handle, const char *call);
/* Returns 0 or a positive errno. */
int destroy_objects(struct steering *steering);

/* Takes consecutive root priorities that no other fiscope on the node has, but never the last. */
bool take_priorities(const struct maker *maker, struct priorities *priorities,
		     enum mlx5dv_flow_table_type type, size_t count);
void release_priorities(const struct packet_site *site, const struct priorities *priorities);

bool make_table(const struct maker *maker, struct dr_table *table, uint32_t level);
struct mlx5dv_dr_matcher *make_matcher(const struct maker *maker, const struct dr_table *table,
				       uint16_t priority, const struct device_match *match);
/* The caller owns the result. On failure it is NULL with errno set, and the rule is not refused. */
struct mlx5dv_dr_rule *create_rule(const struct packet_site *site,
				   struct mlx5dv_dr_matcher *matcher,
				   const struct device_match *match, struct dr_actions *actions);
/* Creates a matcher with one rule. */
bool make_lone_rule(const struct maker *maker, const struct dr_table *table, uint16_t priority,
		    const struct device_match *match, struct dr_actions *actions);
/* Sets the table's action for frames that match nothing else. A NULL action makes this fail. */
bool make_default(const struct maker *maker, const struct dr_table *table,
		  struct mlx5dv_dr_action *action);

/* firmware.c */

bool read_caps(const struct maker *maker);
bool find_meter_register(const struct maker *maker);
bool make_counter(const struct maker *maker, struct counter *counter);
/* Adds to the count. Returns 0 or a positive errno. */
int add_counter(const struct counter *counter, struct packet_count *count);
/* Creates an RDMA table that sends every frame to the anchor, or drops it if that is NULL. */
struct mlx5dv_devx_obj *make_roce_table(const struct maker *maker,
					const struct mlx5dv_steering_anchor *anchor);

/* limits.c */

/* Refuses what no device can do. */
bool check_entries(struct packet_site *site);
/* Refuses what this device, or this process, cannot do. */
bool check_device(const struct maker *maker);

/* actions.c */

#define DESTS_MAX 32

/*
 * Creates the device's actions for an entry in table. Unless they drop or redirect the frame, it
 * continues in the table 'onward', which is created on demand.
 */
bool make_actions(const struct maker *maker, size_t entry, const struct dr_table *table,
		  struct dr_table *onward);
bool change_meter(struct packet_site *site, size_t entry, const struct rule_meter *meter);

/* direct.c */

bool install_direct_rules(struct maker *maker);
bool sync_direct_rules(const struct packet_site *site);
/* The caller owns the result. */
struct mlx5dv_dr_rule *create_rule_for_qp(struct packet_site *site, size_t entry, uint32_t qp);

/* roce.c */

bool install_roce_rules(struct maker *maker);
/* The caller owns the result. */
struct ibv_flow *create_flow_for_qp(struct packet_site *site, size_t entry, uint32_t qp);

#endif
