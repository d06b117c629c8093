/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs back end creates an ibv_flow for each struct packet_entry (see backend.h), on the
 * application's queue pair or an idle one.
 */

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/packet/verbs/context.h"
#include "src/system/system.h"

#define MLX5_PRIORITIES 16
#define TAG_LIMIT (1U << 24)

enum { POINT_PACKETS, POINT_BYTES, POINT_COUNT };

struct flow {
	struct ibv_flow *flow;
	struct ibv_counters *counters;
};

struct flows {
	struct device_context device;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *idle_qp;
	size_t count;
	struct flow list[];
};

/* The specifications follow the attributes and each other with no padding. */
struct request {
	struct ibv_flow_attr attr;
	char specs[6 * sizeof(struct ibv_flow_spec)];
};

static void append(struct request *request, struct ibv_flow_spec *spec,
		   enum ibv_flow_spec_type type, size_t size)
{
	spec->hdr.type = type;
	spec->hdr.size = (uint16_t)size;
	memcpy((char *)request + request->attr.size, spec, size);
	memset(spec, 0, sizeof(*spec));
	request->attr.size += size;
	request->attr.num_of_specs++;
}

#define APPEND(request, spec, type, member) \
	append(request, spec, IBV_FLOW_SPEC_##type, sizeof((spec)->member))

static void put(void *value, void *mask, size_t size, struct masked masked)
{
	bits_put(value, 0, (unsigned int)size * 8, masked.value);
	bits_put(mask, 0, (unsigned int)size * 8, masked.mask);
}

#define PUT(layer, member, masked) \
	put(&(layer).val.member, &(layer).mask.member, sizeof((layer).val.member), masked)

static struct masked joined(struct masked high, unsigned int shift, struct masked low)
{
	return (struct masked){ high.value << shift | low.value, high.mask << shift | low.mask };
}

static void add_match(struct request *request, struct ibv_flow_spec *spec,
		      const struct packet_match *match)
{
	const struct masked *fields = match->fields;
	struct masked traffic_class = joined(fields[FIELD_DSCP], 2, fields[FIELD_ECN]);

	PUT(spec->eth, dst_mac, fields[FIELD_ETH_DST]);
	PUT(spec->eth, src_mac, fields[FIELD_ETH_SRC]);
	PUT(spec->eth, ether_type, fields[FIELD_ETH_TYPE]);
	PUT(spec->eth, vlan_tag, joined(fields[FIELD_VLAN_PRIO], 13, fields[FIELD_VLAN_ID]));
	APPEND(request, spec, ETH, eth);
	if (match->ip_version == 4) {
		PUT(spec->ipv4_ext, src_ip, fields[FIELD_IPV4_SRC]);
		PUT(spec->ipv4_ext, dst_ip, fields[FIELD_IPV4_DST]);
		PUT(spec->ipv4_ext, tos, traffic_class);
		PUT(spec->ipv4_ext, ttl, fields[FIELD_TTL]);
		APPEND(request, spec, IPV4_EXT, ipv4_ext);
	} else if (match->ip_version == 6) {
		PUT(spec->ipv6, src_ip, fields[FIELD_IPV6_SRC]);
		PUT(spec->ipv6, dst_ip, fields[FIELD_IPV6_DST]);
		PUT(spec->ipv6, traffic_class, traffic_class);
		PUT(spec->ipv6, hop_limit, fields[FIELD_TTL]);
		APPEND(request, spec, IPV6, ipv6);
	}
	if (match->udp) {
		PUT(spec->tcp_udp, src_port, fields[FIELD_UDP_SPORT]);
		PUT(spec->tcp_udp, dst_port, fields[FIELD_UDP_DPORT]);
		APPEND(request, spec, UDP, tcp_udp);
	}
}

static void add_actions(struct request *request, struct ibv_flow_spec *spec,
			const struct rule *rule, struct ibv_counters *counters)
{
	const struct rule_action *tag = rule_find_action(rule, ACTION_TAG);

	if (tag) {
		spec->flow_tag.tag_id = (uint32_t)tag->number;
		APPEND(request, spec, ACTION_TAG, flow_tag);
	}
	if (rule_find_action(rule, ACTION_DROP))
		APPEND(request, spec, ACTION_DROP, drop);
	if (counters) {
		spec->flow_count.counters = counters;
		APPEND(request, spec, ACTION_COUNT, flow_count);
	}
}

static bool check_rule(struct packet_site *site, const struct rule *rule)
{
	const struct rule_action *to = rule_find_action(rule, ACTION_TO);

	if (strcmp(rule->table, RULE_ROOT_TABLE) != 0)
		return packet_refuse(site, rule, "this back end has no tables");
	if (site->direction == DIRECTION_EGRESS && (to || rule_find_action(rule, ACTION_TAG)))
		return packet_refuse(site, rule, "'%s' is not valid on egress", to ? "to" : "tag");
	if (to && (to->dests->kind != DEST_OBJECT || to->dests->encap ||
		   packet_find_object(site->owner, to->dests->name)->kind != PACKET_OBJECT_QP))
		return packet_refuse(site, rule,
				     "a destination here is a queue pair of the application's");
	return true;
}

/* mlx4 silently ignores eth.src and eth.type. */
static bool driver_matches(enum rdma_driver driver, enum rule_field field)
{
	if (driver == DRIVER_MLX5)
		return field != FIELD_TTL;
	return field == FIELD_ETH_DST || field == FIELD_VLAN_ID || field == FIELD_VLAN_PRIO ||
	       field == FIELD_IPV4_SRC || field == FIELD_IPV4_DST || field == FIELD_UDP_SPORT ||
	       field == FIELD_UDP_DPORT;
}

static bool check_fields(struct packet_site *site, const struct packet_entry *entry)
{
	const struct packet_match *match = &entry->match;

	for (enum rule_field field = FIELD_OPS_COUNT; field < FIELD_COUNT; field++)
		if (match->fields[field].mask && !(field == FIELD_ETH_TYPE && match->ip_version) &&
		    !driver_matches(site->driver, field))
			return packet_refuse(site, entry->rule, "the %s driver does not match %s",
					     site->driver == DRIVER_MLX5 ? "mlx5" : "mlx4",
					     rule_fields[field].name);
	return site->driver != DRIVER_MLX4 || match->ip_version != 6 ||
	       packet_refuse(site, entry->rule,
			     "the mlx4 driver does not match IPv6; add eth.type=0x0800");
}

static bool check_actions(struct packet_site *site, const struct rule *rule)
{
	const struct rule_action *tag = rule_find_action(rule, ACTION_TAG);

	if (site->driver == DRIVER_MLX4 &&
	    (rule->action_count > 1 || rule->actions->kind != ACTION_TO))
		return packet_refuse(site, rule, "the mlx4 driver has no action but 'to'");
	if (tag && tag->number >= TAG_LIMIT)
		return packet_refuse(site, rule, "a tag here has 24 bits");
	return !site_is_egress(site) || rule_find_action(rule, ACTION_DROP) ||
	       packet_refuse(site, rule,
			     "on egress the frames that it matches would skip the kernel's "
			     "tables, IPsec's among them; write 'via mlx5'");
}

static bool check(struct packet_site *site)
{
	if (site->driver == DRIVER_OTHER)
		return packet_refuse(site, NULL,
				     "no such RDMA device is driven by mlx4 or mlx5, the only "
				     "drivers known to honour a flow's terms");
	for (struct packet_entry *entry = site->entries; entry < site->entries + site->entry_count;
	     entry++)
		if (!check_rule(site, entry->rule) || !check_actions(site, entry->rule) ||
		    !check_fields(site, entry) ||
		    !packet_misses_roce(site, entry, "they pass no table that a verbs flow is in"))
			return false;
	return true;
}

/* A flow needs a queue pair. This one has no receive buffers, so it discards its frames. */
static struct ibv_qp *idle_qp(const struct packet_site *site, const struct rule *rule)
{
	struct flows *flows = site->state;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RAW_PACKET,
					 .cap = { .max_recv_wr = 1, .max_recv_sge = 1 } };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = (uint8_t)site->port };
	int error;

	if (flows->idle_qp)
		return flows->idle_qp;
	flows->pd = ibv_alloc_pd(flows->device.context);
	flows->cq = flows->pd ? ibv_create_cq(flows->device.context, 1, NULL, NULL, 0) : NULL;
	init.send_cq = init.recv_cq = flows->cq;
	flows->idle_qp = flows->cq ? ibv_create_qp(flows->pd, &init) : NULL;
	error = flows->idle_qp ? ibv_modify_qp(flows->idle_qp, &attr, IBV_QP_STATE | IBV_QP_PORT) :
				 errno;
	if (!error)
		return flows->idle_qp;
	call_failed(site, rule, "making a raw packet queue pair", error);
	return NULL;
}

