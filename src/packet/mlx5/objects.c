/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Making the library's objects, and destroying them in dependency order. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/packet/mlx5/mlx5.h"

/* Commands to the firmware, and where their fields lie, in bits. */
#define QUERY_HCA_CAP 0x100
#define CURRENT_QOS_CAP (0xc << 1 | 1)
#define CAP_SIZE 4096
#define METER_REGISTERS_BYTE 3
#define ALLOC_FLOW_COUNTER 0x939
#define QUERY_FLOW_COUNTER 0x93b
#define COMMAND_HEADER_SIZE 16
#define OP_MOD_BIT 48
#define NEW_COUNTER_ID_BIT 64
#define COUNTER_ID_BIT 224

/* struct mlx5dv_flow_match_parameters, with room for its bytes. */
union parameters {
	struct mlx5dv_flow_match_parameters header;
	char room[sizeof(struct mlx5dv_flow_match_parameters) + MATCH_SIZE];
};

static struct mlx5dv_flow_match_parameters *fill(union parameters *parameters, const uint8_t *bytes)
{
	parameters->header.match_sz = MATCH_SIZE;
	memcpy(parameters->room + sizeof(parameters->header), bytes, MATCH_SIZE);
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
	default:
		return mlx5dv_devx_obj_destroy(object.handle);
	}
}

void *keep(const struct maker *maker, enum object_kind kind, void *handle, const char *call)
{
	struct steering *steering = maker->steering;
	struct object object = { kind, handle };

	if (handle && steering->object_count == steering->object_room) {
		size_t room = 2 * steering->object_room + 16;
		struct object *objects = reallocarray(steering->objects, room, sizeof(*objects));

		if (objects) {
			steering->objects = objects;
			steering->object_room = room;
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

int destroy_objects(struct steering *steering)
{
	int first = 0;

	while (steering->object_count) {
		int error = destroy(steering->objects[--steering->object_count]);

		first = first ? first : error;
	}
	free(steering->objects);
	return first;
}

bool make_table(const struct maker *maker, struct dr_table *table, uint32_t level)
{
	table->level = level;
	table->handle =
		MAKE(maker, OBJECT_TABLE, mlx5dv_dr_table_create, maker->steering->domain, level);
	return table->handle;
}

struct mlx5dv_dr_matcher *make_matcher(const struct maker *maker, const struct dr_table *table,
				       uint16_t priority, const struct dr_match *match)
{
	union parameters mask;

	return MAKE(maker, OBJECT_MATCHER, mlx5dv_dr_matcher_create, table->handle, priority,
		    match->criteria, fill(&mask, match->mask));
}

struct mlx5dv_dr_rule *create_rule(struct mlx5dv_dr_matcher *matcher, const struct dr_match *match,
				   struct dr_actions *actions)
{
	union parameters value;

	return mlx5dv_dr_rule_create(matcher, fill(&value, match->value), actions->count,
				     actions->list);
}

bool make_lone_rule(const struct maker *maker, const struct dr_table *table, uint16_t priority,
		    const struct dr_match *match, struct dr_actions *actions)
{
	struct mlx5dv_dr_matcher *matcher = make_matcher(maker, table, priority, match);

	return matcher && keep(maker, OBJECT_RULE, create_rule(matcher, match, actions),
			       "mlx5dv_dr_rule_create");
}

bool make_default(const struct maker *maker, const struct dr_table *table,
		  struct mlx5dv_dr_action *action)
{
	return action && make_lone_rule(maker, table, LAST_PRIORITY, &(struct dr_match){ 0 },
					&(struct dr_actions){ 1, { action } });
}

bool make_counter(const struct maker *maker, struct dr_entry *entry)
{
	uint32_t in[COMMAND_HEADER_SIZE / 4] = { 0 }, out[COMMAND_HEADER_SIZE / 4] = { 0 };

	bits_put(in, 0, 16, ALLOC_FLOW_COUNTER);
	entry->counter = MAKE(maker, OBJECT_COUNTER, mlx5dv_devx_obj_create,
			      maker->steering->context, in, sizeof(in), out, sizeof(out));
	entry->counter_id = (uint32_t)bits_get(out, NEW_COUNTER_ID_BIT, 32);
	return entry->counter;
}

int read_counter(const struct dr_entry *entry, struct packet_count *count)
{
	uint32_t in[8] = { 0 }, out[8] = { 0 };
	const uint32_t *statistics = out + COMMAND_HEADER_SIZE / 4;
	int error;

	bits_put(in, 0, 16, QUERY_FLOW_COUNTER);
	bits_put(in, COUNTER_ID_BIT, 32, entry->counter_id);
	error = mlx5dv_devx_obj_query(entry->counter, in, sizeof(in), out, sizeof(out));
	if (!error)
		*count = (struct packet_count){ (uint64_t)bits_get(statistics, 0, 64),
						(uint64_t)bits_get(statistics, 64, 64) };
	return error;
}

bool find_meter_register(const struct maker *maker)
{
	uint32_t in[COMMAND_HEADER_SIZE / 4] = { 0 },
					  out[(COMMAND_HEADER_SIZE + CAP_SIZE) / 4] = { 0 };
	struct steering *steering = maker->steering;
	int error;

	if (steering->meter_reg_c >= 0)
		return true;
	bits_put(in, 0, 16, QUERY_HCA_CAP);
	bits_put(in, OP_MOD_BIT, 16, CURRENT_QOS_CAP);
	error = mlx5dv_devx_general_cmd(steering->context, in, sizeof(in), out, sizeof(out));
	if (error)
		return call_failed(maker->site, maker->rule, "mlx5dv_devx_general_cmd", error);
	steering->meter_reg_c =
		ffs(((uint8_t *)out)[COMMAND_HEADER_SIZE + METER_REGISTERS_BYTE]) - 1;
	return steering->meter_reg_c >= 0 ||
	       packet_refuse(maker->site, maker->rule, "the device has no register for a meter");
}
