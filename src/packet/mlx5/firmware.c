/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends commands to the firmware. Their layouts are those of mlx5_ifc.h in Linux and rdma-core. */

#include <string.h>

#include "src/packet/mlx5/mlx5.h"

enum opcode {
	QUERY_HCA_CAP = 0x100,
	CREATE_FLOW_TABLE = 0x930,
	CREATE_FLOW_GROUP = 0x933,
	SET_FLOW_TABLE_ENTRY = 0x936,
	ALLOC_FLOW_COUNTER = 0x939,
	QUERY_FLOW_COUNTER = 0x93b,
};

enum cap_kind { CAP_GENERAL = 0, CAP_FLOW_TABLE = 7, CAP_QOS = 0xc };

/* These sizes are in 32-bit words. */
#define HEADER_WORDS 4
#define CAP_WORDS 1024
#define TABLE_WORDS 16
#define GROUP_WORDS 256
#define ENTRY_WORDS 208
#define DEST_WORDS 2

/* Each field is given as its first bit and its width. */
#define OPCODE 0, 16
#define OP_MOD 48, 16
#define NEW_COUNTER_ID 64, 32
#define COUNTER_ID 224, 32
#define NEW_TABLE_OR_GROUP_ID 72, 24
#define TABLE_TYPE 128, 8
#define TABLE_ID 168, 24
#define TABLE_LEVEL 200, 8
#define ENTRY_IGNORES_LEVEL 192, 1
#define ENTRY_GROUP_ID 544, 32
#define ENTRY_ACTION 624, 16
#define ENTRY_DEST_COUNT 648, 24
#define DEST_TYPE 0, 8
#define DEST_ID 8, 24

#define STEERING_FORMAT 1092, 4
#define METER_REGISTERS 24, 8
#define RDMA_RX_PROPERTIES_WORD 32
#define RDMA_TX_PROPERTIES_WORD 80
#define HAS_TABLES 0, 1
#define HAS_COUNTERS 2, 1
#define MAY_IGNORE_LEVEL 21, 1
#define REWRITES_PER_ACTION 48, 8
#define LEVEL_COUNT 56, 8

#define TYPE_RDMA_RX 7
#define TYPE_RDMA_TX 8
#define ACTION_BIT_DROP 0x2
#define ACTION_BIT_FORWARD 0x4
#define DEST_TYPE_TABLE 1

struct cap_reply {
	uint32_t header[HEADER_WORDS];
	uint32_t caps[CAP_WORDS];
};

static bool query_caps(const struct maker *maker, enum cap_kind kind, struct cap_reply *reply)
{
	uint32_t in[HEADER_WORDS] = { 0 };
	int error;

	memset(reply, 0, sizeof(*reply));
	bits_put(in, OPCODE, QUERY_HCA_CAP);
	bits_put(in, OP_MOD, kind << 1 | 1); /* Bit 0 asks for the current capabilities. */
	error = mlx5dv_devx_general_cmd(maker->steering->device.context, in, sizeof(in), reply,
					sizeof(*reply));
	return !error || call_failed(maker->site, maker->rule, "mlx5dv_devx_general_cmd", error);
}

bool read_caps(const struct maker *maker)
{
	struct device_caps *caps = &maker->steering->caps;
	struct cap_reply reply;
	const uint32_t *roce = reply.caps + (site_is_egress(maker->site) ? RDMA_TX_PROPERTIES_WORD :
									   RDMA_RX_PROPERTIES_WORD);

	if (!query_caps(maker, CAP_GENERAL, &reply))
		return false;
	caps->before_connectx6_dx = !bits_get(reply.caps, STEERING_FORMAT);
	if (!query_caps(maker, CAP_FLOW_TABLE, &reply))
		return false;
	caps->has_roce_tables = bits_get(roce, HAS_TABLES) && bits_get(roce, HAS_COUNTERS) &&
				bits_get(roce, MAY_IGNORE_LEVEL);
	caps->rewrites_roce = bits_get(roce, REWRITES_PER_ACTION);
	caps->last_roce_level = (uint8_t)(bits_get(roce, LEVEL_COUNT) - 1);
	return true;
}

