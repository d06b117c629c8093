/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_BACKEND_H
#define SRC_PACKET_BACKEND_H

/* What a back end is given and must offer. Each is a module, loaded when a rule first needs it. */

#include <net/if.h>
#include <sys/types.h>

#include "src/packet/frame.h"
#include "src/packet/packet.h"

#define PACKET_QPS_MAX 1024

/* A rule for one version of IP, or for any frame. A rule that fits both versions has two. */
struct packet_entry {
	struct packet_match match;
	const struct rule *rule;
	struct packet_status *status;
	uint32_t table; /* its level in the domain */
	const char *misses_roce; /* why it cannot see the NIC's own RoCE frames; mostly NULL */
	struct packet_count total; /* as last read */
	struct packet_count claimed; /* how much of that some process has reported */
};

/* Marks the rules of one set of one job. */
struct packet_id {
	uint32_t job; /* 0 for none */
	uint32_t set;
};

struct packet_qps {
	size_t count;
	uint32_t numbers[PACKET_QPS_MAX];
};

enum rdma_driver { DRIVER_OTHER, DRIVER_MLX4, DRIVER_MLX5 };

/* One direction of one device. */
struct packet_site {
	const struct rule_domain *domain;
	const struct packet_owner *owner;
	const struct packet_backend *backend;
	enum rule_backend kind;
	enum rule_direction direction;
	char rdma_device[64]; /* "" if there is none */
	char netdev[IF_NAMESIZE]; /* likewise */
	uint32_t port;
	enum rdma_driver driver;
	bool bypasses_kernel; /* its RoCE frames do */
	void *context; /* the application's, if a rule leads to one of its objects */
	struct packet_id id;
	uint8_t number; /* in the set */
	int node; /* see node.h */
	struct packet_entry *entries; /* by table, then in the order that they are tried */
	size_t entry_count;
	bool follows_qps;
	uint64_t qps_digest;
	bool held; /* by this process, or by the kernel for it */
	bool abandoned; /* this process failed to take it over, and does not try again */
	void *state; /* the back end's; it holds no pointer into the site */
	struct rule_errors *errors;
};

/* What the kernel knows of one entry that outlives its process. */
struct packet_trace {
	struct packet_id id;
	bool repeats_rule; /* the second entry of a rule */
	struct packet_found found;
};

/* Functions that return a bool have called packet_refuse() if it is false. */
struct packet_backend {
	const char *action_words[ACTION_KINDS]; /* what each action becomes */
	bool (*check)(struct packet_site *site); /* needs no privilege and changes nothing */
	bool (*install)(struct packet_site *site); /* a failure is followed by remove */
	bool (*remove)(struct packet_site *site);
	/* False if the rules went with a descriptor that the job closed; only remove may follow. */
	bool (*is_in_force)(const struct packet_site *site);
	bool (*read)(struct packet_site *site); /* into each entry's total */
	bool (*change_meter)(struct packet_site *site, size_t entry,
			     const struct rule_meter *meter);
	/* From now on, the entries that are limited to the job's queue pairs match these. */
	bool (*limit)(struct packet_site *site, const struct packet_qps *qps);

	/* Only tc has the rest, which return 0 or a negative errno. */

	/* Removes the entries for which visit answers true. */
	int (*sweep)(bool (*visit)(const struct packet_trace *trace, void *arg), void *arg);
	/* See src/netlink/qps.h. */
	int (*each_qp)(const char *device,
		       void (*visit)(pid_t thread, uint32_t local, uint32_t remote, void *arg),
		       void *arg);
};

__attribute__((visibility("default"))) extern const struct packet_backend fiscope_packet_backend;

/* Adds an error that names the back end and the place. A NULL rule means the site's first. */
void packet_add_error(const struct packet_site *site, const struct rule *rule, const char *format,
		      ...) PRINTF(3, 4);
#define packet_refuse(...) (packet_add_error(__VA_ARGS__), false)

/*
 * Notes that the entry will not see the NIC's own RoCE frames, for which its user gets a warning.
 * Refuses one that would then see nothing, unless its rule says 'force'.
 */
bool packet_misses_roce(const struct packet_site *site, struct packet_entry *entry,
			const char *why);

/* The error's name and what it means here. */
const char *packet_strerror(int error);
const struct packet_object *packet_find_object(const struct packet_owner *owner, const char *name);

/* A rule's last action if it ends the frame's way through the table, else NULL. */
const struct rule_action *packet_verdict(const struct rule *rule);

static inline bool site_is_egress(const struct packet_site *site)
{
	return site->direction == DIRECTION_EGRESS;
}

static inline bool action_has_dests(const struct rule_action *action)
{
	return action->kind == ACTION_TO || action->kind == ACTION_MIRROR;
}

/* The action that a sample stands for, or any other itself. */
static inline const struct rule_action *action_unwrapped(const struct rule_action *action)
{
	return action->kind == ACTION_SAMPLE ? action->sampled : action;
}

/* The rate and burst beyond which a frame is red. */
static inline uint64_t meter_top_rate(const struct rule_meter *meter)
{
	return meter->pir ? meter->pir : meter->cir;
}

static inline uint64_t meter_top_burst(const struct rule_meter *meter)
{
	return meter->pir ? meter->pbs : meter->cbs + meter->ebs;
}

#endif