static int make_counters(struct ibv_context *context, struct flow *flow)
{
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, POINT_PACKETS, 0 };
	struct ibv_counter_attach_attr bytes = { IBV_COUNTER_BYTES, POINT_BYTES, 0 };
	int error;

	flow->counters = ibv_create_counters(context, &(struct ibv_counters_init_attr){ 0 });
	if (!flow->counters)
		return errno;
	error = ibv_attach_counters_point_flow(flow->counters, &packets, NULL);
	return error ? error : ibv_attach_counters_point_flow(flow->counters, &bytes, NULL);
}

static bool add_flow(struct packet_site *site, size_t index, uint16_t priority)
{
	const struct packet_entry *entry = &site->entries[index];
	const struct rule_action *to = rule_find_action(entry->rule, ACTION_TO);
	struct flows *flows = site->state;
	struct flow *flow = &flows->list[index];
	struct ibv_qp *qp = to ? packet_find_object(site->owner, to->dests->name)->object :
				 idle_qp(site, entry->rule);
	struct request request = { .attr = { .type = IBV_FLOW_ATTR_NORMAL,
					     .size = sizeof(request.attr),
					     .priority = priority,
					     .port = (uint8_t)site->port } };
	struct ibv_flow_spec spec;
	int error;

	if (!qp)
		return false;
	error = make_counters(flows->device.context, flow);
	if (error && (flow->counters || rule_find_action(entry->rule, ACTION_COUNT)))
		return call_failed(site, entry->rule, "making flow counters", error);
	if (error)
		site->owner->warn("packet-rule-uncounted",
				  "the device has no flow counters, so verbs rules show no hits");
	if (site->direction == DIRECTION_EGRESS)
		request.attr.flags = IBV_FLOW_ATTR_FLAGS_EGRESS;
	else if (!packet_verdict(entry->rule))
		request.attr.flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
	memset(&spec, 0, sizeof(spec));
	add_match(&request, &spec, &entry->match);
	add_actions(&request, &spec, entry->rule, flow->counters);
	flow->flow = ibv_create_flow(qp, &request.attr);
	return flow->flow || call_failed(site, entry->rule, "ibv_create_flow", errno);
}