bool find_meter_register(const struct maker *maker)
{
	struct steering *steering = maker->steering;
	struct cap_reply reply;

	if (steering->meter_reg_c >= 0)
		return true;
	if (!query_caps(maker, CAP_QOS, &reply))
		return false;
	steering->meter_reg_c = ffs((int)bits_get(reply.caps, METER_REGISTERS)) - 1;
	return steering->meter_reg_c >= 0 ||
	       packet_refuse(maker->site, maker->rule, "the device has no register for a meter");
}

static struct mlx5dv_devx_obj *create(const struct maker *maker, enum opcode opcode, uint32_t *in,
				      size_t words, uint32_t out[HEADER_WORDS])
{
	bits_put(in, OPCODE, opcode);
	memset(out, 0, HEADER_WORDS * sizeof(*out));
	return MAKE(maker, OBJECT_DEVX, mlx5dv_devx_obj_create, maker->steering->device.context, in,
		    words * sizeof(*in), out, HEADER_WORDS * sizeof(*out));
}

bool make_counter(const struct maker *maker, struct counter *counter)
{
	uint32_t in[HEADER_WORDS] = { 0 }, out[HEADER_WORDS];

	counter->handle = create(maker, ALLOC_FLOW_COUNTER, in, HEADER_WORDS, out);
	counter->id = (uint32_t)bits_get(out, NEW_COUNTER_ID);
	return counter->handle;
}

int add_counter(const struct counter *counter, struct packet_count *count)
{
	uint32_t in[8] = { 0 }, out[8] = { 0 };
	int error;

	if (!counter->handle)
		return 0;
	bits_put(in, OPCODE, QUERY_FLOW_COUNTER);
	bits_put(in, COUNTER_ID, counter->id);
	error = mlx5dv_devx_obj_query(counter->handle, in, sizeof(in), out, sizeof(out));
	if (!error) {
		count->hits += (uint64_t)bits_get(out + HEADER_WORDS, 0, 64);
		count->bytes += (uint64_t)bits_get(out + HEADER_WORDS, 64, 64);
	}
	return error;
}

/*
 * A flow in the root table can forward only to a table of a higher level, so this table has the
 * highest. The steering anchor's level is lower, so this table's one entry, which matches every
 * frame, has to ignore levels.
 */
struct mlx5dv_devx_obj *make_roce_table(const struct maker *maker,
					const struct mlx5dv_steering_anchor *anchor)
{
	unsigned int type = site_is_egress(maker->site) ? TYPE_RDMA_TX : TYPE_RDMA_RX;
	uint32_t in[GROUP_WORDS] = { 0 }, out[HEADER_WORDS];
	struct mlx5dv_devx_obj *table;

	bits_put(in, TABLE_TYPE, type);
	bits_put(in, TABLE_LEVEL, maker->steering->caps.last_roce_level);
	table = create(maker, CREATE_FLOW_TABLE, in, TABLE_WORDS, out);
	if (!table)
		return NULL;
	bits_put(in, TABLE_LEVEL, 0);
	bits_put(in, TABLE_ID, bits_get(out, NEW_TABLE_OR_GROUP_ID));
	if (!create(maker, CREATE_FLOW_GROUP, in, GROUP_WORDS, out))
		return NULL;
	bits_put(in, ENTRY_GROUP_ID, bits_get(out, NEW_TABLE_OR_GROUP_ID));
	bits_put(in, ENTRY_ACTION, anchor ? ACTION_BIT_FORWARD : ACTION_BIT_DROP);
	if (anchor) {
		bits_put(in, ENTRY_IGNORES_LEVEL, 1);
		bits_put(in, ENTRY_DEST_COUNT, 1);
		bits_put(in + ENTRY_WORDS, DEST_TYPE, DEST_TYPE_TABLE);
		bits_put(in + ENTRY_WORDS, DEST_ID, anchor->id);
	}
	if (!create(maker, SET_FLOW_TABLE_ENTRY, in, ENTRY_WORDS + (anchor ? DEST_WORDS : 0), out))
		return NULL;
	return table;
}
