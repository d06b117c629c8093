/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates libmlx5's objects, and destroys them in dependency order. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/packet/mlx5/mlx5.h"
#include "src/packet/node.h"

#define OWN_VPORT 0

struct mlx5dv_flow_match_parameters *match_parameters(union match_parameters *parameters,
						      const uint8_t bytes[MATCH_SIZE])
{
	parameters->header.match_sz = MATCH_SIZE;
	memcpy(parameters->bytes + sizeof(parameters->header), bytes, MATCH_SIZE);
	return &parameters->header;
}

static int destroy(struct object object)
{
	switch (object.kind) {
	case OBJECT_DOMAIN:
		return mlx5dv_dr_domain_destroy(object.handle);
	case OBJECT_TABLE:
		return mlx5dv_dr_table_destroy(object.handle);
	case OBJECT_MATCHER:
		return mlx5dv_dr_matcher_destroy(object.handle);
	case OBJECT_RULE:
		return mlx5dv_dr_rule_destroy(object.handle);
	case OBJECT_ACTION:
		return mlx5dv_dr_action_destroy(object.handle);
	case OBJECT_ANCHOR:
		return mlx5dv_destroy_steering_anchor(object.handle);
	case OBJECT_FLOW_MATCHER:
		return mlx5dv_destroy_flow_matcher(object.handle);
	case OBJECT_FLOW_ACTION:
		return ibv_destroy_flow_action(object.handle);
	case OBJECT_FLOW:
		return ibv_destroy_flow(object.handle);
	default:
		return mlx5dv_devx_obj_destroy(object.handle);
	}
}

void *keep(const struct maker *maker, enum object_kind kind, void *handle, const char *call)
{
	struct steering *steering = maker->steering;
	struct object object = { kind, handle };

	if (handle && steering->object_count == steering->object_capacity) {
		size_t capacity = 2 * steering->object_capacity + 16;
		struct object *objects =
			reallocarray(steering->objects, capacity, sizeof(*objects));

		if (objects) {
			steering->objects = objects;
			steering->object_capacity = capacity;
		} else {
			destroy(object);
			handle = NULL;
			errno = ENOMEM;
		}
	}
	if (handle)
		steering->objects[steering->object_count++] = object;
	else
		call_failed(maker->site, maker->rule, call, errno);
	return handle;
}

void *keep_anchor(const struct maker *maker, enum object_kind kind, void *handle, const char *call)
{
	if (handle || (errno != EPROTONOSUPPORT && errno != EOPNOTSUPP))
		return keep(maker, kind, handle, call);
	packet_add_error(maker->site, maker->rule,
			 "passing frames on to the kernel's tables needs steering anchors, which "
			 "came with Linux 6.0: %s: %m",
			 call);
	return NULL;
}

int destroy_objects(struct steering *steering)
{
	int first = 0;

	while (steering->object_count) {
		int error = destroy(steering->objects[--steering->object_count]);

		first = first ? first : error;
	}
	return first;
}

static uint64_t priority_group(const struct packet_site *site, enum mlx5dv_flow_table_type type,
			       size_t priority)
{
	return node_device_group(site, type * ROOT_PRIORITIES + (uint32_t)priority);
}

/*
 * A frame hits only one flow at each priority, and a new rule set is installed before the old one
 * is removed, so each set needs its own. Other programs mostly use the first priorities, so we
 * start from the last.
 */
bool take_priorities(const struct maker *maker, struct priorities *priorities,
		     enum mlx5dv_flow_table_type type, size_t count)
{
	const struct packet_site *site = maker->site;
	size_t first = ROOT_PRIORITIES - 1, found = 0;

	while (found < count && first > 0)
		found = node_has_others(site->node, priority_group(site, type, --first)) ?
				0 :
				found + 1;
	if (found < count)
		return packet_refuse(site, NULL,
				     "it needs %zu in a row of the device's %d root priorities, "
				     "and they are not free; rules that one RoCE frame can match "
				     "take one each",
				     count, ROOT_PRIORITIES - 1);
	*priorities = (struct priorities){ type, (uint16_t)first, (uint16_t)count };
	for (size_t i = 0; i < count; i++) {
		int error = node_join(site->node, priority_group(site, type, first + i));

		if (error)
			return call_failed(site, NULL, "reserving a root priority", -error);
	}
	return true;
}

void release_priorities(const struct packet_site *site, const struct priorities *priorities)
{
	for (size_t i = 0; i < priorities->count; i++)
		node_leave(site->node,
			   priority_group(site, priorities->type, priorities->first + i));
}

bool make_table(const struct maker *maker, struct dr_table *table, uint32_t level)
{
	table->level = level;
	table->handle =
		MAKE(maker, OBJECT_TABLE, mlx5dv_dr_table_create, maker->steering->domain, level);
	return table->handle;
}

/*
 * Without a source port, the e-switch builds a rule for both directions, and refuses it if either
 * lacks one of its actions.
 */
static struct device_match with_source(const struct packet_site *site,
				       const struct device_match *match)
{
	struct device_match whole = *match;

	if (site->domain->place->fdb)
		encode_source_port(&whole, site_is_egress(site) ? OWN_VPORT : WIRE_VPORT);
	return whole;
}

struct mlx5dv_dr_matcher *make_matcher(const struct maker *maker, const struct dr_table *table,
				       uint16_t priority, const struct device_match *match)
{
	struct device_match whole = with_source(maker->site, match);
	union match_parameters mask;

	return MAKE(maker, OBJECT_MATCHER, mlx5dv_dr_matcher_create, table->handle, priority,
		    whole.criteria, match_parameters(&mask, whole.mask));
}

struct mlx5dv_dr_rule *create_rule(const struct packet_site *site,
				   struct mlx5dv_dr_matcher *matcher,
				   const struct device_match *match, struct dr_actions *actions)
{
	struct device_match whole = with_source(site, match);
	union match_parameters value;

	return mlx5dv_dr_rule_create(matcher, match_parameters(&value, whole.value), actions->count,
				     actions->list);
}

bool make_lone_rule(const struct maker *maker, const struct dr_table *table, uint16_t priority,
		    const struct device_match *match, struct dr_actions *actions)
{
	struct mlx5dv_dr_matcher *matcher = make_matcher(maker, table, priority, match);

	return matcher &&
	       keep(maker, OBJECT_RULE, create_rule(maker->site, matcher, match, actions),
		    "mlx5dv_dr_rule_create");
}

bool make_default(const struct maker *maker, const struct dr_table *table,
		  struct mlx5dv_dr_action *action)
{
	return action && make_lone_rule(maker, table, LAST_PRIORITY, &(struct device_match){ 0 },
					&(struct dr_actions){ 1, { action } });
}