static bool install(struct packet_site *site)
{
	struct flows *flows = calloc(1, sizeof(*flows) + site->entry_count * sizeof(*flows->list));
	uint16_t priority = 0;
	size_t first_at_priority = 0; /* This is the first entry at the current priority. */

	site->state = flows;
	if (!flows)
		return packet_refuse(site, NULL, "out of memory");
	flows->count = site->entry_count;
	if (!context_open(&flows->device, site, ibv_open_device))
		return false;
	for (size_t i = 0; i < site->entry_count; i++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		/* Devices have few priorities, so entries that no frame can both match share one. */
		for (size_t j = first_at_priority; j < i; j++) {
			if (matches_overlap(&site->entries[i].match, &site->entries[j].match)) {
				priority++;
				first_at_priority = i;
				break;
			}
		}
		if (site->driver == DRIVER_MLX5 && priority == MLX5_PRIORITIES)
			return packet_refuse(site, site->entries[i].rule,
					     "rules that one frame can match take a priority each, "
					     "and the driver has %d",
					     MLX5_PRIORITIES);
		if (!add_flow(site, i, priority))
			return false;
		site->entries[i].status->install_ns += clock_ns(CLOCK_MONOTONIC) - start;
	}
	return true;
}

static void keep_first(int *first, int error)
{
	*first = *first ? *first : error;
}

static int destroy_flows(struct flows *flows)
{
	int error = 0;

	for (struct flow *flow = flows->list + flows->count; flow-- > flows->list;) {
		if (flow->flow)
			keep_first(&error, ibv_destroy_flow(flow->flow));
		if (flow->counters)
			keep_first(&error, ibv_destroy_counters(flow->counters));
	}
	if (flows->idle_qp)
		keep_first(&error, ibv_destroy_qp(flows->idle_qp));
	if (flows->cq)
		keep_first(&error, ibv_destroy_cq(flows->cq));
	if (flows->pd)
		keep_first(&error, ibv_dealloc_pd(flows->pd));
	return error;
}

static bool is_in_force(const struct packet_site *site)
{
	return context_is_usable(&((const struct flows *)site->state)->device);
}

static bool remove_site(struct packet_site *site)
{
	struct flows *flows = site->state;
	int error;

	if (!flows)
		return true;
	error = is_in_force(site) ? destroy_flows(flows) : 0;
	context_close(&flows->device);
	free(flows);
	site->state = NULL;
	return !error || call_failed(site, NULL, "removing the flows", error);
}

static bool read_totals(struct packet_site *site)
{
	const struct flows *flows = site->state;

	for (size_t i = 0; i < site->entry_count; i++) {
		uint64_t values[POINT_COUNT];
		int error;

		if (!flows->list[i].counters)
			continue;
		error = ibv_read_counters(flows->list[i].counters, values, POINT_COUNT, 0);
		if (error)
			return call_failed(site, site->entries[i].rule, "ibv_read_counters", error);
		site->entries[i].total =
			(struct packet_count){ values[POINT_PACKETS], values[POINT_BYTES] };
	}
	return true;
}

const struct packet_backend fiscope_packet_backend = {
	.action_words = {
		[ACTION_COUNT] = "flow counters",
		[ACTION_TAG] = "flow tag",
		[ACTION_DROP] = "drop",
		[ACTION_TO] = "queue pair",
	},
	.check = check,
	.install = install,
	.remove = remove_site,
	.is_in_force = is_in_force,
	.read = read_totals,
};
